//! What a member tells the game.

use std::net::SocketAddr;
use std::time::Duration;

use super::change_id::ChangeId;
use super::error::Error;
use super::room_info::RoomInfo;
use super::ticket::Ticket;
use super::transport::Transport;
use crate::wire::listing::RoomPage;
use crate::wire::{CloseCode, Limit, MemberId, RelayReason};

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
        /// What friends join a created room by. It is also that room's name.
        code: Option<String>,
        /// Its name.
        name: String,
    },
    /// The room's owner, host, limit or lock has changed. It also comes just after joining, unless
    /// the room is a plain mesh that has none of these.
    #[non_exhaustive]
    Room {
        /// The room as it is now.
        room: RoomInfo,
    },
    /// Another member is in the room, also one who was there first.
    #[non_exhaustive]
    MemberJoined {
        /// Its id.
        id: MemberId,
        /// Its name.
        name: String,
    },
    /// Another member has been asked for a sign of life, and has given none. It keeps its seat until
    /// [`MemberBack`](Event::MemberBack) or [`MemberLeft`](Event::MemberLeft).
    ///
    /// This comes within 3 s of its last packet, or 5 s if it is relayed and was sending nothing.
    #[non_exhaustive]
    MemberSilent {
        /// Its id.
        id: MemberId,
        /// Its name.
        name: String,
    },
    /// A silent member is heard again. This comes before any further message from it.
    #[non_exhaustive]
    MemberBack {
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
        /// As in [`MemberInfo`]. If it is not 0, reliable messages may have been lost.
        unacknowledged: usize,
    },
    /// The reliable channels with a member have started afresh, as a rule because its game has been
    /// started again. Messages that were under way in either direction are lost.
    #[non_exhaustive]
    ChannelsReset {
        /// The member.
        with: MemberId,
        /// As in [`MemberInfo`], just before.
        unacknowledged: usize,
    },
    /// The path to a member: once when it joins, and whenever it changes between direct and relayed,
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
        /// Its channel if it is reliable, and `None` if not.
        channel: Option<u8>,
        /// Its bytes.
        data: Vec<u8>,
    },
    /// The server has stopped, or stopped answering. Direct paths go on; relayed ones do not deliver. The member
    /// keeps trying, and takes its place back by itself if the server has been restarted.
    ServerLost,
    /// The server answers again, or is now reached by another transport. Until the first of these,
    /// it is reached by UDP.
    #[non_exhaustive]
    ServerReached {
        /// How.
        transport: Transport,
    },
    /// The server is dropping some of what this member sends through it. It says so about once a
    /// second for as long as that lasts. Direct paths are never limited.
    #[non_exhaustive]
    Limited {
        /// Which limit has been reached.
        limit: Limit,
    },
    /// A new ticket, to be saved in place of the last: after joining, when the room changes, and at
    /// least every five minutes.
    #[non_exhaustive]
    Ticket {
        /// The ticket.
        ticket: Ticket,
    },
    /// A property has another value. All members get these in the same order, and a newcomer gets one
    /// for each present value before its first message.
    #[non_exhaustive]
    Property {
        /// Whose it is, which may be this member; `None` if the room's.
        member: Option<MemberId>,
        /// Its key.
        key: String,
        /// Its value; `None` if that has been removed.
        value: Option<Vec<u8>>,
    },
    /// A change of properties that this member has asked for is done, after its
    /// [`Property`](Event::Property) events, or has been refused.
    #[non_exhaustive]
    ChangeDone {
        /// What the call gave.
        change: ChangeId,
        /// `None` if it has been made. [`Error::NotInRoom`] means that the membership has ended before
        /// the server's answer came.
        error: Option<Error>,
    },
    /// The answer to [`Options::list`](crate::Options::list).
    #[non_exhaustive]
    Rooms {
        /// The page that was asked for.
        page: RoomPage,
    },
    /// The last event: the member has left, or could not join or stay.
    #[non_exhaustive]
    Closed {
        /// `None` if the game asked to leave, and every reliable message was acknowledged.
        error: Option<Error>,
    },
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

/// The path from this member to another. The path back may differ.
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

/// Why another member is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeaveReason {
    /// It chose to leave.
    Left,
    /// Nobody has heard it for the room's [timeout](crate::Options::timeout).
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
    /// The reliable messages to it that it has not acknowledged, in bytes, with 64 added for each.
    pub unacknowledged: usize,
    /// The time since anything came from it, or since it joined. That is under 2 s on a sound direct
    /// path, and as long as it likes for a relayed member that has nothing to send.
    pub since_heard: Duration,
    /// Whether it is [silent](Event::MemberSilent).
    pub is_silent: bool,
    /// Whether it has volunteered to host a star, and its token allows that.
    pub may_host: bool,
    /// Whether it plays in a browser.
    pub is_browser: bool,
    /// How the paths to and from it are doing.
    pub stats: PathStats,
}

/// How the paths between this member and another are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathStats {
    /// What the network has lately lost on the way from the other member. For a relayed path it is worked
    /// out from what each of the two misses of the server's datagrams.
    pub loss_percent: u8,
    /// By how much a round trip differs from the mean, on average. For a relayed path it is that of the
    /// two members' round trips to the server, added up.
    pub jitter: Duration,
    /// Of messages to it in the last second, with repeats and receipts but without packet headers.
    pub sent_bytes_per_second: u32,
    /// Likewise from it.
    pub received_bytes_per_second: u32,
}
