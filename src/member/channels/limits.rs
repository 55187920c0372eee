//! The sizes that both ends of a channel keep to.

/// A sender starts another message only while less than this weight is under way.
pub const WINDOW: usize = 2 << 20;

/// While the game has left this weight untaken, nothing more is delivered or given a receipt.
pub const MAX_UNTAKEN: usize = 4 << 20;

/// Bytes of the length before each message on a stream.
pub const LENGTH_LEN: usize = 3;

/// What a message counts for in every limit: its bytes, and about what it takes to keep them.
pub const fn weight(len: usize) -> usize {
    len + 64
}

/// How far a sender may be ahead of a byte stream's reader. At a round trip of 50 ms that allows
/// 160 Mbit/s.
pub const STREAM_WINDOW: u32 = 1 << 20;

/// The byte streams that a member can count on having open to another at once.
pub const MAX_STREAMS: usize = 64;

/// What QUIC is told. It returns the credit for closed streams only once an eighth of this has gathered.
pub const STREAM_CREDIT: u32 = 80;
