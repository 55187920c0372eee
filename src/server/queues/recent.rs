//! The latest joins, refusals and leaves, which the control thread keeps for the operator to look at.

use std::collections::VecDeque;
use std::time::SystemTime;

use crate::server::rendezvous::RoomEvent;

/// Of each kind, so that a busy server's joins do not push out its few refusals. One more drops the
/// oldest.
const KEPT: usize = 100;

#[derive(Clone)]
pub struct Entry {
    /// Counts the entries of all kinds, from 1.
    pub number: u64,
    pub time: SystemTime,
    pub event: RoomEvent,
}

#[derive(Clone, Default)]
pub struct RecentEvents {
    joins: VecDeque<Entry>,
    refusals: VecDeque<Entry>,
    leaves: VecDeque<Entry>,
    count: u64,
}

impl RecentEvents {
    pub fn record(&mut self, time: SystemTime, event: RoomEvent) {
        let entries = match event {
            RoomEvent::Joined { .. } | RoomEvent::Replaced { .. } => &mut self.joins,
            RoomEvent::Refused { .. } => &mut self.refusals,
            RoomEvent::Left { .. } => &mut self.leaves,
            RoomEvent::Moving { .. } => return,
        };
        if entries.len() == KEPT {
            entries.pop_front();
        }
        self.count += 1;
        entries.push_back(Entry { number: self.count, time, event });
    }

    pub fn newest_first(self) -> Vec<Entry> {
        let mut all =
            Vec::from_iter([self.joins, self.refusals, self.leaves].into_iter().flatten());
        all.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.number));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{CloseCode, Name, Observed};

    #[test]
    fn many_joins_push_out_the_oldest_joins_and_no_refusal() {
        let (mut recent, time) = (RecentEvents::default(), SystemTime::UNIX_EPOCH);
        let (address, name) = (Observed::WebSocket([192, 0, 2, 1].into()), Name::new("a").unwrap());
        let (code, text) = (CloseCode::BANNED, String::new());
        recent.record(time, RoomEvent::Refused { room: None, member: None, address, code, text });
        for _ in 0..1000 {
            let (room, member) = (name.clone(), name.clone());
            recent.record(time, RoomEvent::Joined { room, member, address });
        }
        let numbers = recent.newest_first().into_iter().map(|entry| entry.number);
        assert!(numbers.eq((902..=1001).rev().chain([1])));
    }
}
