//! What all of a server's gateways share. Only they take its lock, so they can hold up no other thread.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use ipnet::IpNet;
use parking_lot::{Mutex, MutexGuard};

use super::pairs::FirstPairs;
use crate::server::handoff::{Endpoint, StreamId, WebRtcUpdate};
use crate::server::limits::Limits;
use crate::wire::drops::Dropped;
use crate::wire::rate::{Rate, RateLimiter};

/// Mapped addresses for one IP address in a period, and at once: enough for 32 browsers behind one NAT
/// that each look for a path to all the others.
const BINDINGS: u32 = 1000;
const BINDING_PERIOD: Duration = Duration::from_secs(10);

/// The links, bans and limits of the server, as its other threads have told them.
pub struct Shared {
    updates: Receiver<WebRtcUpdate>,
    tables: Mutex<Tables>,
    pub(super) pairs: FirstPairs,
    /// Of all gateways together.
    pub(super) connections: AtomicUsize,
}

impl Shared {
    /// Every gateway reads the updates at least once a second, which bounds their queue.
    pub fn new(limits: Limits) -> (Shared, Sender<WebRtcUpdate>) {
        let (sender, updates) = crossbeam_channel::unbounded();
        let shared = Shared {
            updates,
            tables: Tables { limits, ..Tables::default() }.into(),
            pairs: FirstPairs::new(),
            connections: AtomicUsize::new(0),
        };
        (shared, sender)
    }

    /// With all that has been told so far.
    pub(super) fn tables(&self) -> MutexGuard<'_, Tables> {
        let mut tables = self.tables.lock();
        self.updates.try_iter().for_each(|update| tables.apply(update));
        tables
    }
}

#[derive(Default)]
pub(super) struct Tables {
    pub limits: Limits,
    /// In order, and none overlaps another.
    bans: Vec<IpNet>,
    /// How many links each has, which is never 0.
    addresses: HashMap<IpAddr, (usize, RateLimiter)>,
    streams: HashMap<StreamId, (usize, ())>,
}

impl Tables {
    fn apply(&mut self, update: WebRtcUpdate) {
        match update {
            WebRtcUpdate::Linked(Endpoint { remote, stream, .. }) => {
                self.addresses.entry(remote.ip()).or_default().0 += 1;
                stream.inspect(|&stream| self.streams.entry(stream).or_default().0 += 1);
            }
            WebRtcUpdate::Unlinked(Endpoint { remote, stream, .. }) => {
                count_down(&mut self.addresses, remote.ip());
                stream.inspect(|&stream| count_down(&mut self.streams, stream));
            }
            WebRtcUpdate::Bans(networks) => {
                self.bans = IpNet::aggregate(&networks);
                self.bans.sort_unstable();
            }
            WebRtcUpdate::Limits(limits) => self.limits = *limits,
        }
    }

    pub fn is_banned(&self, ip: IpAddr) -> bool {
        let from_below = &self.bans[..self.bans.partition_point(|ban| ban.network() <= ip)];
        from_below.last().is_some_and(|ban| ban.contains(&ip))
    }

    pub fn has_link(&self, stream: StreamId) -> bool {
        self.streams.contains_key(&stream)
    }

    /// Charges for the answer to a plain binding request, which is longer than that.
    pub fn allow_binding(&mut self, uptime_nanos: u64, ip: IpAddr) -> Result<(), Dropped> {
        let (_, limiter) = self.addresses.get_mut(&ip).ok_or(Dropped::StunWithoutLink)?;
        let is_allowed = limiter.spend(uptime_nanos, Rate::per(BINDINGS, BINDING_PERIOD), 1);
        is_allowed.then_some(()).ok_or(Dropped::StunRate)
    }
}

fn count_down<K: Eq + Hash, V>(counts: &mut HashMap<K, (usize, V)>, key: K) {
    if let Entry::Occupied(mut entry) = counts.entry(key) {
        entry.get_mut().0 -= 1;
        if entry.get().0 == 0 {
            entry.remove();
        }
    }
}
