//! How much one connection may make the server do.
//!
//! One datagram can hold 70 messages, so without a limit here one browser could fill the queues to the
//! shards, in which the messages of all others wait too.

use std::time::{Duration, Instant};

use crate::server::limits::Limits;
use crate::wire::rate::{Rate, RateLimiter};

const SECOND: Duration = Duration::from_secs(1);

/// Messages in a second without a link. A handshake has a few.
const UNLINKED_MESSAGES: u32 = 100;

/// At the default limits this is half of what a shard's queue takes.
const LINKED_BURST: Duration = Duration::from_millis(200);

/// Answers in a second, other than acknowledgements. A browser asks for two, and then one in 30 s.
const ANSWERS: u32 = 10;

pub(super) struct Allowance {
    origin: Instant,
    /// `None` while the connection has no link.
    linked: Option<Rate>,
    messages: RateLimiter,
    answers: RateLimiter,
}

impl Allowance {
    pub fn new(origin: Instant) -> Allowance {
        let (messages, answers) = Default::default();
        Allowance { origin, linked: None, messages, answers }
    }

    pub fn is_linked(&self) -> bool {
        self.linked.is_some()
    }

    /// With a link it may send as much as its shard would take.
    pub fn set(&mut self, is_linked: bool, limits: &Limits) {
        if is_linked != self.is_linked() {
            self.messages = RateLimiter::default();
        }
        let count = match (limits.member_messages_per_second, limits.member_control_per_second) {
            (0, _) => 0,
            (messages, control) => messages.saturating_add(control),
        };
        self.linked = is_linked.then(|| Rate::per(count, SECOND).with_burst(LINKED_BURST));
    }

    pub fn spend_message(&mut self, now: Instant) -> bool {
        let rate = self.linked.unwrap_or(Rate::per(UNLINKED_MESSAGES, SECOND));
        self.messages.spend((now - self.origin).as_nanos() as u64, rate, 1)
    }

    pub fn spend_answer(&mut self, now: Instant) -> bool {
        self.answers.spend((now - self.origin).as_nanos() as u64, Rate::per(ANSWERS, SECOND), 1)
    }
}
