//! The two direct paths between this member and one other, under their keys.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::candidates::{is_lan, is_unicast};
use super::hearing::Hearing;
use super::keepalive::Pace;
use super::output::Output;
use super::prober::Prober;
use super::rtt::{Clock, smooth};
use crate::crypto::{Opener, PathKeys, Random, Sealer};
use crate::wire::{Frame, Kind, MAX_FRAMES, Probe, TLV_HEADER_LEN, millis};

pub(super) struct Direct {
    pub incoming_id: u32,
    pub opener: Opener,
    pub hearing: Hearing,
    pub prober: Prober,
    outgoing_id: u32,
    sealer: Sealer,
    rtt: Option<Duration>,
}

impl Direct {
    pub fn new(now: Instant, keys: PathKeys, first_counter: u64) -> Direct {
        Direct {
            incoming_id: keys.incoming.id,
            opener: Opener::new(keys.incoming.key),
            hearing: Hearing::default(),
            prober: Prober::new(now),
            outgoing_id: keys.outgoing.id,
            sealer: Sealer::new(keys.outgoing.key, first_counter),
            rtt: None,
        }
    }

    /// Forgets the paths and keeps the keys, with their counter and window.
    pub fn start_over(&mut self, now: Instant) {
        (self.hearing, self.prober, self.rtt) = (Hearing::default(), Prober::new(now), None);
    }

    /// The counter of the next datagram.
    pub fn counter(&self) -> u64 {
        self.sealer.counter()
    }

    /// Sends the parcel if there is a path in use, and says whether there was.
    pub fn send(&mut self, now: Instant, pace: Pace, parcel: &[u8], out: &mut Output) -> bool {
        let Some(address) = self.prober.address() else { return false };
        self.prober.message(now, pace);
        self.transmit(address, &[Frame::Direct { parcel }], out);
        true
    }

    fn transmit(&mut self, to: SocketAddr, frames: &[Frame<'_>], out: &mut Output) {
        out.send(to, self.sealer.datagram(Kind::Direct, self.outgoing_id, frames));
    }

    pub fn handle_probe(
        &mut self,
        (now, clock): (Instant, Clock),
        source: SocketAddr,
        probe: &Probe,
        full_size: bool,
        random: &mut Random,
    ) {
        let was_unheard = self.hearing.echo().is_none();
        self.hearing.probe(now, source, probe, full_size);
        if is_unicast(source) {
            self.prober.learn(now, source, random);
        }
        if was_unheard {
            // Its NAT has just opened towards us, and our answer carries the echo.
            self.prober.burst(now, 1);
        }
        if let Some(echo) = probe.echo
            && self.prober.found(now, echo.token)
            && let Some(sample) = clock.since(now, probe.echo_stamp)
        {
            self.rtt = Some(self.rtt.map_or(sample, |rtt| smooth(rtt, sample)));
        }
    }

    /// Sends the probes that the prober has due.
    pub fn probe(
        &mut self,
        (now, clock): (Instant, Clock),
        pace: Pace,
        budget: &mut Budget,
        out: &mut Output,
    ) {
        for shot in self.prober.shots(now, pace, self.hearing.source()) {
            let probe = Frame::Probe(Probe {
                token: shot.target.token,
                lan: is_lan(shot.target.address.ip()),
                patience_ms: millis(shot.patience),
                stamp: clock.stamp(now),
                echo: self.hearing.echo(),
                echo_stamp: self.hearing.echo_stamp(now),
            });
            let padding = Frame::Padding(MAX_FRAMES - 2 * TLV_HEADER_LEN - Probe::LEN);
            let frames = [probe, padding];
            self.transmit(shot.target.address, &frames[..1 + usize::from(shot.full_size)], out);
            budget.spend_one(now);
        }
    }

    pub fn deadline(&self) -> Instant {
        let probing = self.prober.deadline();
        self.hearing.deadline().map_or(probing, |expiry| expiry.min(probing))
    }

    /// The measured round-trip time, while probes travel both ways.
    pub fn rtt(&self) -> Option<Duration> {
        self.rtt.filter(|_| self.prober.address().is_some() && self.hearing.echo().is_some())
    }
}
