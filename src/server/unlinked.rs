//! How long each WebSocket or WebRTC connection has carried no link. No I/O.
//!
//! Only the shards know where links are, and their word is taken once in each [`SWEEP`]. What a connection
//! sends plays no part. Time is counted in sweeps, so a server that was stalled closes nothing for it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::server::handoff::{Origin, StreamId};

pub(super) const SWEEP: Duration = Duration::from_secs(1);

/// Sweeps that a connection may spend without a link; the next closes it. That is longer than a
/// client tries to join by default, and as long as it keeps a connection that it does not use.
const MAX_UNLINKED_SWEEPS: u8 = 10;

/// A sweep without a link adds this to a connection's score, and one with a link takes 1 off. So a
/// link that moves from one connection to the next cannot keep even two of them open.
const PENALTY: u8 = 2;

#[derive(Default)]
pub(super) struct Unlinked {
    open: HashMap<StreamId, Entry>,
    /// Those that had no link at the last two sweeps, which is time enough for most handshakes. Each
    /// has its rank among those of its address, from 1, and the highest is last. Some may have closed.
    displaceable: Vec<(usize, StreamId)>,
}

struct Entry {
    origin: Option<Origin>,
    score: u8,
    was_unlinked: bool,
}

impl Unlinked {
    pub fn insert(&mut self, id: StreamId, origin: Option<Origin>) {
        self.open.insert(id, Entry { origin, score: 0, was_unlinked: false });
    }

    pub fn remove(&mut self, id: StreamId) {
        self.open.remove(&id);
    }

    /// Takes the connections that have a link now. Forgets those whose time is up, and gives them.
    pub fn sweep(&mut self, linked: &HashSet<StreamId>) -> Vec<StreamId> {
        let (mut expired, mut ranks) = (Vec::new(), HashMap::<_, usize>::new());
        self.displaceable.clear();
        self.open.retain(|&id, entry| {
            let is_unlinked = !linked.contains(&id);
            let was_unlinked = std::mem::replace(&mut entry.was_unlinked, is_unlinked);
            entry.score =
                if is_unlinked { entry.score + PENALTY } else { entry.score.saturating_sub(1) };
            if entry.score > MAX_UNLINKED_SWEEPS * PENALTY {
                expired.push(id);
                return false;
            }
            if is_unlinked && was_unlinked {
                let rank = ranks.entry(entry.origin).or_default();
                *rank += 1;
                self.displaceable.push((*rank, id));
            }
            true
        });
        self.displaceable.sort_unstable();
        expired
    }

    /// A connection that may make way, from the address that has most of those.
    pub fn take_displaceable(&mut self) -> Option<StreamId> {
        let mut candidates = std::iter::from_fn(|| self.displaceable.pop());
        candidates.find_map(|(_, id)| self.open.contains_key(&id).then_some(id))
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;
    use crate::server::handoff::Endpoint;

    fn id(number: u32) -> StreamId {
        StreamId::new(number).unwrap()
    }

    /// Connections numbered from 1, each from the address with this last byte.
    fn opened(hosts: &[u8]) -> Unlinked {
        let mut unlinked = Unlinked::default();
        for (number, &host) in (1..).zip(hosts) {
            let from = Endpoint::from(SocketAddr::from(([192, 0, 2, host], 1)));
            unlinked.insert(id(number), from.origin());
        }
        unlinked
    }

    /// The first of a hundred sweeps, counted from 1, that closes any connection.
    fn first_closure(hosts: &[u8], link_at: impl Fn(u32) -> Option<u32>) -> Option<u32> {
        let mut unlinked = opened(hosts);
        (1..=100).find(|&n| !unlinked.sweep(&link_at(n).map(id).into_iter().collect()).is_empty())
    }

    #[test]
    fn a_connection_has_ten_sweeps_to_get_a_link_and_ten_after_it_has_ended() {
        assert_eq!(first_closure(&[1], |_| None), Some(11));
        assert_eq!(first_closure(&[1], |sweep| (sweep > 10).then_some(1)), None);
        assert_eq!(first_closure(&[1], |sweep| (11..=50).contains(&sweep).then_some(1)), Some(61));
    }

    #[test]
    fn one_link_cannot_keep_two_connections_open() {
        for stay in 1..20 {
            assert!(first_closure(&[1, 1], |sweep| Some(1 + sweep / stay % 2)).is_some(), "{stay}");
        }
    }

    #[test]
    fn the_address_with_most_makes_way_first_and_a_new_or_linked_connection_never() {
        let (mut unlinked, linked) = (opened(&[1, 1, 1, 2, 3]), HashSet::from([id(5)]));
        unlinked.sweep(&linked);
        assert_eq!(unlinked.take_displaceable(), None);
        unlinked.sweep(&linked);
        let order: Vec<_> = std::iter::from_fn(|| unlinked.take_displaceable()).collect();
        assert!(order.len() == 4 && !order.contains(&id(5)) && !order[..2].contains(&id(4)));

        unlinked.sweep(&linked);
        (1..=4).for_each(|number| unlinked.remove(id(number)));
        assert_eq!(unlinked.take_displaceable(), None);
    }
}
