//! The byte streams of a tunnel. Nothing that is done to one is sent before `flush_streams`.

use std::time::Instant;

use super::Member;
pub use super::channels::{MAX_STREAMS, Stream, StreamEnded, StreamEvent, StreamId};
use crate::wire::MemberId;

impl Member {
    /// Lets others open streams. It must come before anything is sent or received.
    pub(crate) fn enable_streams(&mut self) {
        self.messages.channels.has_streams = true;
    }

    /// From now on segments are answered only by `flush_streams` and `advance`.
    pub(crate) fn batch_segments(&mut self) {
        self.messages.channels.is_batching = true;
    }

    /// The other member must have enabled streams. `None` if it is gone, or has no room for one more.
    pub(crate) fn open_stream(&mut self, now: Instant, to: MemberId) -> Option<StreamId> {
        self.messages.channels.open_stream(now, self.roster.pair_info(to)?)
    }

    /// `None` once its member has left, or the channels with that member have been reset.
    pub(crate) fn stream(&mut self, id: StreamId) -> Option<Stream<'_>> {
        self.messages.channels.stream(id)
    }

    pub(crate) fn take_stream_events(&mut self) -> Vec<StreamEvent> {
        self.messages.channels.take_stream_events()
    }

    pub(crate) fn flush_streams(&mut self, now: Instant) {
        self.send_segments(now);
    }
}
