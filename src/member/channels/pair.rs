//! The channels between this member and one other.

use std::time::{Duration, Instant};

use quinn_proto::Side;

use super::incoming::Incoming;
use super::outgoing::Outgoing;
use super::quic::Quic;
use crate::member::event::{Event, Via};
use crate::member::output::Output;
use crate::wire::drops::Dropped;
use crate::wire::{Party, Segment};

/// After a reset nothing is taken from the member for this long, which limits the work and the
/// events that a hostile one can cause. An honest one repeats what it sent.
const RESET_HOLD_DOWN: Duration = Duration::from_millis(500);

/// A sender that lacked a receipt would have asked for it within this time.
const RECEIPT_DOUBT: Duration = Duration::from_secs(5);

/// What a pair is made from.
#[derive(Clone, Copy)]
pub struct PairInfo {
    pub own: Party,
    pub theirs: Party,
    /// As they are known before the channels load the path: by the path in use, and by the relay.
    pub rtt: Duration,
    pub relayed_rtt: Duration,
}

pub struct Pair {
    pub pair_info: PairInfo,
    /// Rises whenever either member has had to start afresh.
    pub epoch: u16,
    pub outgoing: Outgoing,
    /// Whether it is in the queue to send.
    pub is_queued: bool,
    pub incoming: Incoming,
    pub quic: Quic,
    has_streams: bool,
    seed: [u8; 32],
    /// How the latest packet came.
    came: Via,
    /// When the receipt last changed.
    delivered_at: Option<Instant>,
    /// This member is leaving, and waits until a packet from this time on has arrived.
    final_receipt_at: Option<Instant>,
    hold_down_until: Instant,
}

impl Pair {
    pub fn new(
        now: Instant,
        pair_info: PairInfo,
        epoch: u16,
        has_streams: bool,
        seed: [u8; 32],
    ) -> Pair {
        let side = if pair_info.own.id < pair_info.theirs.id { Side::Client } else { Side::Server };
        let mut quic = Quic::new(now, side, pair_info.rtt, has_streams, seed);
        if epoch != 0 {
            // The other may still be in the epoch before, and learns of this one from any packet.
            quic.connection().ping();
        }
        Pair {
            pair_info,
            epoch,
            outgoing: Outgoing::default(),
            is_queued: false,
            incoming: Incoming::default(),
            quic,
            has_streams,
            seed,
            came: Via::Direct,
            delivered_at: None,
            final_receipt_at: None,
            hold_down_until: now,
        }
    }

    fn reset(&mut self, now: Instant, epoch: u16, out: &mut Output) {
        let (with, unacknowledged) = (self.pair_info.theirs.id, self.outgoing.unacknowledged);
        out.emit(Event::ChannelsReset { with, unacknowledged });
        let fresh = Pair::new(now, self.pair_info, epoch, self.has_streams, self.seed);
        *self = Pair { is_queued: self.is_queued, hold_down_until: now + RESET_HOLD_DOWN, ..fresh };
    }

    pub fn handle(
        &mut self,
        now: Instant,
        (via, segment): (Via, Segment<'_>),
        untaken: &mut usize,
        out: &mut Output,
    ) -> Result<(), Dropped> {
        let ahead = segment.epoch.wrapping_sub(self.epoch) as i16;
        if ahead < 0 || now < self.hold_down_until {
            return Err(Dropped::StaleChannels);
        } else if ahead > 0 {
            self.reset(now, segment.epoch, out);
        }
        self.came = via;
        self.outgoing.take_receipt(segment.receipt);
        let handled = self.quic.handle(now, segment.packet);
        let read = handled.and_then(|()| self.read(now, untaken, out));
        read.inspect_err(|_| self.reset(now, self.epoch.wrapping_add(1), out))
    }

    fn read(&mut self, now: Instant, untaken: &mut usize, out: &mut Output) -> Result<(), Dropped> {
        let (from, via) = (self.pair_info.theirs.id, self.came);
        self.incoming.read(self.quic.connection(), untaken, |channel, data| {
            self.delivered_at = Some(now);
            out.emit(Event::Message { from, via, channel: Some(channel), data });
        })
    }

    pub fn is_held_up(&self) -> bool {
        self.incoming.is_held_up()
    }

    /// The game has made room.
    pub fn resume(&mut self, now: Instant, untaken: &mut usize, out: &mut Output) {
        match self.read(now, untaken, out) {
            // As a rule a receipt rides on the acknowledgement, but that has long gone.
            Ok(()) => self.quic.connection().ping(),
            Err(reason) => {
                out.drops.count(reason);
                self.reset(now, self.epoch.wrapping_add(1), out);
            }
        }
    }

    /// Sees to it that the other gets the last receipt, or it would think its messages lost.
    pub fn send_final_receipt(&mut self, now: Instant) {
        if self.delivered_at.is_some_and(|at| now < at + RECEIPT_DOUBT) {
            self.final_receipt_at = Some(now);
            self.quic.connection().ping();
        }
    }

    /// Whether leaving now would lose nothing.
    pub fn is_settled(&self) -> bool {
        self.outgoing.unacknowledged == 0
            && self.final_receipt_at <= self.quic.newest_acknowledged()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.quic.deadline.filter(|_| !self.is_queued)
    }

    /// The body of the next parcel, which will travel by this path.
    pub fn poll_body(&mut self, now: Instant, via: Via) -> Option<Vec<u8>> {
        // The round trip is not measured anew on another path: a full queue is often what has ended
        // the last one, and would then pass for distance.
        let relayed = via == Via::Relay || self.came == Via::Relay;
        self.quic.set_least_rtt(if relayed { self.pair_info.relayed_rtt } else { Duration::ZERO });
        self.outgoing.write(self.quic.connection());
        let packet = &self.quic.poll_packet(now)?;
        let pair = Segment::pair_of(&self.pair_info.own, &self.pair_info.theirs);
        Some(Segment { pair, epoch: self.epoch, receipt: self.incoming.receipt, packet }.encode())
    }
}
