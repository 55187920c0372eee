//! Records for one member that the client has not taken yet.
//!
//! The engine cannot be told to wait, and ignores a failed send. So what the client refuses for the moment
//! stays here.

use std::collections::{BTreeMap, VecDeque};

use pinhole::{Client, MemberId};

use super::record::Record;

/// Channels take turns in pieces of this size, so that a long packet on one holds up no other.
const PIECE: usize = 32 << 10;

#[derive(Default)]
pub struct SendQueue {
    /// None of them is empty.
    channels: BTreeMap<u8, VecDeque<u8>>,
    /// The channel whose turn it is.
    next: u8,
}

impl SendQueue {
    pub fn push(&mut self, channel: u8, record: Record) {
        let stream = self.channels.entry(channel).or_default();
        record.write(|bytes| stream.extend(bytes));
    }

    pub fn len(&self) -> usize {
        self.channels.values().map(VecDeque::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.channels.is_empty()
    }

    /// Gives the client as much as it takes, the lowest channel first.
    pub fn send(&mut self, client: &Client, to: MemberId) {
        self.drain(|channel, piece| client.send_reliable(&[to], channel, piece).is_ok());
    }

    fn drain(&mut self, mut takes: impl FnMut(u8, &[u8]) -> bool) {
        while !self.channels.is_empty() {
            let Some((&channel, stream)) = self.channels.range_mut(self.next..).next() else {
                self.next = 0;
                continue;
            };
            let front = stream.as_slices().0;
            let piece = &front[..front.len().min(PIECE)];
            if !takes(channel, piece) {
                return;
            }
            stream.drain(..piece.len());
            if stream.is_empty() {
                self.channels.remove(&channel);
            }
            self.next = channel.wrapping_add(1);
        }
        self.next = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_take_turns_even_if_only_one_piece_fits_at_a_time() {
        let mut queue = SendQueue::default();
        queue.push(0, Record::Packet(&[0; 3 * PIECE]));
        queue.push(255, Record::Packet(b"chat"));
        let mut taken = Vec::new();
        while !queue.is_empty() {
            let mut has_space = true;
            queue.drain(|channel, piece| {
                taken.extend(has_space.then_some((channel, piece.len())));
                std::mem::take(&mut has_space)
            });
        }
        assert_eq!(taken, [(0, PIECE), (255, 6), (0, PIECE), (0, PIECE), (0, 6)]);
    }
}
