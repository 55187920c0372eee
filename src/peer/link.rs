//! The member's end of its link to the server.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::Event;
use super::output::Output;
use super::rtt::{Clock, smooth};
use crate::crypto::{Opener, Sealer};
use crate::drops::Dropped;
use crate::wire::{Frame, Header, Kind, LinkId, SlotSet};

/// Quiet in either direction for this long earns a ping. Two fit within the 10 s after which the
/// hastiest NATs forget.
const KEEPALIVE: Duration = Duration::from_secs(4);

/// A busy link needs no keepalive, but its round-trip time is still measured this often.
const RTT_REFRESH: Duration = Duration::from_secs(30);

/// Unanswered pings after which the game is told that the server is lost.
const PINGS_TO_LOSE: u32 = 6;

/// The wait for an answer is two round trips and this, for jitter and scheduling.
const RESEND_MARGIN: Duration = Duration::from_millis(60);

/// The wait doubles up to this, so that a returning network is noticed within a second.
const MAX_RESEND_WAIT: Duration = Duration::from_millis(750);

pub(super) struct Link {
    pub server: SocketAddr,
    pub id: LinkId,
    pub rtt: Duration,
    sealer: Sealer,
    opener: Opener,
    clock: Clock,
    sent_at: Instant,
    heard_at: Instant,
    pinged_at: Instant,
    unanswered_pings: u32,
    /// The number of the update that is being gathered, and its parts so far.
    update: u32,
    parts: BTreeMap<u8, Vec<u8>>,
}

impl Link {
    pub fn new(now: Instant, server: SocketAddr, keys: (Sealer, Opener), rtt: Duration) -> Link {
        Link {
            server,
            id: LinkId::NONE,
            rtt,
            sealer: keys.0,
            opener: keys.1,
            clock: Clock(now),
            sent_at: now,
            heard_at: now,
            pinged_at: now,
            unanswered_pings: 0,
            update: 0,
            parts: BTreeMap::new(),
        }
    }

    pub fn send(&mut self, now: Instant, frames: &[Frame<'_>], out: &mut Output) {
        self.sent_at = now;
        out.send(self.server, self.sealer.datagram(Kind::Link, self.id.0, frames));
    }

    /// Authenticates a datagram and gives its frames. The first one tells the link its id.
    pub fn open<'a>(
        &mut self,
        now: Instant,
        datagram: &'a mut [u8],
        out: &mut Output,
    ) -> Result<&'a [u8], Dropped> {
        let header = Header::decode(datagram)?;
        let opened = self.opener.open(header, datagram)?;
        self.id = LinkId(header.id);
        self.heard_at = now;
        if std::mem::take(&mut self.unanswered_pings) > PINGS_TO_LOSE {
            out.emit(Event::ServerBack);
        }
        Ok(opened.frames)
    }

    pub fn pong(&mut self, now: Instant, stamp: u32) {
        if let Some(sample) = self.clock.since(now, stamp) {
            self.rtt = smooth(self.rtt, sample);
        }
    }

    /// How long to wait for an answer to something that has been resent this often.
    pub fn resend_wait(&self, resends: u32) -> Duration {
        ((2 * self.rtt + RESEND_MARGIN) * (1 << resends.min(4))).min(MAX_RESEND_WAIT)
    }

    pub fn deadline(&self) -> Instant {
        match self.unanswered_pings {
            0 => (self.sent_at.min(self.heard_at) + KEEPALIVE).min(self.pinged_at + RTT_REFRESH),
            pings => self.pinged_at + self.resend_wait(pings),
        }
    }

    pub fn advance(&mut self, now: Instant, out: &mut Output) {
        if self.deadline() <= now {
            if self.unanswered_pings == PINGS_TO_LOSE {
                out.emit(Event::ServerLost);
            }
            self.unanswered_pings = self.unanswered_pings.saturating_add(1);
            self.pinged_at = now;
            self.send(now, &[Frame::Ping(self.clock.stamp(now))], out);
        }
    }

    /// The number of the last update that was complete.
    pub fn applied(&self) -> u32 {
        self.update.wrapping_sub(1)
    }

    /// Acknowledges one part of an update, and gives the update's records once it is whole.
    pub fn gather(
        &mut self,
        now: Instant,
        (number, part, last): (u32, u8, u8),
        bytes: &[u8],
        out: &mut Output,
    ) -> Option<Vec<u8>> {
        let all: SlotSet = (0..=last).collect();
        if number != self.update {
            if number == self.applied() {
                self.send(now, &[Frame::UpdateAck { number, parts: all }], out);
            }
            return None;
        }
        self.parts.insert(part, bytes.to_vec());
        let parts = self.parts.keys().copied().collect();
        self.send(now, &[Frame::UpdateAck { number, parts }], out);
        (parts == all).then(|| {
            self.update = self.update.wrapping_add(1);
            std::mem::take(&mut self.parts).into_values().flatten().collect()
        })
    }
}
