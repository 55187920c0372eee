//! The format of an SCTP packet (RFC 9260, section 3).

use bytes::{Buf, BufMut};
use crc::{CRC_32_ISCSI, Crc, Table};

pub(super) const COMMON_HEADER_LEN: usize = 12;
pub(super) const DATA_HEADER_LEN: usize = 16;

pub(super) const DATA: u8 = 0;
pub(super) const INIT: u8 = 1;
pub(super) const INIT_ACK: u8 = 2;
pub(super) const SACK: u8 = 3;
pub(super) const HEARTBEAT: u8 = 4;
pub(super) const HEARTBEAT_ACK: u8 = 5;
pub(super) const ABORT: u8 = 6;
pub(super) const SHUTDOWN: u8 = 7;
pub(super) const COOKIE_ECHO: u8 = 10;
pub(super) const COOKIE_ACK: u8 = 11;
pub(super) const RE_CONFIG: u8 = 130;
pub(super) const FORWARD_TSN: u8 = 192;

/// The flags of [`DATA`].
pub(super) const END: u8 = 1;
pub(super) const BEGINNING: u8 = 2;
pub(super) const UNORDERED: u8 = 4;
pub(super) const ACK_AT_ONCE: u8 = 8;

static CRC_32C: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

pub(super) struct Chunk<'a> {
    pub kind: u8,
    pub flags: u8,
    pub value: &'a [u8],
}

impl<'a> Chunk<'a> {
    pub fn take(input: &mut &'a [u8]) -> Option<Chunk<'a>> {
        let mut header = input.split_off(..4)?;
        let (kind, flags) = (header.get_u8(), header.get_u8());
        let len = usize::from(header.get_u16()).checked_sub(4)?;
        let value = input.get(..len)?;
        *input = input.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some(Chunk { kind, flags, value })
    }
}

/// A packet that is being written.
pub(super) struct Packet(Vec<u8>);

impl Packet {
    /// `address` is the two ports and the verification tag.
    pub fn new(address: &[u8; 8], capacity: usize) -> Packet {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.put_slice(address);
        bytes.put_u32(0);
        Packet(bytes)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The chunk's value is these words and then these bytes.
    pub fn put(&mut self, kind: u8, flags: u8, words: &[u32], bytes: &[u8]) {
        self.0.put_slice(&[kind, flags]);
        self.0.put_u16((4 + 4 * words.len() + bytes.len()) as u16);
        words.iter().for_each(|&word| self.0.put_u32(word));
        self.0.put_slice(bytes);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let sum = CRC_32C.checksum(&self.0);
        self.0[8..COMMON_HEADER_LEN].copy_from_slice(&sum.to_le_bytes());
        self.0
    }
}

/// Whether one transmission sequence number comes after another. They wrap around.
pub(super) fn is_after(tsn: u32, other: u32) -> bool {
    tsn.wrapping_sub(other).cast_signed() > 0
}
