//! What a session keeps for each other member of the room.

use std::collections::BTreeMap;
use std::time::Instant;

use super::PeerId;
use super::send_queue::SendQueue;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// It has not been admitted or introduced so far.
    #[default]
    Stranger,
    Connected(PeerId),
    /// What it sends is dropped. If it is still in the room at this time, a host removes it.
    Dismissed(Option<Instant>),
}

#[derive(Default)]
pub struct Remote {
    pub standing: Standing,
    /// `None` while the host has introduced it, but the server has not.
    pub name: Option<String>,
    /// When it is dismissed if it is still a stranger.
    pub awaited_until: Option<Instant>,
    pub queue: SendQueue,
    /// For each channel, the last `Record::After` that it has been sent.
    pub told_epochs: BTreeMap<u8, u32>,
    /// For each channel, its bytes that are no whole record yet, or that wait for something from the host.
    pub unread: BTreeMap<u8, Vec<u8>>,
    /// Its unreliable messages from before it was connected.
    pub early: Vec<Vec<u8>>,
    /// For each channel, the sequence number of its latest ordered packet.
    sequences: BTreeMap<u8, u32>,
}

impl Remote {
    pub fn peer(&self) -> Option<PeerId> {
        match self.standing {
            Standing::Connected(peer) => Some(peer),
            _ => None,
        }
    }

    pub fn ignore(&mut self, remove_at: Option<Instant>) {
        self.standing = Standing::Dismissed(remove_at);
        self.unread.clear();
        self.early.clear();
    }

    /// Notes an ordered packet, and says whether no later one has come before it.
    pub fn is_in_order(&mut self, channel: u8, sequence: u32) -> bool {
        let latest = self.sequences.entry(channel).or_insert(sequence);
        let is_in_order = !is_later(*latest, sequence);
        if is_in_order {
            *latest = sequence;
        }
        is_in_order
    }
}

/// Compares two counters that wrap around.
pub fn is_later(counter: u32, than: u32) -> bool {
    counter.wrapping_sub(than).cast_signed() > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_channel_drops_what_has_been_overtaken_also_where_the_numbers_wrap() {
        let mut remote = Remote::default();
        let arrivals = [(0, u32::MAX), (0, 1), (0, 1), (0, 0), (1, 0), (0, u32::MAX), (0, 2)];
        let kept = arrivals.map(|(channel, sequence)| remote.is_in_order(channel, sequence));
        assert_eq!(kept, [true, true, true, false, true, false, true]);
    }
}
