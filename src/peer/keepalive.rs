//! When to probe a direct path that is in use, and what patience to ask of its receiver.
//!
//! An idle path is probed rarely and found dead slowly. While messages stream over it, the sender
//! promises that something will arrive often, so that the receiver notices a dead path quickly.

use std::time::{Duration, Instant};

/// Messages at most this far apart belong to one stream: 10 a second, with jitter.
const STREAM_GAP: Duration = Duration::from_millis(150);

/// This many messages in a row are a stream.
const STREAM_RUN: u8 = 4;

/// Half of the second that a dying path may cost. The other half is for the report and the update.
const STREAM_PATIENCE: Duration = Duration::from_millis(500);

/// A stream's pauses are filled with probes, so that four losses in a row are needed for a death.
const FILL: Duration = Duration::from_millis(120);

/// Probes that take back the promise, as many as could be lost before it counts as broken.
const RETRACTIONS: u8 = 4;

/// Filling costs up to 8 probes a second a path; for more members the budget would not cover it.
const MAX_STREAM_PATHS: usize = 32;

/// How often a room of some size can afford to probe.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    others: usize,
}

impl Pace {
    pub fn new(others: usize) -> Pace {
        Pace { others }
    }

    /// A second, or as much longer as keeps all keepalives within a quarter of the budget.
    pub fn keepalive(self) -> Duration {
        (Duration::from_millis(8) * self.others as u32).max(Duration::from_secs(1))
    }

    /// Three keepalives may be lost, and the fourth be late.
    pub fn patience(self) -> Duration {
        self.keepalive() * 9 / 2
    }
}

pub(super) struct Keepalive {
    next: Instant,
    last_datagram: Instant,
    last_message: Instant,
    run: u8,
    streaming: bool,
    retractions: u8,
}

impl Keepalive {
    pub fn new(now: Instant) -> Keepalive {
        Keepalive {
            next: now,
            last_datagram: now,
            last_message: now,
            run: 0,
            streaming: false,
            retractions: 0,
        }
    }

    pub fn message(&mut self, now: Instant, pace: Pace) {
        let continues = now.duration_since(self.last_message) <= STREAM_GAP;
        self.run = if continues { self.run.saturating_add(1) } else { 1 };
        (self.last_message, self.last_datagram) = (now, now);
        if !self.streaming && self.run >= STREAM_RUN && pace.others <= MAX_STREAM_PATHS {
            self.streaming = true;
            self.next = now;
        }
    }

    pub fn deadline(&self) -> Instant {
        let promised = self.streaming || self.retractions > 0;
        if promised { self.next.min(self.last_datagram + FILL) } else { self.next }
    }

    /// Notes that a probe is leaving, and gives the patience that it should ask for.
    pub fn probe(&mut self, now: Instant, pace: Pace) -> Duration {
        self.last_datagram = now;
        self.next = now + pace.keepalive();
        if self.streaming && now.duration_since(self.last_message) > STREAM_PATIENCE {
            (self.streaming, self.retractions) = (false, RETRACTIONS);
        }
        self.retractions = self.retractions.saturating_sub(1);
        if self.streaming { STREAM_PATIENCE } else { pace.patience() }
    }
}
