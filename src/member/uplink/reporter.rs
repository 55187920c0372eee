//! Step 4: when to tell the server this member's state, repeating it until it is acknowledged.

use std::time::{Duration, Instant};

/// Changes wait this long for each other, and a little longer for each member of the room.
const SPACING: Duration = Duration::from_millis(10);
const SPACING_PER_MEMBER: Duration = Duration::from_millis(1);

pub struct Reporter {
    /// The number of the last report sent.
    number: u32,
    /// The first report that holds the present state; `None` once it has been acknowledged.
    awaited: Option<u32>,
    sent_at: Instant,
    resends: u32,
    is_hurried: bool,
}

impl Reporter {
    /// The join request has said all there is to say so far.
    pub fn new(now: Instant) -> Reporter {
        Reporter { number: 0, awaited: None, sent_at: now, resends: 0, is_hurried: false }
    }

    pub fn state_changed(&mut self) {
        (self.awaited, self.resends) = (Some(self.number + 1), 0);
    }

    /// Likewise, and the next report is due at once.
    pub fn hurry(&mut self) {
        self.state_changed();
        self.is_hurried = true;
    }

    pub fn is_pending(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn acknowledged(&mut self, number: u32) {
        self.awaited = self.awaited.filter(|&awaited| number < awaited);
    }

    /// `resend_wait` gives the wait after some number of resends.
    pub fn deadline(
        &self,
        others: usize,
        resend_wait: impl Fn(u32) -> Duration,
    ) -> Option<Instant> {
        if self.is_hurried {
            return Some(self.sent_at);
        }
        let spacing = SPACING + SPACING_PER_MEMBER * others as u32;
        let unsent = self.awaited? > self.number;
        Some(self.sent_at + if unsent { spacing } else { resend_wait(self.resends).max(spacing) })
    }

    /// The number for the report that is leaving now.
    pub fn next(&mut self, now: Instant) -> u32 {
        self.resends += u32::from(self.awaited <= Some(self.number));
        (self.sent_at, self.is_hurried) = (now, false);
        self.number += 1;
        self.number
    }
}
