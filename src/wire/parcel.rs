//! What one member says to others. It is the same on every path, and the relay never looks inside.

use bytes::{Buf, BufMut};

use super::{MAX_UNSPLIT_MESSAGE, MAX_WIRE_MESSAGE, Malformed, MemberId, PublicKey};

/// The low bits of a parcel's leading number are its class.
const CLASS_BITS: u32 = 2;

/// Eight bytes of seven bits: enough for a million messages a second for five centuries.
const MAX_VARINT_LEN: u32 = 8;

/// What a parcel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An unreliable message.
    Message = 0,
    /// A [`Fragment`].
    Fragment = 1,
    /// A [`Segment`].
    Segment = 2,
    /// A [`Signal`](super::Signal).
    Signal = 3,
}

impl Class {
    /// By their numbers. None is left, so anything further must be a type of signal.
    const ALL: [Class; 1 << CLASS_BITS] =
        [Class::Message, Class::Fragment, Class::Segment, Class::Signal];
}

/// One piece of a member's traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parcel<'a> {
    /// Counts the sender's parcels from 0, whatever their recipients and paths. Segments are
    /// counted apart from the rest.
    pub number: u64,
    /// What the body is.
    pub class: Class,
    /// Sealed, if the room has a secret.
    pub body: &'a [u8],
}

impl<'a> Parcel<'a> {
    /// The number and the class in one, which no two parcels of a sender share.
    pub fn lead(self) -> u64 {
        self.number << CLASS_BITS | self.class as u64
    }

    /// The parcel as it travels.
    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(MAX_VARINT_LEN as usize + self.body.len());
        let mut lead = self.lead();
        while lead >= 0x80 {
            out.put_u8(lead as u8 | 0x80);
            lead >>= 7;
        }
        out.put_u8(lead as u8);
        out.put_slice(self.body);
        out
    }

    /// Reads a parcel.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Parcel<'a>, Malformed> {
        let mut lead = 0;
        for position in 0..MAX_VARINT_LEN {
            let byte = bytes.try_get_u8()?;
            lead |= u64::from(byte & 0x7f) << (7 * position);
            if byte < 0x80 {
                let class = Class::ALL[lead as usize % Class::ALL.len()];
                let number = lead >> CLASS_BITS;
                return Ok(Parcel { number, class, body: bytes });
            }
        }
        Err(Malformed("message number"))
    }
}

/// Part of an unreliable message. The parcels of one message have consecutive numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment<'a> {
    /// Which of `0..=last` it is.
    pub index: u8,
    /// The index of the message's last fragment.
    pub last: u8,
    /// [`MAX_UNSPLIT_MESSAGE`] of them, or in the last fragment up to that many.
    pub bytes: &'a [u8],
}

impl<'a> Fragment<'a> {
    /// The fragments of a message that is too long for one parcel.
    pub fn split(message: &'a [u8]) -> impl Iterator<Item = Fragment<'a>> {
        let last = (message.len().div_ceil(MAX_UNSPLIT_MESSAGE) - 1) as u8;
        let pieces = (0..).zip(message.chunks(MAX_UNSPLIT_MESSAGE));
        pieces.map(move |(index, bytes)| Fragment { index, last, bytes })
    }

    /// The fragment as a parcel's body.
    pub fn encode(self) -> Vec<u8> {
        [&[self.index << 4 | self.last], self.bytes].concat()
    }

    /// Reads a fragment that can be part of a message within the limit.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Fragment<'a>, Malformed> {
        let place = bytes.try_get_u8()?;
        let (index, last) = (place >> 4, place & 0x0f);
        let shortest = if index == last { 1 } else { MAX_UNSPLIT_MESSAGE };
        let last_len = if index == last { bytes.len() } else { 1 };
        let fits = index <= last
            && (shortest..=MAX_UNSPLIT_MESSAGE).contains(&bytes.len())
            && usize::from(last) * MAX_UNSPLIT_MESSAGE + last_len <= MAX_WIRE_MESSAGE;
        fits.then_some(Fragment { index, last, bytes }).ok_or(Malformed("fragment"))
    }
}

/// One run of one member: a game that is started again keeps its id, and has a new path key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party {
    /// Its id.
    pub id: MemberId,
    /// The public half of its path key.
    pub path_key: PublicKey,
}

impl Party {
    /// As keys are derived from it.
    pub fn to_bytes(self) -> Vec<u8> {
        [&self.id.0.to_be_bytes()[..], &self.path_key].concat()
    }
}

/// A packet of the reliable channels between two members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    /// Tells these two parties' packets from those of an earlier run of either.
    pub pair: u32,
    /// Rises whenever the two start afresh, wrapping.
    pub epoch: u16,
    /// The weight of all messages that the sender has received in this epoch, wrapping.
    pub receipt: u32,
    /// A QUIC packet: a number of four bytes, then its frames.
    pub packet: &'a [u8],
}

impl<'a> Segment<'a> {
    /// The `pair` of these two, in either order.
    pub fn pair_of(one: &Party, other: &Party) -> u32 {
        one.path_key.as_slice().get_u32() ^ other.path_key.as_slice().get_u32()
    }

    /// The segment as a parcel's body.
    pub fn encode(self) -> Vec<u8> {
        let (pair, receipt) = (self.pair.to_be_bytes(), self.receipt.to_be_bytes());
        [&pair[..], &self.epoch.to_be_bytes(), &receipt, self.packet].concat()
    }

    /// Reads a segment.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Segment<'a>, Malformed> {
        Ok(Segment {
            pair: bytes.try_get_u32()?,
            epoch: bytes.try_get_u16()?,
            receipt: bytes.try_get_u32()?,
            packet: bytes,
        })
    }
}
