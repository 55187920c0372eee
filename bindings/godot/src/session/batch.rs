//! Unreliable packets, gathered into as few messages as possible.
//!
//! The engine sends a broadcast once for each peer. The copies are recognised here and become one message
//! with several recipients, which is one upload to the relay.
//!
//! A message is a 32-bit sequence number and then packets. Each packet has 16 bits that hold `ORDERED`,
//! `HAS_CHANNEL` and its length, and then a byte for its channel unless that is 0.

use std::collections::HashMap;
use std::ops::Range;

use bytes::{Buf, BufMut};
use pinhole::{MAX_MESSAGE, MAX_UNSPLIT_MESSAGE, MemberId};

use super::record::Malformed;
use super::scene::{SYNC_HEADER_LEN, sync_header};

const ORDERED: u16 = 1 << 15;
const HAS_CHANNEL: u16 = 1 << 14;

/// The longest packet that fits a message, after the sequence number, the length and the channel.
pub const MAX_BATCHED: usize = MAX_MESSAGE - 7;

/// A batch is sent early once it holds this much, which bounds its memory and its searches.
const FULL_BYTES: usize = 1 << 20;
const FULL_PACKETS: usize = 1 << 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub channel: u8,
    pub is_ordered: bool,
}

/// Bits that stand for places in `Batch::members`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Recipients([u128; 2]);

impl Recipients {
    const CAPACITY: usize = 256;

    fn contains(self, place: usize) -> bool {
        self.0[place / 128] >> (place % 128) & 1 == 1
    }

    fn insert(&mut self, place: usize) {
        self.0[place / 128] |= 1 << (place % 128);
    }

    fn overlaps(self, other: Recipients) -> bool {
        self.0[0] & other.0[0] != 0 || self.0[1] & other.0[1] != 0
    }
}

struct Item {
    /// `None` for one synchronizer's entry in a packet of synchronized state.
    stream: Option<Stream>,
    bytes: Range<usize>,
    to: Recipients,
}

#[derive(Default)]
pub struct Batch {
    members: Vec<MemberId>,
    items: Vec<Item>,
    bytes: Vec<u8>,
    /// Each synchronizer's latest item.
    entries: HashMap<u32, usize>,
    sequence: u32,
    /// The engine counts for each peer on its own, which would make every copy differ. This replaces its count.
    sync_counter: u16,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
            || self.items.len() >= FULL_PACKETS
            || self.members.len() == Recipients::CAPACITY
    }

    /// A number above that of every message sent so far, and below that of all to come.
    pub fn next_sequence(&mut self) -> u32 {
        self.sequence = self.sequence.wrapping_add(1);
        self.sequence
    }

    /// The batch must not be full, nor the packet longer than `MAX_BATCHED`.
    pub fn push(&mut self, to: MemberId, stream: Stream, packet: &[u8]) {
        self.add(to, Some(stream), packet, self.items.len().checked_sub(1));
    }

    /// The engine lists the entries in another order for each peer, and leaves out those that a peer may
    /// not see. So their copies are recognised one by one.
    pub fn push_sync_entries(&mut self, to: MemberId, entries: &[(u32, &[u8])]) {
        for &(id, entry) in entries {
            let index = self.add(to, None, entry, self.entries.get(&id).copied());
            self.entries.insert(id, index);
        }
    }

    /// Adds a recipient to the item `like` if this is a copy of that, or else a new item. Gives the item's index.
    fn add(
        &mut self,
        to: MemberId,
        stream: Option<Stream>,
        bytes: &[u8],
        like: Option<usize>,
    ) -> usize {
        let place = self.members.iter().position(|&member| member == to).unwrap_or_else(|| {
            self.members.push(to);
            self.members.len() - 1
        });
        let is_copy = |item: &Item| {
            item.stream == stream
                && !item.to.contains(place)
                && self.bytes[item.bytes.clone()] == *bytes
        };
        let index = like.filter(|&index| is_copy(&self.items[index])).unwrap_or_else(|| {
            let start = self.bytes.len();
            self.bytes.extend(bytes);
            let (bytes, to) = (start..self.bytes.len(), Recipients::default());
            self.items.push(Item { stream, bytes, to });
            self.items.len() - 1
        });
        self.items[index].to.insert(place);
        index
    }

    /// Empties the batch into messages, each with its recipients.
    pub fn drain(&mut self, mut send: impl FnMut(&[MemberId], &[u8])) {
        self.sync_counter = self.sync_counter.wrapping_add((!self.entries.is_empty()).into());
        let mut messages: Vec<Message> = Vec::new();
        for item in &self.items {
            let bytes = &self.bytes[item.bytes.clone()];
            let is_ordered = item.stream.is_some_and(|stream| stream.is_ordered);
            // An ordered packet must not get a lower sequence number than one before it.
            let latest = messages.iter().rposition(|message| {
                message.to == item.to
                    || is_ordered && message.has_ordered && message.to.overlaps(item.to)
            });
            let index = latest
                .filter(|&index| {
                    messages[index].to == item.to && messages[index].has_space_for(bytes)
                })
                .unwrap_or_else(|| {
                    messages.push(Message::new(item.to));
                    messages.len() - 1
                });
            match item.stream {
                Some(stream) => messages[index].put_packet(stream, bytes),
                None => messages[index].put_sync_entry(self.sync_counter, bytes),
            }
        }
        for Message { to, mut bytes, .. } in messages {
            bytes[..4].copy_from_slice(&self.next_sequence().to_be_bytes());
            let places = self.members.iter().enumerate().filter(|&(place, _)| to.contains(place));
            send(&Vec::from_iter(places.map(|(_, &member)| member)), &bytes);
        }
        self.members.clear();
        self.items.clear();
        self.bytes.clear();
        self.entries.clear();
    }
}

