//! Every reason for which anything is dropped, and a counter for each.

use crate::wire::{Kind, MAX_DATAGRAM, Malformed, VERSION};

macro_rules! reasons {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// Why a datagram, frame or message was dropped.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Dropped {
            $($(#[$doc])* $variant,)*
        }

        const NAMES: &[&str] = &[$($name,)*];
    };
}

reasons! {
    /// A datagram of no bytes.
    Empty = "empty",
    /// A datagram or parcel longer than the protocol allows.
    Oversized = "oversized",
    /// Cut short, or otherwise not in the format.
    Malformed = "malformed",
    /// Its IP or UDP checksum is wrong, where the server checks those in the kernel's place.
    BadChecksum = "bad_checksum",
    /// Of another protocol version, or of no protocol.
    WrongVersion = "wrong_version",
    /// Well formed, but of a kind that is unknown or has no business here or now.
    Unexpected = "unexpected",
    /// For a link, path or handshake that does not exist.
    UnknownId = "unknown_id",
    /// Failed authentication.
    Forged = "forged",
    /// Its counter has been seen, or is too old to tell.
    Replayed = "replayed",
    /// Reached another thread than its link's shard.
    Misdirected = "misdirected",
    /// A hello while too many handshakes are under way. The client solves a puzzle, or repeats it.
    HandshakesFull = "handshakes_full",
    /// A hello past a limit on joins or failed joins.
    JoinRate = "join_rate",
    /// A report from an address that has not answered its challenge yet. The member repeats it.
    Unproven = "unproven",
    /// A WebSocket or WebRTC connection, or the queue to or from it, could not take it in time.
    StreamBacklog = "stream_backlog",
    /// Named a recipient who has left, or who has not come back to a restarted server.
    RecipientGone = "recipient_gone",
    /// The queue from a shard to the control thread was full. The member repeats the frame.
    ControlBusy = "control_busy",
    /// Its sender has used up its share of messages or bytes for the moment.
    MemberRate = "member_rate",
    /// Its sender has used up its share of control frames for the moment.
    ControlRate = "control_rate",
    /// Its room has used up its share of bytes for the moment.
    RoomRate = "room_rate",
    /// The server is sending all that it may.
    EgressRate = "egress_rate",
    /// The server has sent all that it may this month.
    BudgetSpent = "budget_spent",
    /// The shard has more than it can forward, and would only have delivered it late.
    Overload = "overload",
    /// The kernel had no room for it in a shard's socket.
    SocketFull = "socket_full",
    /// Nor in the control thread's, which takes handshakes and junk.
    ControlSocketFull = "control_socket_full",
    /// The kernel refused to send it.
    SendFailed = "send_failed",
    /// A second copy of a message.
    Duplicate = "duplicate",
    /// Relayed from a member who never appeared on the roster.
    UnknownSender = "unknown_sender",
    /// The game did not take its events, and the oldest message made way.
    InboxFull = "inbox_full",
    /// An unreliable message of which a fragment did not come in time.
    Incomplete = "incomplete",
    /// A parcel that was not sealed with this member's secret.
    Undecryptable = "undecryptable",
    /// For reliable channels that have been reset, or are those of an earlier run of a game.
    StaleChannels = "stale_channels",
    /// It broke the rules of the reliable channels, which were reset.
    BrokenChannels = "broken_channels",
    /// The network that the game has asked to be simulated has lost it.
    Simulated = "simulated",
    /// The kernel had no room for it in a WebRTC thread's socket.
    WebRtcSocketFull = "webrtc_socket_full",
    /// A DTLS hello from a proven address that is banned, or past a limit.
    WebRtcRefused = "webrtc_refused",
    /// On an open WebRTC connection, but forged, repeated, or left over from its handshake.
    DtlsRecord = "dtls_record",
    /// A browser's connectivity check from other addresses than its first.
    IceOtherPair = "ice_other_pair",
    /// A plain STUN request from an IP address that has no link.
    StunWithoutLink = "stun_without_link",
    /// One from an address that has had its share of answers for the moment.
    StunRate = "stun_rate",
}

impl From<Malformed> for Dropped {
    fn from(_: Malformed) -> Dropped {
        Dropped::Malformed
    }
}

/// The checks that every received datagram meets first, cheapest first.
#[inline]
pub fn screen(datagram: &[u8]) -> Result<Kind, Dropped> {
    match *datagram {
        [] => Err(Dropped::Empty),
        _ if datagram.len() > MAX_DATAGRAM => Err(Dropped::Oversized),
        [first, ..] if first >> 4 != VERSION => Err(Dropped::WrongVersion),
        [first, ..] => Kind::from_first_byte(first).ok_or(Dropped::Unexpected),
    }
}

/// A counter for each reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Drops([u64; NAMES.len()]);

impl Default for Drops {
    fn default() -> Drops {
        Drops([0; NAMES.len()])
    }
}

impl Drops {
    /// Counts one drop.
    #[inline]
    pub fn count(&mut self, reason: Dropped) {
        self.add(reason, 1);
    }

    /// Counts several drops.
    #[inline]
    pub fn add(&mut self, reason: Dropped, count: u64) {
        self.0[reason as usize] += count;
    }

    /// The count for one reason.
    pub fn get(&self, reason: Dropped) -> u64 {
        self.0[reason as usize]
    }

    /// Each reason's name and count.
    pub fn named(self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.iter().copied().zip(self.0)
    }
}

impl std::iter::Sum for Drops {
    fn sum<I: Iterator<Item = Drops>>(all: I) -> Drops {
        all.fold(Drops::default(), |sum, drops| {
            Drops(std::array::from_fn(|reason| sum.0[reason] + drops.0[reason]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_exactly_these_reasons() {
        let rows = include_str!("../../docs/reference/drops.md").lines();
        let listed = rows.filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0));
        assert_eq!(Vec::from_iter(listed), NAMES);
    }
}
