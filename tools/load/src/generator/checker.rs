//! The books of one offer: what has been sent, and what has become of it. No I/O and no clock.

use std::ops::Range;
use std::time::Duration;

use hdrhistogram::Histogram;

use super::message::{Label, Messages};
use super::schedule::{Schedule, Turn};
use super::{Layout, Offer};
use crate::clients::Arrival;

/// Counts of the messages that were due within the window, unless a field says otherwise.
pub struct Tally {
    pub sent: u64,
    /// Copies that the relay owes.
    pub expected: u64,
    /// Those of them that arrived by the deadline.
    pub delivered: u64,
    pub late: u64,
    /// Copies for members who can be reached directly, by whichever way they came.
    pub direct: u64,
    /// Relayed copies that arrived within the window, whenever they were due: the relay's work.
    pub carried: u64,
    /// At any time, like `duplicates`.
    pub corrupt: u64,
    pub duplicates: u64,
    /// Microseconds from due to delivered.
    pub latency: Histogram<u64>,
    /// Microseconds from due to sent.
    pub lateness: Histogram<u64>,
}

/// All times count from the start of the schedule.
pub struct Checker {
    pub tally: Tally,
    layout: Layout,
    schedule: Schedule,
    messages: Messages,
    round: u32,
    window: Range<Duration>,
    deadline: Duration,
    /// The next message to send, and the first that is not to be sent.
    next: u64,
    end: u64,
    /// How many copies the relay owes for a message of each client.
    copies: Vec<u8>,
    /// A ring with a bit for each seat of each recent message: whether it has arrived there. A
    /// place is used again only after its message's deadline.
    arrived: Vec<u64>,
    places: u64,
    words_per_place: usize,
    /// For each recipient and each seat of its room: when a copy from there was last delivered.
    heard_ms: Vec<u32>,
    longest_gap_ms: u32,
}

impl Checker {
    pub fn new(layout: Layout, offer: &Offer, round: u32) -> Checker {
        let schedule =
            Schedule::new(layout.clients, offer.hz, offer.seed.wrapping_add(round.into()));
        let window = offer.warm_up..offer.warm_up + offer.window;
        let places = schedule.count_before(offer.deadline) + 2 * layout.clients as u64;
        let words_per_place = layout.room_size.div_ceil(64);
        let most = offer.deadline.as_micros() as u64 + 2;
        let histogram = Histogram::new_with_max(most, 3).expect("the bounds are in order");
        Checker {
            tally: Tally {
                sent: 0,
                expected: 0,
                delivered: 0,
                late: 0,
                direct: 0,
                carried: 0,
                corrupt: 0,
                duplicates: 0,
                latency: histogram.clone(),
                lateness: histogram,
            },
            layout,
            messages: Messages::new(offer.size),
            round,
            deadline: offer.deadline,
            next: 0,
            end: schedule.count_before(window.end),
            window,
            schedule,
            copies: (0..layout.clients)
                .map(|client| layout.relay_to(client).count() as u8)
                .collect(),
            arrived: vec![0; places as usize * words_per_place],
            places,
            words_per_place,
            heard_ms: vec![offer.warm_up.as_millis() as u32; layout.clients * layout.room_size],
            longest_gap_ms: 0,
        }
    }

    /// The next message to send, while there is one.
    pub fn upcoming(&self) -> Option<Turn> {
        (self.next < self.end).then(|| self.schedule.turn(self.next))
    }

    pub fn unsent(&self) -> u64 {
        self.end - self.next
    }

    pub fn is_complete(&self) -> bool {
        self.unsent() == 0 && self.tally.delivered + self.tally.late >= self.tally.expected
    }

    /// The longest that a relayed path delivered nothing in time, to the end of the window.
    pub fn longest_gap_ms(&self) -> u32 {
        let heard_from = |sender| {
            self.layout.relay_to(sender).map(move |to| self.heard_ms[self.path(sender, to)])
        };
        let end = self.window.end.as_millis() as u32;
        let silences =
            (0..self.layout.clients).flat_map(heard_from).map(|at| end.saturating_sub(at));
        silences.fold(self.longest_gap_ms, u32::max)
    }

    fn path(&self, sender: usize, recipient: usize) -> usize {
        recipient * self.layout.room_size + sender % self.layout.room_size
    }

    /// Writes the upcoming message, and books it as sent.
    pub fn send(&mut self, now: Duration, message: &mut Vec<u8>) {
        let (number, turn) = (self.next, self.schedule.turn(self.next));
        self.next += 1;
        self.messages.write(Label { round: self.round, number }, message);
        self.place(number).fill(0);
        if self.window.contains(&turn.due) {
            self.tally.sent += 1;
            self.tally.expected += u64::from(self.copies[turn.sender]);
            self.tally.lateness.saturating_record(now.saturating_sub(turn.due).as_micros() as u64);
        }
    }

    pub fn receive(&mut self, now: Duration, recipient: usize, arrival: Arrival<'_>) {
        let label = Label::read(arrival.message);
        if label.is_some_and(|label| label.round < self.round) {
            return;
        }
        let Some((number, Turn { sender, due })) =
            label.and_then(|label| self.verify(label, recipient, arrival))
        else {
            self.tally.corrupt += 1;
            return;
        };
        let latency = now.saturating_sub(due);
        let in_time = latency <= self.deadline;
        if in_time && !self.is_first_copy(number, recipient) {
            self.tally.duplicates += 1;
            return;
        }
        self.tally.carried += u64::from(arrival.relayed && self.window.contains(&now));
        if !self.window.contains(&due) {
            return;
        }
        if !self.layout.is_relayed_to(recipient) {
            self.tally.direct += 1;
        } else if in_time {
            self.tally.delivered += 1;
            self.tally.latency.saturating_record(latency.as_micros() as u64);
            let (path, now_ms) = (self.path(sender, recipient), now.as_millis() as u32);
            let before = std::mem::replace(&mut self.heard_ms[path], now_ms);
            self.longest_gap_ms = self.longest_gap_ms.max(now_ms.saturating_sub(before));
        } else {
            self.tally.late += 1;
        }
    }

    /// The number and turn of a message that a room-mate has really sent like this.
    fn verify(&self, label: Label, recipient: usize, arrival: Arrival<'_>) -> Option<(u64, Turn)> {
        let was_sent = label.round == self.round && label.number < self.next;
        let turn @ Turn { sender, .. } = was_sent.then(|| self.schedule.turn(label.number))?;
        let genuine = arrival.sender == Some(sender)
            && sender != recipient
            && self.layout.room_of(recipient).contains(&sender)
            && self.messages.is_intact(label, arrival.message);
        genuine.then_some((label.number, turn))
    }

    fn is_first_copy(&mut self, number: u64, recipient: usize) -> bool {
        let seat = recipient % self.layout.room_size;
        let (word, bit) = (&mut self.place(number)[seat / 64], 1 << (seat % 64));
        let first = *word & bit == 0;
        *word |= bit;
        first
    }

    fn place(&mut self, number: u64) -> &mut [u64] {
        let start = (number % self.places) as usize * self.words_per_place;
        &mut self.arrived[start..][..self.words_per_place]
    }
}

#[cfg(test)]
mod tests;
