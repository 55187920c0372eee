//! What a member tells the game.

use std::net::SocketAddr;
use std::time::Duration;

use super::way::Way;
use super::{Error, Ticket};
use crate::wire::{CloseCode, MemberId};

/// Something that has happened. A member's messages come after its
/// [`MemberJoined`](Event::MemberJoined) and before its [`MemberLeft`](Event::MemberLeft).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// This member is in the room and can send. Always the first event of a successful join.
    #[non_exhaustive]
    Joined {
        /// Its id.
        id: MemberId,
        /// The room's name.
        room: String,
        /// Its name.
        name: String,
    },
    /// Another member is in the room, also one who was there first.
    #[non_exhaustive]
    MemberJoined {
        /// Its id.
        id: MemberId,
        /// Its name.
        name: String,
    },
    /// Another member is gone.
    #[non_exhaustive]
    MemberLeft {
        /// Its id.
        id: MemberId,
        /// Its name.
        name: String,
        /// Why.
        reason: LeaveReason,
    },
    /// The way to a member: once when it joins, and whenever it changes between direct and relayed,
    /// or its address or the reason for relaying does.
    #[non_exhaustive]
    Path {
        /// The member.
        to: MemberId,
        /// How messages to it travel now.
        path: Path,
    },
    /// A message has arrived.
    #[non_exhaustive]
    Message {
        /// Its sender.
        from: MemberId,
        /// How it came.
        via: Via,
        /// Its bytes.
        data: Vec<u8>,
    },
    /// The server has stopped answering. Direct paths go on; relayed ones do not deliver. The member
    /// keeps trying, and takes its place back by itself if the server has been restarted.
    ServerLost,
    /// The server answers again, or is now reached in another way. Until the first of these, it is
    /// reached by UDP.
    #[non_exhaustive]
    ServerReached {
        /// How.
        transport: Transport,
    },
    /// A new ticket, to be saved in place of the last: after joining, and every five minutes.
    #[non_exhaustive]
    Ticket {
        /// The ticket.
        ticket: Ticket,
    },
    /// The last event: the member has left, or could not join or stay.
    #[non_exhaustive]
    Closed {
        /// `None` if the game asked to leave.
        error: Option<Error>,
    },
}

/// What carries the link to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// UDP, whenever it works.
    Udp,
    /// A WebSocket, where UDP is blocked or drops full-size datagrams.
    WebSocket,
}

impl Transport {
    /// A name for logs and JSON that will not change: `udp` or `websocket`.
    pub fn as_str(self) -> &'static str {
        match self {
            Transport::Udp => "udp",
            Transport::WebSocket => "websocket",
        }
    }

    pub(super) fn of(way: Way) -> Transport {
        if way == Way::Stream { Transport::WebSocket } else { Transport::Udp }
    }
}

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Via {
    /// Straight from member to member.
    Direct,
    /// Through the server.
    Relay,
}

impl std::fmt::Display for Via {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Via::Direct => "direct",
            Via::Relay => "relay",
        })
    }
}

/// The way from this member to another. The way back may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Path {
    /// Direct or relayed.
    pub via: Via,
    /// Where direct messages go; `None` if relayed.
    pub address: Option<SocketAddr>,
    /// Why it is relayed; `None` if direct.
    pub reason: Option<RelayReason>,
    /// Measured where both directions are direct. Otherwise it is the two members' round-trip
    /// times to the server, added up.
    pub rtt: Duration,
}

/// Why a path is relayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayReason {
    /// A direct path is still being looked for.
    Probing,
    /// No probe has got through the other member's NAT or firewall.
    Unreachable,
    /// Small probes get through, but full-size ones do not.
    FullSizeBlocked,
    /// The direct path has stopped working.
    Lost,
    /// The direct path loses too much, or keeps failing.
    Lossy,
    /// The relay is clearly and lastingly quicker.
    Slower,
    /// This member is relay-only, by its own wish or the server's.
    RelayOnly,
    /// The other member joined relay-only.
    PeerRelayOnly,
}

impl RelayReason {
    /// A name for logs and JSON that will not change, such as `unreachable`.
    pub fn as_str(self) -> &'static str {
        match self {
            RelayReason::Probing => "probing",
            RelayReason::Unreachable => "unreachable",
            RelayReason::FullSizeBlocked => "full_size_blocked",
            RelayReason::Lost => "lost",
            RelayReason::Lossy => "lossy",
            RelayReason::Slower => "slower",
            RelayReason::RelayOnly => "relay_only",
            RelayReason::PeerRelayOnly => "peer_relay_only",
        }
    }
}

impl std::fmt::Display for RelayReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            RelayReason::Probing => "looking for a direct path",
            RelayReason::Unreachable => "no probe gets through",
            RelayReason::FullSizeBlocked => "the direct path drops full-size datagrams",
            RelayReason::Lost => "the direct path stopped working",
            RelayReason::Lossy => "the direct path is unreliable",
            RelayReason::Slower => "the direct path is much slower",
            RelayReason::RelayOnly => "you are relay-only",
            RelayReason::PeerRelayOnly => "they are relay-only",
        })
    }
}

/// Why another member is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaveReason {
    /// It chose to leave.
    Left,
    /// The server heard nothing from it for 40 seconds.
    TimedOut,
    /// The server removed it for another reason.
    Removed,
}

impl LeaveReason {
    /// A name for logs and JSON that will not change, such as `timed_out`.
    pub fn as_str(self) -> &'static str {
        match self {
            LeaveReason::Left => "left",
            LeaveReason::TimedOut => "timed_out",
            LeaveReason::Removed => "removed",
        }
    }

    pub(crate) fn from_code(code: CloseCode) -> LeaveReason {
        match code {
            CloseCode::LEFT => LeaveReason::Left,
            CloseCode::TIMED_OUT => LeaveReason::TimedOut,
            _ => LeaveReason::Removed,
        }
    }
}

/// Another member of the room.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberInfo {
    /// Its id.
    pub id: MemberId,
    /// Its name.
    pub name: String,
    /// How messages to it travel.
    pub path: Path,
    /// How messages from it can arrive.
    pub incoming: Via,
}
