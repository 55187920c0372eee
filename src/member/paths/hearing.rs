//! Step 3, at the receiving end of a direct path: whether another member gets through, and by which
//! of its target addresses it should.

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::evidence::{Assessment, Evidence};
use super::keepalive::ProbePace;
use crate::wire::sort::sort_short_by_key;
use crate::wire::{Echo, Probe, ProbeToken};

/// Tokens remembered per sender. Past it the stalest one that is not in use makes way.
const MAX_EVIDENCE: usize = 4;

/// A path that fails twice within this time is put on probation, so that it cannot flap.
const RELAPSE: Duration = Duration::from_secs(120);

/// Time enough for a sender to learn of a switch of paths and to probe the new one.
const SWITCH_PATIENCE: Duration = Duration::from_secs(1);

pub struct Hearing {
    /// The first is the one that is echoed.
    evidence: Vec<Evidence>,
    /// No path counts again until it has passed a trial.
    pub probation: bool,
    failed_at: Option<Instant>,
    origin: Instant,
    /// The room's pace, which the sender shares.
    pub pace: ProbePace,
}

impl Hearing {
    pub fn new(now: Instant) -> Hearing {
        Hearing {
            evidence: Vec::new(),
            probation: false,
            failed_at: None,
            origin: now,
            pace: ProbePace::new(0),
        }
    }

    pub fn probe(&mut self, now: Instant, source: SocketAddr, probe: &Probe, full_size: bool) {
        let before = self.in_use();
        let known = self.evidence.iter().position(|evidence| evidence.token == probe.token);
        let index = known.unwrap_or_else(|| {
            if self.evidence.len() == MAX_EVIDENCE {
                let stalest = (1..MAX_EVIDENCE).min_by_key(|&index| self.evidence[index].heard_at);
                self.evidence.remove(stalest.expect("there are several"));
            }
            self.evidence.push(Evidence::new(now, source, probe));
            self.evidence.len() - 1
        });
        let delay_in_use = self.evidence[0].delay(self.origin);

        let evidence = &mut self.evidence[index];
        evidence.probe(now, source, probe, full_size);
        if index > 0 && before.is_some() {
            evidence.compare_delay(self.origin, delay_in_use);
        }
        match evidence.assess(index == 0, self.probation) {
            Assessment::Nothing => {}
            Assessment::Passed => self.probation = false,
            assessment => {
                evidence.demote();
                if index == 0 {
                    self.failed(now, assessment == Assessment::Lossy);
                }
            }
        }
        self.choose(before);
    }

    /// A message has arrived directly. Senders use only the path that was echoed.
    pub fn message(&mut self, now: Instant) {
        if let Some(evidence) = self.evidence.first_mut().filter(|evidence| evidence.counts) {
            evidence.message(now);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        if self.deadline().is_none_or(|deadline| deadline > now) {
            return;
        }
        let (before, echoed) = (self.in_use(), &self.evidence[0]);
        // When the path in use falls silent, older evidence of other paths is worth no more.
        let died = (echoed.expiry() <= now).then_some(echoed.heard_at);
        if died.is_some() && echoed.counts {
            self.failed(now, echoed.looks_lossy());
        }
        self.evidence.retain(|evidence| evidence.expiry() > now && Some(evidence.heard_at) > died);
        self.choose(before);
    }

    /// The sender has fallen silent. Says whether it was heard until now.
    pub fn give_up(&mut self, now: Instant) -> bool {
        if self.in_use().is_some() {
            self.failed(now, false);
        }
        !std::mem::take(&mut self.evidence).is_empty()
    }

    fn failed(&mut self, now: Instant, lossy: bool) {
        let relapsed = self.failed_at.replace(now).is_some_and(|earlier| now < earlier + RELAPSE);
        self.probation |= lossy || relapsed;
    }

    /// The token and patience of the path that the sender should be using.
    fn in_use(&self) -> Option<(ProbeToken, Duration)> {
        self.evidence
            .first()
            .filter(|first| first.counts)
            .map(|first| (first.token, first.patience))
    }

    /// The sort is stable, so the echoed token keeps its place among equals.
    fn choose(&mut self, before: Option<(ProbeToken, Duration)>) {
        sort_short_by_key(&mut self.evidence, |evidence| Reverse(evidence.rank()));
        let Some(first) = self.evidence.first_mut().filter(|first| first.counts) else { return };
        // Its last probe may have been a survey's or a search's, which asks for long patience. Now
        // that messages will take it, it must be found dead as quickly as any path in use.
        first.patience = first.patience.min(self.pace.patience() + self.pace.keepalive());
        if let Some((_, patience)) = before.filter(|&(token, _)| token != first.token) {
            first.patience = first.patience.min(patience.max(SWITCH_PATIENCE));
            self.evidence.iter_mut().for_each(Evidence::start_afresh);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.evidence.iter().map(Evidence::expiry).min()
    }

    pub fn doubt_at(&self, jitter: Duration) -> Option<Instant> {
        self.evidence.first()?.doubt_at(jitter)
    }

    pub fn echo(&self) -> Option<Echo> {
        self.evidence
            .first()
            .map(|evidence| Echo { token: evidence.token, counts: evidence.counts })
    }

    /// The sender's clock as it will be when an answer sent now arrives, less the round trip.
    pub fn echo_stamp(&self, now: Instant) -> u32 {
        self.evidence.first().map_or(0, |&Evidence { latest: (probe, arrived), .. }| {
            probe.stamp.wrapping_add(now.duration_since(arrived).as_micros() as u32)
        })
    }

    /// The percentage of recent datagrams lost on the echoed path.
    pub fn loss(&self) -> Option<u8> {
        self.evidence.first().map(Evidence::loss)
    }

    /// Where the echoed path comes from.
    pub fn source(&self) -> Option<SocketAddr> {
        self.evidence.first().map(|evidence| evidence.source)
    }
}
