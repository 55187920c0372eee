//! Why a link ends or a join is refused.

/// Why a link ends or a join is refused. Unknown codes are legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CloseCode(pub u8);

macro_rules! codes {
    ($($(#[$doc:meta])* $constant:ident = $code:literal $name:literal,)*) => {
        impl CloseCode {
            $($(#[$doc])* pub const $constant: CloseCode = CloseCode($code);)*

            /// A name for logs and metrics that will not change.
            pub fn as_str(self) -> &'static str {
                match self.0 {
                    $($code => $name,)*
                    _ => "other",
                }
            }
        }
    };
}

codes! {
    /// The member chose to leave.
    LEFT = 0 "left",
    /// The server heard nothing from the member for too long.
    TIMED_OUT = 1 "timed_out",
    /// The room has as many members as it may.
    ROOM_FULL = 2 "room_full",
    /// Another member of the room has that name.
    NAME_TAKEN = 3 "name_taken",
    /// The server could not make sense of the join request.
    BAD_REQUEST = 4 "bad_request",
    /// The server has as many members, rooms or joins as it may.
    SERVER_FULL = 5 "server_full",
    /// Another process has taken the member's seat, with its ticket or a newer token.
    REPLACED = 6 "replaced",
    /// The ticket has expired, or is not this server's.
    BAD_TICKET = 7 "bad_ticket",
    /// The token is missing or no good.
    BAD_TOKEN = 8 "bad_token",
    /// The member has been removed.
    REMOVED = 9 "removed",
    /// The operator has closed the room.
    ROOM_CLOSED = 10 "room_closed",
    /// The operator has banned the member's address.
    BANNED = 11 "banned",
    /// The address has as many members, rooms, joins or failed joins as it may.
    ADDRESS_LIMIT = 12 "address_limit",
    /// The month's budget is too nearly spent for a new room.
    OVER_BUDGET = 13 "over_budget",
    /// The members of the room have another secret.
    WRONG_SECRET = 14 "wrong_secret",
    /// No room has that code.
    NO_SUCH_ROOM = 15 "no_such_room",
    /// The room's owner has locked it.
    LOCKED = 16 "locked",
    /// The room is a mesh and a star was asked for, or the other way round.
    WRONG_LAYOUT = 17 "wrong_layout",
    /// The star has a host.
    HOST_TAKEN = 18 "host_taken",
    /// The host of a created star has left, which ends it.
    HOST_LEFT = 19 "host_left",
    /// The join needs the cluster's directory, which does not answer just now.
    UNAVAILABLE = 20 "unavailable",
    /// The room, or from a member its seat, is on another node now. Nobody has left.
    MOVED = 21 "moved",
    /// The room with that code is another game's.
    WRONG_GAME = 22 "wrong_game",
    /// No public room fits, and the applicant may not create one.
    NO_MATCH = 23 "no_match",
    /// The address, or the server, has had as many lists as it may.
    LIST_LIMIT = 24 "list_limit",
    /// The server has a password, and the client has proved none.
    PASSWORD_NEEDED = 25 "password_needed",
    /// The client has another password than the server.
    WRONG_PASSWORD = 26 "wrong_password",
    /// There have been too many wrong passwords, so this one has not been looked at.
    PASSWORD_LIMIT = 27 "password_limit",
}
