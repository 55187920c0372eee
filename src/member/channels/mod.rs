//! Reliable ordered messages. Each pair of members that has any shares a QUIC connection, with a
//! stream for each channel and direction. Its packets travel in parcels, by whatever path there is.
//!
//! - `pair` is the channels with one member. `outgoing` and `incoming` put messages on its streams
//!   and take them off, within the `limits`.
//! - `quic` drives the connection, which `establish` makes without a handshake on the wire.
//!   `null_crypto` stands in for TLS, and `congestion` is the congestion controller.
//! - `streams` are the byte streams of a tunnel, on the same connection.
//! - `relay_pacer` keeps all pairs together within the relay's rate limit.

mod congestion;
mod establish;
mod incoming;
mod limits;
mod null_crypto;
mod outgoing;
mod pair;
mod quic;
mod relay_pacer;
mod streams;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

pub use self::limits::MAX_STREAMS;
pub(super) use self::limits::WINDOW;
use self::limits::{MAX_UNTAKEN, weight};
pub(super) use self::outgoing::ReliableMessage;
use self::pair::Pair;
pub(super) use self::pair::PairInfo;
use self::relay_pacer::RelayPacer;
pub use self::streams::{Stream, StreamEnded, StreamEvent, StreamId};
use crate::member::event::Via;
use crate::member::output::Output;
use crate::wire::drops::Dropped;
use crate::wire::{MemberId, Party, Segment};

/// Epochs remembered of members who have left. Past it the oldest is forgotten.
const MAX_ENDED: usize = 1024;

pub(super) struct Channels {
    pairs: BTreeMap<MemberId, Box<Pair>>,
    /// The pairs that may have a packet, which take turns. Exactly these are `is_queued`.
    send_queue: VecDeque<MemberId>,
    /// Likewise, but waiting for the relay's allowance.
    throttled: Vec<MemberId>,
    pacer: RelayPacer,
    /// The weight of the messages that have been delivered and that the game has not taken.
    untaken: usize,
    /// Since when some pair has been waiting for the game.
    held_up: Option<Instant>,
    /// Who goes first when the game makes room.
    turn: usize,
    /// Members who have left, each with the epoch to go on in should it come back.
    ended: VecDeque<(Party, u16)>,
    /// For the packet numbers that QUIC skips, to catch a member who acknowledges blindly.
    seed: [u8; 32],
    /// Whether others may open byte streams to this member.
    pub has_streams: bool,
    /// The driver says when to answer the segments that have come, so that one packet acknowledges many.
    pub is_batching: bool,
}

impl Channels {
    pub fn new(now: Instant, seed: [u8; 32]) -> Channels {
        Channels {
            pairs: BTreeMap::new(),
            send_queue: VecDeque::new(),
            throttled: Vec::new(),
            pacer: RelayPacer::new(now),
            untaken: 0,
            held_up: None,
            turn: 0,
            ended: VecDeque::new(),
            seed,
            has_streams: false,
            is_batching: false,
        }
    }

    /// Makes the pair if need be, and gives it a turn to send.
    fn open(&mut self, now: Instant, pair_info: PairInfo, epoch: u16) -> &mut Pair {
        let seed =
            || std::array::from_fn(|index| self.seed[index] ^ pair_info.theirs.path_key[index]);
        let make = || Box::new(Pair::new(now, pair_info, epoch, self.has_streams, seed()));
        let pair = self.pairs.entry(pair_info.theirs.id).or_insert_with(make);
        enqueue(&mut self.send_queue, pair);
        pair
    }

    /// A member is on the roster. If it has been there before, it may still hold the old channels.
    pub fn member_added(&mut self, now: Instant, pair_info: PairInfo) {
        let known = self.ended.iter().position(|(party, _)| *party == pair_info.theirs);
        if let Some((_, epoch)) = known.and_then(|index| self.ended.remove(index)) {
            self.open(now, pair_info, epoch);
        }
    }

    /// Drops the channels with this member. If there were any, gives the weight left without receipt.
    pub fn end(&mut self, id: MemberId) -> Option<usize> {
        let pair = self.pairs.remove(&id)?;
        self.send_queue.retain(|other| *other != id);
        self.throttled.retain(|other| *other != id);
        if self.ended.len() == MAX_ENDED {
            self.ended.pop_front();
        }
        self.ended.push_back((pair.pair_info.theirs, pair.epoch.wrapping_add(1)));
        Some(pair.outgoing.unacknowledged)
    }

