//! CUBIC, with a floor under its window while the path shows no queue.
//!
//! CUBIC alone takes every loss for congestion, and crawls on a radio link that loses a few packets
//! in a hundred however little is sent. Congestion also shows as delay, so the floor is as many
//! packets as keep only a few of them waiting in a queue. A short queue or a policer shows only as
//! loss, so a large floor must be earned by what the path delivers, and gives way to heavy loss.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quinn_proto::RttEstimator;
use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};

/// The floor that a path without a queue has whatever it loses, in packets: 1 Mbit/s at 150 ms.
const BASE_FLOOR: f64 = 16.0;

/// Beyond that, the floor is at most what the last round trip has delivered, times one of these.
const GAIN: f64 = 1.25;
const GAIN_IN_HEAVY_LOSS: f64 = 0.85;

/// The share of packets whose loss is taken for congestion, even without delay.
const HEAVY_LOSS: f64 = 0.03;

/// Loss is averaged over about this many packets, so that chance seldom makes 1% look heavy.
const LOSS_MEMORY: f64 = 256.0;

/// The packets that the floor may keep in a queue, which is also the least window of CUBIC.
const QUEUED: f64 = 2.0;

/// Delay up to this comes from schedulers and radios, not from a queue.
const NOISE: Duration = Duration::from_millis(5);

/// What a connection and its controller, which the library owns, tell each other.
#[derive(Default)]
pub struct Signals {
    /// While this is set, the window holds nothing back.
    pub probing: bool,
    /// Delay up to this is the path's own.
    pub least_rtt: Duration,
    /// When the newest packet that has been acknowledged was sent.
    pub newest_acknowledged: Option<Instant>,
}

pub struct Factory(pub Arc<Mutex<Signals>>);

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(Floored {
            cubic,
            floor: 0,
            delivery: Delivery::new(now),
            mtu,
            signals: self.0.clone(),
        })
    }
}

/// What the path has lately carried and lost.
#[derive(Clone, Copy)]
struct Delivery {
    /// A round ends when a packet that was sent in it is acknowledged.
    round_began: Instant,
    /// Packets of full size that have been acknowledged in this round.
    in_round: f64,
    loss: f64,
    /// In packets.
    earned_floor: f64,
}

impl Delivery {
    fn new(now: Instant) -> Delivery {
        Delivery { round_began: now, in_round: 0.0, loss: 0.0, earned_floor: 0.0 }
    }

    /// `headroom` is the round trip without a queue, divided by the present one.
    fn acknowledged(&mut self, now: Instant, sent: Instant, packets: f64, headroom: f64) {
        self.in_round += packets;
        self.loss -= self.loss * packets / LOSS_MEMORY;
        if sent > self.round_began {
            let gain = if self.loss < HEAVY_LOSS { GAIN } else { GAIN_IN_HEAVY_LOSS };
            self.earned_floor = self.in_round * gain.min(headroom) + QUEUED;
            (self.round_began, self.in_round) = (now, 0.0);
        }
    }

    fn lost(&mut self, packets: f64) {
        self.loss += (1.0 - self.loss) * (packets / LOSS_MEMORY).min(1.0);
    }
}

struct Floored {
    cubic: Box<dyn Controller>,
    /// In bytes.
    floor: u64,
    delivery: Delivery,
    mtu: u16,
    signals: Arc<Mutex<Signals>>,
}

impl Controller for Floored {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
        let (mut signals, mtu) = (self.signals.lock(), f64::from(self.mtu));
        let without_queue = rtt.min().max(signals.least_rtt) + NOISE;
        let headroom = without_queue.div_duration_f64(rtt.get());
        self.delivery.acknowledged(now, sent, bytes as f64 / mtu, headroom);
        // Of a window, the share that waits in a queue is the queue's share of the round trip.
        let base = (QUEUED / (1.0 - headroom).max(0.0)).min(BASE_FLOOR);
        self.floor = (base.max(self.delivery.earned_floor) * mtu) as u64;
        signals.newest_acknowledged = signals.newest_acknowledged.max(Some(sent));
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost: u64) {
        self.cubic.on_congestion_event(now, sent, persistent, lost);
        self.delivery.lost(lost as f64 / f64::from(self.mtu));
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        if self.signals.lock().probing { u64::MAX } else { self.cubic.window().max(self.floor) }
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Floored { cubic: self.cubic.clone_box(), signals: self.signals.clone(), ..*self })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