struct Message {
    to: Recipients,
    bytes: Vec<u8>,
    has_ordered: bool,
    /// Where the last packet begins, if that is one of synchronized state.
    open_sync: Option<usize>,
}

impl Message {
    fn new(to: Recipients) -> Message {
        let mut bytes = Vec::with_capacity(MAX_UNSPLIT_MESSAGE);
        bytes.put_u32(0);
        Message { to, bytes, has_ordered: false, open_sync: None }
    }

    /// Whether it would still be one datagram, whatever headers these bytes need.
    fn has_space_for(&self, bytes: &[u8]) -> bool {
        self.bytes.len() + 2 + SYNC_HEADER_LEN + bytes.len() <= MAX_UNSPLIT_MESSAGE
    }

    fn put_packet(&mut self, Stream { channel, is_ordered }: Stream, packet: &[u8]) {
        let flags =
            if is_ordered { ORDERED } else { 0 } | if channel != 0 { HAS_CHANNEL } else { 0 };
        self.bytes.put_u16(flags | packet.len() as u16);
        self.bytes.extend((channel != 0).then_some(channel));
        self.bytes.extend(packet);
        self.has_ordered |= is_ordered;
        self.open_sync = None;
    }

    fn put_sync_entry(&mut self, counter: u16, entry: &[u8]) {
        let start = *self.open_sync.get_or_insert_with(|| {
            let start = self.bytes.len();
            self.bytes.put_u16(0);
            self.bytes.extend(sync_header(counter));
            start
        });
        self.bytes.extend(entry);
        let len = (self.bytes.len() - start - 2) as u16;
        self.bytes[start..start + 2].copy_from_slice(&len.to_be_bytes());
    }
}

/// Calls `each` with the message's sequence number for each of its packets, as far as it is well formed.
pub fn read(mut message: &[u8], mut each: impl FnMut(u32, Stream, &[u8])) -> Result<(), Malformed> {
    let sequence = message.try_get_u32()?;
    while !message.is_empty() {
        let head = message.try_get_u16()?;
        let channel = if head & HAS_CHANNEL != 0 { message.try_get_u8()? } else { 0 };
        let len = head & !(ORDERED | HAS_CHANNEL);
        let packet = message.split_off(..usize::from(len)).ok_or(Malformed)?;
        each(sequence, Stream { channel, is_ordered: head & ORDERED != 0 }, packet);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Stream = Stream { channel: 0, is_ordered: false };
    const A: MemberId = MemberId(1);
    const B: MemberId = MemberId(2);

    fn drained(batch: &mut Batch) -> Vec<(Vec<MemberId>, Vec<u8>)> {
        let mut messages = Vec::new();
        batch.drain(|to, bytes| messages.push((to.to_vec(), bytes.to_vec())));
        messages
    }

    /// Shipped games speak these bytes.
    #[test]
    fn copies_become_one_message_and_a_repeat_stays_two_packets() {
        let mut batch = Batch::default();
        [A, B, A, B].into_iter().for_each(|to| batch.push(to, PLAIN, b"x"));
        [B, A]
            .into_iter()
            .for_each(|to| batch.push(to, Stream { channel: 9, is_ordered: true }, b"y"));
        assert_eq!(
            drained(&mut batch),
            [(vec![A, B], b"\0\0\0\x01\0\x01x\0\x01x\xc0\x01\x09y".into())]
        );
        assert_eq!(drained(&mut batch), []);
    }

    #[test]
    fn synchronized_state_is_shared_in_any_order_and_goes_only_to_those_it_was_for() {
        let mut batch = Batch::default();
        batch.push_sync_entries(A, &[(1, b"one"), (2, b"hidden"), (3, b"three")]);
        batch.push_sync_entries(B, &[(3, b"three"), (1, b"one")]);
        let shared = (vec![A, B], b"\0\0\0\x01\0\x0b\x06\x01\0onethree".into());
        let hidden = (vec![A], b"\0\0\0\x02\0\x09\x06\x01\0hidden".into());
        assert_eq!(drained(&mut batch), [shared, hidden]);
    }

    #[test]
    fn any_packets_reach_exactly_their_recipients_and_the_ordered_ones_in_order() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut batch, mut sent) = (Batch::default(), vec![Vec::new(); 4]);
            for _ in 0..60 {
                let stream = Stream { channel: random.u8(..2), is_ordered: random.bool() };
                let len = random.choice([0, 1, 1, 30, 30, 500, 1095, MAX_BATCHED]).unwrap();
                let (packet, recipients) = (vec![random.u8(..2); len], random.usize(1..16));
                for to in (0..4).filter(|to| recipients >> to & 1 == 1) {
                    batch.push(MemberId(to as u64), stream, &packet);
                    sent[to].push((stream.is_ordered, stream.channel, packet.clone()));
                }
            }
            let mut got = vec![Vec::new(); 4];
            for (recipients, message) in drained(&mut batch) {
                let mut packets = Vec::new();
                read(&message, |_, it, bytes| {
                    packets.push((it.is_ordered, it.channel, bytes.to_vec()))
                })
                .unwrap();
                let limit = if packets.len() == 1 { MAX_MESSAGE } else { MAX_UNSPLIT_MESSAGE };
                assert!(message.len() <= limit, "seed {seed}");
                recipients.iter().for_each(|to| got[to.0 as usize].extend(packets.clone()));
            }
            for packets in sent.iter_mut().chain(&mut got) {
                packets.sort_by_key(|packet| (!packet.0).then(|| packet.clone()));
            }
            assert!(sent == got, "seed {seed}");
        }
    }
}