    pub fn send(&mut self, now: Instant, pair_info: PairInfo, message: ReliableMessage) {
        self.open(now, pair_info, 0).outgoing.push(message);
    }

    pub fn handle(
        &mut self,
        now: Instant,
        pair_info: PairInfo,
        (via, segment): (Via, Segment<'_>),
        out: &mut Output,
    ) -> Result<(), Dropped> {
        if segment.pair != Segment::pair_of(&pair_info.own, &pair_info.theirs) {
            return Err(Dropped::StaleChannels);
        }
        let mut untaken = self.untaken;
        let pair = self.open(now, pair_info, 0);
        let handled = pair.handle(now, (via, segment), &mut untaken, out);
        if pair.is_held_up() {
            self.held_up.get_or_insert(now);
        }
        self.untaken = untaken;
        handled
    }

    /// The game has taken a message of this length.
    pub fn taken(&mut self, len: usize) {
        self.untaken -= weight(len);
    }

    pub fn unacknowledged(&self, id: MemberId) -> usize {
        self.pairs.get(&id).map_or(0, |pair| pair.outgoing.unacknowledged)
    }

    /// Some member who owes a receipt.
    pub fn awaiting_receipt_from(&self) -> Option<MemberId> {
        self.pairs.iter().find(|(_, pair)| pair.outgoing.unacknowledged > 0).map(|(&id, _)| id)
    }

    pub fn send_final_receipts(&mut self, now: Instant) {
        for pair in self.pairs.values_mut() {
            pair.send_final_receipt(now);
            enqueue(&mut self.send_queue, pair);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.pairs.values().all(|pair| pair.is_settled())
    }

    /// Half of the room must be free, so that a slow game does not cause a packet for each message.
    fn resume_at(&self) -> Option<Instant> {
        self.held_up.filter(|_| self.untaken <= MAX_UNTAKEN / 2)
    }

    fn unthrottle_at(&self) -> Option<Instant> {
        (!self.throttled.is_empty()).then(|| self.pacer.resume_at())
    }

    pub fn deadline(&self) -> Option<Instant> {
        let pairs = self.pairs.values().filter_map(|pair| pair.deadline());
        pairs.chain(self.resume_at()).chain(self.unthrottle_at()).min()
    }

    pub fn advance(&mut self, now: Instant, out: &mut Output) {
        if self.unthrottle_at().is_some_and(|at| at <= now) {
            self.send_queue.extend(self.throttled.drain(..));
        }
        if self.resume_at().is_some() {
            let mut waiting: Vec<_> =
                self.pairs.values_mut().filter(|pair| pair.is_held_up()).collect();
            self.turn = (self.turn + 1) % waiting.len().max(1);
            waiting.rotate_left(self.turn);
            for pair in &mut waiting {
                pair.resume(now, &mut self.untaken, out);
                enqueue(&mut self.send_queue, pair);
            }
            self.held_up = waiting.iter().any(|pair| pair.is_held_up()).then_some(now);
        }
        for pair in self.pairs.values_mut() {
            if pair.deadline().is_some_and(|deadline| deadline <= now) {
                enqueue(&mut self.send_queue, pair);
            }
        }
    }

    /// The body of the next parcel, and its recipient. `via` tells the path to a member. After any
    /// other call, call this until there is none.
    pub fn poll_body(
        &mut self,
        now: Instant,
        via: impl Fn(MemberId) -> Via,
    ) -> Option<(Party, Vec<u8>)> {
        while let Some(id) = self.send_queue.pop_front() {
            let (via, pair) = (via(id), self.pairs.get_mut(&id).expect("only pairs are queued"));
            // Nobody passes those who wait, or a quick path would take all of the allowance.
            let spent = !self.throttled.is_empty() || !self.pacer.allows(now);
            if via == Via::Relay && spent {
                self.throttled.push(id);
            } else if let Some(body) = pair.poll_body(now, via) {
                if via == Via::Relay {
                    self.pacer.charge(now, body.len());
                }
                self.send_queue.push_back(id);
                return Some((pair.pair_info.theirs, body));
            } else {
                pair.is_queued = false;
            }
        }
        None
    }
}

fn enqueue(send_queue: &mut VecDeque<MemberId>, pair: &mut Pair) {
    if !std::mem::replace(&mut pair.is_queued, true) {
        send_queue.push_back(pair.pair_info.theirs.id);
    }
}
