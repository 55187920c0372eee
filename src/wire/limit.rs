//! The limits that a server tells a member it has reached.

/// Why the server is dropping what a member sends through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// A limit that this version has no name for.
    Other,
    /// This member sends too many messages, or too many bytes.
    Member,
    /// This member sends too many pings or reports, which the library by itself never does.
    Control,
    /// All that is relayed for the room is too much.
    Room,
    /// The server is sending all that its operator allows.
    Server,
    /// The server has used up its traffic for the month, and relays nothing.
    Budget,
}

impl Limit {
    /// A name for logs and JSON that will not change, such as `room`.
    pub fn as_str(self) -> &'static str {
        match self {
            Limit::Other => "other",
            Limit::Member => "member",
            Limit::Control => "control",
            Limit::Room => "room",
            Limit::Server => "server",
            Limit::Budget => "budget",
        }
    }

    pub(super) fn code(self) -> u8 {
        self as u8
    }

    pub(super) fn from_code(code: u8) -> Limit {
        let known = [Limit::Member, Limit::Control, Limit::Room, Limit::Server, Limit::Budget];
        known.into_iter().find(|limit| limit.code() == code).unwrap_or(Limit::Other)
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Limit::Other => "a limit has been reached",
            Limit::Member => "you send more than it allows one member",
            Limit::Control => "you send more pings and reports than it allows",
            Limit::Room => "the room sends more than it allows",
            Limit::Server => "it is sending all that its operator allows",
            Limit::Budget => "it has used up its traffic for the month",
        })
    }
}
