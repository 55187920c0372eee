//! What a shard says by itself: pongs, challenges and resets.

use std::time::Duration;

use super::Shard;
use crate::server::handoff::{Endpoint, Notice};
use crate::server::relay::room_links::LinkIndex;
use crate::wire::drops::Dropped;
use crate::wire::rate::Rate;
use crate::wire::{Frame, HEADER_LEN, Kind, LinkId, MAX_DATAGRAM, MAX_FRAMES, TAG_LEN};

/// Resets in a tenth of a second, so that junk costs a tenth of a core at most.
const RESETS: u32 = 2000;

impl Shard {
    /// Tells a member whose link is gone, so that it can come back with its ticket.
    #[cold]
    pub(super) fn reset(&mut self, to: &Endpoint, id: LinkId, reason: Dropped) -> Dropped {
        if self.resets.spend(self.now, Rate::per(RESETS, Duration::from_millis(100)), 1) {
            self.outbox.single(to, id.reset().len()).copy_from_slice(&id.reset());
        }
        reason
    }

    /// A full-size ping gets a full-size pong, which tests both directions.
    pub(super) fn pong(&mut self, at: LinkIndex, stamp: u32, ping_len: usize) {
        let pong = Frame::pong(stamp);
        let link = at.link(&mut self.rooms);
        fill(self.outbox.reserve(at, link, answer_len(&pong, ping_len)), &pong);
    }

    /// Anyone on the way can resend a datagram from another address, so nothing but this goes there
    /// until it has been answered, and never more bytes than came.
    #[cold]
    pub(super) fn challenge(&mut self, at: LinkIndex, to: &Endpoint, received_len: usize) {
        let link = at.link(&mut self.rooms);
        let [a, b, c, d, ..] = self.challenges.make(
            Duration::from_nanos(self.now),
            to.remote,
            challenged(link.id, to),
        );
        let challenge = Frame::challenge(u32::from_be_bytes([a, b, c, d]));
        let frames_len = answer_len(&challenge, received_len);
        if HEADER_LEN + frames_len + TAG_LEN <= received_len {
            let datagram = self.outbox.single(to, HEADER_LEN + frames_len + TAG_LEN);
            fill(&mut datagram[HEADER_LEN..][..frames_len], &challenge);
            link.sealer.seal(Kind::Link, link.id.0, datagram);
        }
    }

    /// Moves the link if the number answers a challenge to this address, and says whether it did.
    #[cold]
    pub(super) fn move_if_proven(&mut self, at: LinkIndex, from: &Endpoint, number: u32) -> bool {
        let (uptime, subject) =
            (Duration::from_nanos(self.now), challenged(self.link(at).id, from));
        let proven = self.challenges.check(uptime, from.remote, subject, &number.to_be_bytes());
        if proven {
            let link = self.link(at);
            let (id, former) = (link.id, std::mem::replace(&mut link.endpoint, *from));
            self.note_unlinked(id, former);
            self.note_linked(id, *from);
            self.notify(id, Notice::Moved(from.observed()));
        }
        proven
    }
}

/// Keeps a challenge to one link, and a WebSocket's apart from that of the UDP port of its number.
fn challenged(link: LinkId, at: &Endpoint) -> u64 {
    u64::from(link.0) << 32 | u64::from(at.stream.map_or(0, |stream| stream.get()))
}

fn answer_len(frame: &[u8], received_len: usize) -> usize {
    if received_len == MAX_DATAGRAM { MAX_FRAMES } else { frame.len() }
}

/// Writes the frame, and pads what is left of the space.
fn fill(space: &mut [u8], frame: &[u8]) {
    let (start, rest) = space.split_at_mut(frame.len());
    start.copy_from_slice(frame);
    Frame::pad(rest);
}
