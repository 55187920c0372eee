//! Which proven addresses get a DTLS handshake.
//!
//! The kernel gives all of an address's packets to one gateway, so each counts its addresses alone.

use std::collections::HashMap;
use std::time::Duration;

use crate::server::handoff::Origin;
use crate::server::limits::{Limits, is_reached};
use crate::wire::rate::{Rate, RateLimiter};

/// Handshakes that one gateway starts in a second. They then take about a third of its core.
const HANDSHAKES_PER_SECOND: u32 = 500;

/// So that handshakes hold up the open connections for some 30 ms at most.
const HANDSHAKE_BURST: Duration = Duration::from_millis(100);

/// Why a hello with a good cookie got no connection, or why the server closed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Its address is banned.
    Banned,
    /// Its address has all the connections that it may.
    AddressConnections,
    /// Its address has started all the handshakes that it may for now.
    AddressRate,
    /// The server has all the connections that it may.
    Connections,
    /// The gateway has started all the handshakes that it can for now.
    Rate,
    /// Its handshake broke the rules, or was never finished.
    Failed,
    /// It has carried no link for too long.
    NoLink,
}

const NAMES: [&str; 7] = [
    "banned",
    "address_webrtc_connections",
    "address_joins_per_minute",
    "webrtc_connections",
    "handshake_rate",
    "handshake_failed",
    "no_link",
];

/// A counter for each [`Refusal`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Refusals([u64; NAMES.len()]);

impl Refusals {
    pub(super) fn count(&mut self, refusal: Refusal) {
        self.0[refusal as usize] += 1;
    }

    /// The count for one reason.
    pub fn get(&self, refusal: Refusal) -> u64 {
        self.0[refusal as usize]
    }

    /// Each reason's name, and its count in all of these.
    pub fn named(all: &[Refusals]) -> impl Iterator<Item = (&'static str, u64)> {
        let total = |index: usize| all.iter().map(|refusals| refusals.0[index]).sum();
        NAMES.into_iter().enumerate().map(move |(index, name)| (name, total(index)))
    }
}

#[derive(Default)]
struct Usage {
    connections: usize,
    handshakes: RateLimiter,
}

/// An address gets an entry only by a handshake, so their rate bounds the table. `now` is the gateway's
/// uptime in nanoseconds.
#[derive(Default)]
pub(super) struct Admission {
    handshakes: RateLimiter,
    usage: HashMap<Origin, Usage>,
}

impl Admission {
    /// An address that is over its own limits takes nothing from the others. One that has just had a
    /// handshake leaves them the second half of the burst.
    pub fn check(&self, now: u64, origin: Option<Origin>, limits: &Limits) -> Result<(), Refusal> {
        let mut rate = total_rate();
        if let Some(usage) = origin.and_then(|origin| self.usage.get(&origin)) {
            if is_reached(limits.address_webrtc_connections, usage.connections) {
                return Err(Refusal::AddressConnections);
            }
            if !usage.handshakes.allows(now, address_rate(limits)) {
                return Err(Refusal::AddressRate);
            }
            if usage.handshakes.earned_at > now {
                rate = rate.with_half_the_burst();
            }
        }
        self.handshakes.allows(now, rate).then_some(()).ok_or(Refusal::Rate)
    }

    pub fn enter(&mut self, now: u64, origin: Option<Origin>, limits: &Limits) {
        self.handshakes.charge(now, total_rate().cost(1));
        if let Some(origin) = origin {
            let usage = self.usage.entry(origin).or_default();
            usage.connections += 1;
            usage.handshakes.charge(now, address_rate(limits).cost(1));
        }
    }

    pub fn leave(&mut self, origin: Option<Origin>) {
        if let Some(usage) = origin.and_then(|origin| self.usage.get_mut(&origin)) {
            usage.connections -= 1;
        }
    }

    pub fn sweep(&mut self, now: u64) {
        self.usage.retain(|_, usage| usage.connections > 0 || usage.handshakes.earned_at > now);
    }
}

fn total_rate() -> Rate {
    Rate::per(HANDSHAKES_PER_SECOND, Duration::from_secs(1)).with_burst(HANDSHAKE_BURST)
}

fn address_rate(limits: &Limits) -> Rate {
    Rate::per(limits.address_joins_per_minute, Duration::from_secs(60))
}
