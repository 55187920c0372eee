//! Byte streams in both directions, each a QUIC stream with flow control of its own. Tunnels carry TCP on
//! them.

use std::time::Instant;

use quinn_proto::{Connection, Dir, ReadError, VarInt, WriteError};

use super::limits::STREAM_WINDOW;
use super::pair::{Pair, PairInfo};
use super::{Channels, enqueue};
use crate::wire::{MemberId, Segment};

/// Nothing tells one reason for a reset from another.
const NO_CODE: VarInt = VarInt::from_u32(0);

/// Names a byte stream. One that has ended with its connection is never taken for a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId {
    /// Who is at its other end.
    pub member: MemberId,
    /// The pair and the epoch, as in a segment.
    connection: (u32, u16),
    quic: quinn_proto::StreamId,
}

/// Something that has happened on a byte stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamEvent {
    /// The other member has opened it.
    Opened(StreamId),
    /// A read or a write may get further than before.
    Ready(StreamId),
}

/// Nothing more will pass in this direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamEnded;

/// An open byte stream. Its place is free again once it has been finished or reset, and stopped or read to
/// its end.
pub struct Stream<'a> {
    connection: &'a mut Connection,
    id: quinn_proto::StreamId,
}

impl Stream<'_> {
    /// Appends what has arrived, up to `most` bytes. That lets the sender go on. There may be bytes
    /// before the error too.
    pub fn read(&mut self, mut most: usize, into: &mut Vec<u8>) -> Result<(), StreamEnded> {
        let mut stream = self.connection.recv_stream(self.id);
        let mut chunks = stream.read(true).map_err(|_| StreamEnded)?;
        while most > 0 {
            match chunks.next(most) {
                Ok(Some(chunk)) => {
                    into.extend_from_slice(&chunk.bytes);
                    most -= chunk.bytes.len();
                }
                Err(ReadError::Blocked) => break,
                Ok(None) | Err(ReadError::Reset(_)) => return Err(StreamEnded),
            }
        }
        Ok(())
    }

    /// Takes as many bytes as the reader has room for, which may be none.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize, StreamEnded> {
        match self.connection.send_stream(self.id).write(bytes) {
            Err(WriteError::Blocked) => Ok(0),
            written => written.map_err(|_| StreamEnded),
        }
    }

    /// Says how many streams to this member are in use. That bounds what is kept for one who grants more than
    /// a window, and acknowledges nothing.
    pub fn share_connection_among(&mut self, streams: usize) {
        self.connection.set_send_window((streams as u64 + 1) * u64::from(STREAM_WINDOW));
    }

    /// Whether the other member has said that it reads no more.
    pub fn is_stopped(&mut self) -> bool {
        matches!(self.connection.send_stream(self.id).stopped(), Ok(Some(_)))
    }

    /// Ends the sending direction after all that has been written.
    pub fn finish(&mut self) {
        // A stream that has been stopped can only be reset.
        if self.connection.send_stream(self.id).finish().is_err() {
            self.reset();
        }
    }

    /// Ends the sending direction at once.
    pub fn reset(&mut self) {
        // It fails only for a direction that has ended already, as does `stop`.
        let _ = self.connection.send_stream(self.id).reset(NO_CODE);
    }

    /// Ends the receiving direction, and tells the sender.
    pub fn stop(&mut self) {
        let _ = self.connection.recv_stream(self.id).stop(NO_CODE);
    }
}

impl Pair {
    fn stream_id(&self, quic: quinn_proto::StreamId) -> StreamId {
        let PairInfo { own, theirs, .. } = &self.pair_info;
        StreamId {
            member: theirs.id,
            connection: (Segment::pair_of(own, theirs), self.epoch),
            quic,
        }
    }
}

impl Channels {
    /// `None` while the other member has no room for one more.
    pub fn open_stream(&mut self, now: Instant, pair_info: PairInfo) -> Option<StreamId> {
        let pair = self.open(now, pair_info, 0);
        let quic = pair.quic.connection().streams().open(Dir::Bi)?;
        Some(pair.stream_id(quic))
    }

    /// `None` once its connection has ended. The pair gets a turn to send whatever comes of this.
    pub fn stream(&mut self, id: StreamId) -> Option<Stream<'_>> {
        let pair = self.pairs.get_mut(&id.member).filter(|pair| pair.stream_id(id.quic) == id)?;
        enqueue(&mut self.send_queue, pair);
        Some(Stream { connection: pair.quic.connection(), id: id.quic })
    }

    pub fn take_stream_events(&mut self) -> Vec<StreamEvent> {
        let mut events = Vec::new();
        for pair in self.pairs.values_mut() {
            while let Some(quic) = pair.quic.connection().streams().accept(Dir::Bi) {
                events.push(StreamEvent::Opened(pair.stream_id(quic)));
            }
            while let Some(quic) = pair.incoming.ready_streams.pop_first() {
                events.push(StreamEvent::Ready(pair.stream_id(quic)));
            }
        }
        events
    }
}
