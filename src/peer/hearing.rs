//! Step 3, at the receiving end of a direct path: the evidence that another member gets through.

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::wire::{Echo, Probe, Token};

/// Tokens remembered per sender. Past it the stalest one that is not in use makes way.
const MAX_EVIDENCE: usize = 4;

/// Small probes that an echoed token gets before, with no full-size one, another has its turn.
const TURN: u32 = 8;

/// One of the sender's target addresses has worked.
struct Evidence {
    token: Token,
    source: SocketAddr,
    lan: bool,
    counts: bool,
    /// Small probes that arrived while this token was being echoed in vain.
    tries: u32,
    patience: Duration,
    heard_at: Instant,
    /// The latest probe's stamp, and when it arrived.
    stamp: (u32, Instant),
}

impl Evidence {
    fn expiry(&self) -> Instant {
        self.heard_at + self.patience
    }

    fn merit(&self) -> impl Ord {
        (self.counts, Reverse(self.tries / TURN), self.lan)
    }
}

#[derive(Default)]
pub(super) struct Hearing {
    /// The first is the one that is echoed.
    evidence: Vec<Evidence>,
}

impl Hearing {
    pub fn probe(&mut self, now: Instant, source: SocketAddr, probe: &Probe, full_size: bool) {
        let known = self.evidence.iter().position(|evidence| evidence.token == probe.token);
        let index = known.unwrap_or_else(|| {
            if self.evidence.len() == MAX_EVIDENCE {
                let stalest = (1..MAX_EVIDENCE).min_by_key(|&index| self.evidence[index].heard_at);
                self.evidence.remove(stalest.expect("there are several"));
            }
            self.evidence.push(Evidence {
                token: probe.token,
                source,
                lan: probe.lan,
                counts: false,
                tries: 0,
                patience: Duration::ZERO,
                heard_at: now,
                stamp: (probe.stamp, now),
            });
            self.evidence.len() - 1
        });

        let evidence = &mut self.evidence[index];
        evidence.heard_at = now;
        evidence.counts |= full_size;
        evidence.tries = if evidence.counts { 0 } else { evidence.tries + u32::from(index == 0) };
        let overtaken = (probe.stamp.wrapping_sub(evidence.stamp.0) as i32) < 0;
        if !overtaken {
            evidence.source = source;
            evidence.stamp = (probe.stamp, now);
            evidence.patience = Duration::from_millis(probe.patience_ms.into());
        }
        self.choose();
    }

    /// A message has arrived directly. Senders use only the path that was echoed.
    pub fn message(&mut self, now: Instant) {
        if let Some(evidence) = self.evidence.first_mut().filter(|evidence| evidence.counts) {
            evidence.heard_at = now;
        }
    }

    pub fn expire(&mut self, now: Instant) {
        let Some(echoed) = self.evidence.first() else { return };
        // When the path in use falls silent, older evidence of other paths is worth no more.
        let died = (echoed.expiry() <= now).then_some(echoed.heard_at);
        self.evidence.retain(|evidence| evidence.expiry() > now && Some(evidence.heard_at) > died);
        self.choose();
    }

    /// The sort is stable, so the echoed token keeps its place among equals.
    fn choose(&mut self) {
        self.evidence.sort_by(|a, b| b.merit().cmp(&a.merit()));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.evidence.iter().map(Evidence::expiry).min()
    }

    pub fn echo(&self) -> Option<Echo> {
        self.evidence
            .first()
            .map(|evidence| Echo { token: evidence.token, counts: evidence.counts })
    }

    /// The sender's clock as it will be when an answer sent now arrives, less the round trip.
    pub fn echo_stamp(&self, now: Instant) -> u32 {
        self.evidence.first().map_or(0, |&Evidence { stamp: (stamp, arrived), .. }| {
            stamp.wrapping_add(now.duration_since(arrived).as_micros() as u32)
        })
    }

    /// Where the echoed path comes from.
    pub fn source(&self) -> Option<SocketAddr> {
        self.evidence.first().map(|evidence| evidence.source)
    }
}
