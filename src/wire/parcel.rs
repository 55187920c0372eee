//! What one member says to others. It is the same on every path, and the relay never looks inside.

use bytes::{Buf, BufMut};

use super::Malformed;

/// The low bits of a parcel's leading number say what it holds. Only plain messages are defined.
const CLASS_BITS: u32 = 2;
const CLASS_MESSAGE: u64 = 0;

/// Eight bytes of seven bits: enough for a million messages a second for five centuries.
const MAX_VARINT_LEN: u32 = 8;

/// One unreliable message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parcel<'a> {
    /// Counts the sender's parcels from 0, whatever their recipients and paths.
    pub number: u64,
    /// The game's bytes.
    pub message: &'a [u8],
}

impl<'a> Parcel<'a> {
    /// The parcel as it travels.
    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(MAX_VARINT_LEN as usize + self.message.len());
        let mut lead = self.number << CLASS_BITS | CLASS_MESSAGE;
        while lead >= 0x80 {
            out.put_u8(lead as u8 | 0x80);
            lead >>= 7;
        }
        out.put_u8(lead as u8);
        out.put_slice(self.message);
        out
    }

    /// Reads a parcel; `None` if it is of a class that this version does not know.
    pub fn decode(mut bytes: &'a [u8]) -> Result<Option<Parcel<'a>>, Malformed> {
        let mut lead = 0;
        for position in 0..MAX_VARINT_LEN {
            let byte = bytes.try_get_u8()?;
            lead |= u64::from(byte & 0x7f) << (7 * position);
            if byte < 0x80 {
                let parcel = Parcel { number: lead >> CLASS_BITS, message: bytes };
                return Ok((lead % (1 << CLASS_BITS) == CLASS_MESSAGE).then_some(parcel));
            }
        }
        Err(Malformed("message number"))
    }
}
