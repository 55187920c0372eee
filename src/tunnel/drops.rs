//! Why a tunnel drops a datagram or a connection, and how many it has dropped.

use std::collections::BTreeMap;

/// Why a tunnel dropped something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DropReason {
    /// The game sent more than `MAX_DATAGRAM` bytes.
    TooLong,
    /// The other end is not in the room, or this one is not.
    NotConnected,
    /// A message that no tunnel of this version sends to this end.
    NotTunnel,
    /// For a position at which the host has no address.
    NoSuchPort,
    /// A reply for a socket that the guest has forgotten.
    UnknownFlow,
    /// The host could not open a socket.
    NoSocket,
    /// Came from elsewhere than the game.
    Stranger,
    /// The host forwards to this guest's own listening address.
    Looped,
    /// The system refused to send it to the game.
    SendFailed,
    /// The game did not take a connection.
    Refused,
    /// A connection for which the guest or the host had no room.
    TooManyConnections,
}

#[derive(Clone, Default)]
pub(super) struct Drops(BTreeMap<&'static str, u64>);

impl Drops {
    pub fn count(&mut self, lost: DropReason) {
        let name = match lost {
            DropReason::TooLong => "too_long",
            DropReason::NotConnected => "not_connected",
            DropReason::NotTunnel => "not_tunnel",
            DropReason::NoSuchPort => "no_such_port",
            DropReason::UnknownFlow => "unknown_flow",
            DropReason::NoSocket => "no_socket",
            DropReason::Stranger => "stranger",
            DropReason::Looped => "looped",
            DropReason::SendFailed => "send_failed",
            DropReason::Refused => "refused",
            DropReason::TooManyConnections => "too_many_connections",
        };
        self.extend([(name, 1)]);
    }

    /// Counts it if it has failed.
    pub fn note(&mut self, outcome: Result<(), DropReason>) {
        outcome.unwrap_or_else(|lost| self.count(lost));
    }

    pub fn extend(&mut self, counts: impl IntoIterator<Item = (&'static str, u64)>) {
        for (name, count) in counts {
            *self.0.entry(name).or_default() += count;
        }
    }

    pub fn named(self) -> Vec<(&'static str, u64)> {
        self.0.into_iter().collect()
    }
}
