//! Reliable messages from one member, cut out of its streams.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Buf;
use quinn_proto::{Connection, Dir, Event, ReadError, StreamEvent, StreamId};

use super::limits::{LENGTH_LEN, MAX_UNTAKEN, WINDOW, weight};
use crate::wire::MAX_RELIABLE_MESSAGE;
use crate::wire::drops::Dropped;

/// The most that an honest sender has under way: it starts one more while the window has any room.
const MAX_UNFINISHED: usize = WINDOW + weight(MAX_RELIABLE_MESSAGE);

/// What comes next on a stream.
#[derive(Clone, Copy, Default)]
enum Expected {
    #[default]
    Channel,
    Length {
        channel: u8,
    },
    Message {
        channel: u8,
        len: usize,
    },
}

#[derive(Default)]
pub struct Incoming {
    /// With as much as has come of what is expected.
    streams: BTreeMap<StreamId, (Expected, Vec<u8>)>,
    /// They take turns when the game is slow, so that a busy channel cannot starve another.
    readable: VecDeque<StreamId>,
    /// The weight of the messages that have begun and not ended.
    unfinished: usize,
    /// The weight of all that have been delivered, wrapping.
    pub receipt: u32,
    /// The byte streams on which something has happened. They are read elsewhere.
    pub ready_streams: BTreeSet<StreamId>,
}

impl Incoming {
    /// Whether something may be waiting for the game to make room.
    pub fn is_held_up(&self) -> bool {
        !self.readable.is_empty()
    }

    /// Delivers messages, each with its channel, while `untaken` allows. The rest stays with the
    /// library and gets no receipt, which is what pushes back on the sender.
    pub fn read(
        &mut self,
        connection: &mut Connection,
        untaken: &mut usize,
        mut deliver: impl FnMut(u8, Vec<u8>),
    ) -> Result<(), Dropped> {
        while let Some(event) = connection.poll() {
            match event {
                Event::Stream(
                    StreamEvent::Readable { id }
                    | StreamEvent::Writable { id }
                    | StreamEvent::Stopped { id, .. },
                ) if id.dir() == Dir::Bi => _ = self.ready_streams.insert(id),
                Event::Stream(StreamEvent::Readable { id }) if !self.readable.contains(&id) => {
                    self.readable.push_back(id)
                }
                Event::Stream(StreamEvent::Stopped { .. }) => return Err(Dropped::BrokenChannels),
                _ => {}
            }
        }
        self.readable.extend(std::iter::from_fn(|| connection.streams().accept(Dir::Uni)));
        while *untaken < MAX_UNTAKEN
            && let Some(id) = self.readable.pop_front()
        {
            let mut stream = connection.recv_stream(id);
            let mut chunks = stream.read(true).map_err(|_| Dropped::BrokenChannels)?;
            let (expected, bytes) = self.streams.entry(id).or_default();
            loop {
                if *untaken >= MAX_UNTAKEN {
                    self.readable.push_back(id);
                    break;
                }
                let len = match *expected {
                    Expected::Channel => 1,
                    Expected::Length { .. } => LENGTH_LEN,
                    Expected::Message { len, .. } => len,
                };
                if bytes.len() < len {
                    bytes.reserve_exact(len - bytes.len());
                    match chunks.next(len - bytes.len()) {
                        Ok(Some(chunk)) => bytes.extend_from_slice(&chunk.bytes),
                        Err(ReadError::Blocked) => break,
                        // A channel never ends.
                        Ok(None) | Err(ReadError::Reset(_)) => return Err(Dropped::BrokenChannels),
                    }
                    continue;
                }
                let bytes = std::mem::take(bytes);
                *expected = match *expected {
                    Expected::Channel => Expected::Length { channel: bytes[0] },
                    Expected::Length { channel } => {
                        let len = bytes.as_slice().get_uint(LENGTH_LEN) as usize;
                        self.unfinished += weight(len);
                        if len > MAX_RELIABLE_MESSAGE || self.unfinished > MAX_UNFINISHED {
                            return Err(Dropped::BrokenChannels);
                        }
                        Expected::Message { channel, len }
                    }
                    Expected::Message { channel, len } => {
                        self.unfinished -= weight(len);
                        self.receipt = self.receipt.wrapping_add(weight(len) as u32);
                        *untaken += weight(len);
                        deliver(channel, bytes);
                        Expected::Length { channel }
                    }
                };
            }
        }
        Ok(())
    }
}
