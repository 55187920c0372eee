//! Counting UDP datagrams on the wire.

use std::ops::RangeBounds;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::lab::Network;
use crate::taps::{Action, Scope, Tap, udp_payload};
use crate::{Host, Lab};

/// A running count of UDP datagrams, from the moment when it was made.
pub struct Counter {
    network: Arc<Network>,
    name: String,
}

impl Counter {
    /// The count so far.
    pub fn packets(&self) -> u64 {
        let query = format!("list counter bridge wire {}", self.name);
        let listing = self.network.switches.namespace.nft(&query);
        let count = listing.split_whitespace().skip_while(|word| *word != "packets").nth(1);
        count
            .and_then(|count| count.parse().ok())
            .unwrap_or_else(|| panic!("natlab: no packet count in {listing:?}"))
    }
}

impl Lab {
    /// Counts the datagrams from `from` to `to` whose payload has one of these sizes in bytes
    /// (`..` for any), and that no fault drops. See [Directions](crate#directions) for where.
    pub fn count(&self, from: &Host, to: &Host, payload: impl RangeBounds<u16>) -> Counter {
        self.add_counter(Scope::Direction { from: from.id, to: to.id }, udp_payload(payload))
    }

    /// Like [`count`](Self::count), for all that `from` sends, whether it arrives anywhere or not.
    pub fn count_sent(&self, from: &Host, payload: impl RangeBounds<u16>) -> Counter {
        self.add_counter(Scope::SentBy(from.id), udp_payload(payload))
    }

    fn add_counter(&self, scope: Scope, condition: String) -> Counter {
        let name = format!("count{}", self.counters_made.fetch_add(1, Ordering::Relaxed));
        let tap = Tap { scope, condition, action: Action::Count(name.clone()) };
        self.network.switches.change_taps(|taps| taps.add(tap));
        Counter { network: Arc::clone(&self.network), name }
    }
}
