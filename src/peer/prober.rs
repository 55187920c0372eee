//! Step 2, at the sending end of a direct path: where to probe, when, and which address to use.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::RelayReason;
use super::keepalive::{Keepalive, Pace};
use crate::crypto::Random;
use crate::wire::{Echo, Token};

/// A search starts with 10 rounds a second for 2 s: enough for both sides to open their NATs.
const BURST_ROUNDS: u8 = 20;
const BURST_INTERVAL: Duration = Duration::from_millis(100);

/// Rounds after a new echo, for a full-size probe to cross despite loss.
const PROVING_ROUNDS: u8 = 10;

/// After a burst the wait between rounds doubles up to this many keepalive intervals: 8 s in a
/// small room, which is within the 10 s after which the hastiest NATs forget.
const MAX_BACKOFF: u32 = 8;

/// The same while the other member is heard: these probes hold the NAT open for it.
const MAX_BACKOFF_WHILE_HEARD: u32 = 2;

/// Small probes ask to be remembered across the longest wait, so that their echo stays put.
const SEARCH_PATIENCE: Duration = Duration::from_secs(20);

/// Addresses learnt from incoming probes that are kept beside the candidates.
const MAX_LEARNT: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub address: SocketAddr,
    pub token: Token,
    /// A probe came from here; it is not among the member's candidates.
    learnt: bool,
}

/// One probe to send.
pub(super) struct Shot {
    pub target: Target,
    pub full_size: bool,
    pub patience: Duration,
}

pub(super) struct Prober {
    targets: Vec<Target>,
    /// The token that the other member last echoed, by any way.
    found: Option<Token>,
    /// The path that the server's route has confirmed.
    in_use: Option<(Target, Keepalive)>,
    next_round: Instant,
    burst_left: u8,
    backoff: Duration,
    searched: bool,
    lost: bool,
}

impl Prober {
    pub fn new(now: Instant) -> Prober {
        Prober {
            targets: Vec::new(),
            found: None,
            in_use: None,
            next_round: now,
            burst_left: BURST_ROUNDS,
            backoff: BURST_INTERVAL,
            searched: false,
            lost: false,
        }
    }

    /// Replaces the candidates. Addresses that stay keep their tokens.
    pub fn set_candidates(&mut self, now: Instant, candidates: &[SocketAddr], random: &mut Random) {
        let in_use = self.address();
        self.targets.retain(|target| {
            target.learnt || candidates.contains(&target.address) || in_use == Some(target.address)
        });
        for &address in candidates {
            self.add(now, address, false, random);
        }
    }

    /// A probe has come from this address, so an answer may get back through the same mapping.
    pub fn learn(&mut self, now: Instant, source: SocketAddr, random: &mut Random) {
        self.add(now, source, true, random);
        let in_use = self.address();
        let spare = |target: &Target| target.learnt && in_use != Some(target.address);
        if self.targets.iter().filter(|target| spare(target)).count() > MAX_LEARNT {
            let oldest = self.targets.iter().position(spare).expect("there are several");
            self.targets.remove(oldest);
        }
    }

    fn add(&mut self, now: Instant, address: SocketAddr, learnt: bool, random: &mut Random) {
        if self.targets.iter().all(|target| target.address != address) {
            self.targets.push(Target { address, token: Token::from_random(random.u32()), learnt });
            self.burst(now, BURST_ROUNDS);
        }
    }

    pub fn burst(&mut self, now: Instant, rounds: u8) {
        self.burst_left = self.burst_left.max(rounds);
        self.backoff = BURST_INTERVAL;
        self.next_round = now;
    }

    /// The other member says that a small probe with this token arrived. Says whether the token is
    /// one of ours.
    pub fn found(&mut self, now: Instant, token: Token) -> bool {
        let ours = self.target(token).is_some();
        if ours && self.found.replace(token) != Some(token) {
            self.burst(now, PROVING_ROUNDS);
        }
        ours
    }

    /// Step 6: the server says what the other member hears. Only this moves messages onto a direct
    /// path, and only to an address whose token came back.
    pub fn route(&mut self, now: Instant, echo: Option<Echo>) {
        if !echo.is_some_and(|echo| self.found(now, echo.token)) {
            self.found = None;
        }
        match echo.filter(|echo| echo.counts).and_then(|echo| self.target(echo.token)) {
            Some(target) if self.address() == Some(target.address) => {}
            Some(target) => self.in_use = Some((target, Keepalive::new(now))),
            None => {
                if self.in_use.take().is_some() {
                    self.lost = true;
                    self.burst(now, BURST_ROUNDS);
                }
            }
        }
    }

    fn target(&self, token: Token) -> Option<Target> {
        self.targets.iter().copied().find(|target| target.token == token)
    }

    /// Where messages go directly, if they do.
    pub fn address(&self) -> Option<SocketAddr> {
        self.in_use.as_ref().map(|(target, _)| target.address)
    }

    /// Notes that a message is leaving directly.
    pub fn message(&mut self, now: Instant, pace: Pace) {
        if let Some((_, keepalive)) = &mut self.in_use {
            keepalive.message(now, pace);
        }
    }

    pub fn deadline(&self) -> Instant {
        self.in_use.as_ref().map_or(self.next_round, |(_, keepalive)| keepalive.deadline())
    }

    /// The probes that are due at the [`deadline`](Self::deadline). `heard_from` is the source of
    /// the path in the other direction, if there is one.
    pub fn shots(&mut self, now: Instant, pace: Pace, heard_from: Option<SocketAddr>) -> Vec<Shot> {
        let small = |&target: &Target| Shot { target, full_size: false, patience: SEARCH_PATIENCE };
        if let Some((target, keepalive)) = &mut self.in_use {
            let patience = keepalive.probe(now, pace);
            // A path that comes from another address needs its own hole in our NAT held open.
            let elsewhere = heard_from.filter(|&source| source != target.address);
            let holes = self.targets.iter().filter(|other| Some(other.address) == elsewhere);
            let keepalive = Shot { target: *target, full_size: false, patience };
            return std::iter::once(keepalive).chain(holes.map(small)).collect();
        }

        self.burst_left = self.burst_left.saturating_sub(1);
        if self.burst_left == 0 {
            let most = if heard_from.is_some() { MAX_BACKOFF_WHILE_HEARD } else { MAX_BACKOFF };
            self.backoff = (2 * self.backoff).min(most * pace.keepalive());
            self.searched = true;
        }
        self.next_round = now + self.backoff;
        // Full-size probes go only where the other member has shown that it listens.
        let found = self.found.and_then(|token| self.target(token));
        let proof = found.map(|target| Shot { target, full_size: true, patience: pace.patience() });
        self.targets.iter().map(small).chain(proof).collect()
    }

    /// Why there is no path in use.
    pub fn reason(&self) -> RelayReason {
        match self.found {
            Some(_) if self.burst_left == 0 => RelayReason::FullSizeBlocked,
            _ if self.lost => RelayReason::Lost,
            _ if self.searched => RelayReason::Unreachable,
            _ => RelayReason::Probing,
        }
    }
}
