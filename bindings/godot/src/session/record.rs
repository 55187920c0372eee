//! What peers say on a reliable channel, which is a stream of these records.

use bytes::{Buf, BufMut};
use pinhole::MemberId;

use super::{MAX_PACKET, PeerId};

/// Begins a hello. Its last byte changes if ever two releases of the addon cannot play together.
const MAGIC: &[u8] = b"godot\x01";

/// In place of a length of one byte, it says that one of four bytes follows.
const LONG: u8 = u8::MAX;

/// A packet, and the fields that may stand before it.
const MAX_BODY: usize = MAX_PACKET + 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Packet(&'a [u8]),
    /// A guest asks the host to be connected under this id.
    Hello(PeerId),
    /// The host agrees, and gives its latest epoch.
    Welcome(u32),
    Goodbye(Dismissal),
    /// The host's engine has admitted this other guest.
    Introduce(PeerId, MemberId),
    /// The host has finished this epoch on channel 0.
    Epoch(u32),
    /// Another guest had seen some of this epoch when it sent what follows.
    After(u32),
    /// An unreliable packet that is too long for an unreliable message, with its sequence number if it is ordered.
    Oversize(Option<u32>, &'a [u8]),
    /// From a later release, and skipped.
    Unknown,
}

/// Why the host does not keep a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dismissal {
    Disconnected = 0,
    Refusing = 1,
    Full = 2,
    /// It has sent what the host cannot read.
    Incompatible = 3,
    Behind = 4,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Malformed {
        Malformed
    }
}

impl<'a> Record<'a> {
    pub fn write(self, mut out: impl FnMut(&[u8])) {
        let mut fields = Vec::new();
        let (kind, packet): (u8, &[u8]) = match self {
            Record::Packet(packet) => (0, packet),
            Record::Hello(peer) => {
                fields.put_slice(MAGIC);
                fields.put_i32(peer);
                (1, &[])
            }
            Record::Welcome(epoch) => (2, &epoch.to_be_bytes()),
            Record::Goodbye(why) => (3, &[why as u8]),
            Record::Introduce(peer, member) => {
                fields.put_i32(peer);
                (4, &member.0.to_be_bytes())
            }
            Record::Epoch(epoch) => (5, &epoch.to_be_bytes()),
            Record::After(epoch) => (6, &epoch.to_be_bytes()),
            Record::Oversize(None, packet) => (7, packet),
            Record::Oversize(Some(sequence), packet) => {
                fields.put_u32(sequence);
                (8, packet)
            }
            Record::Unknown => (u8::MAX, &[]),
        };
        let len = fields.len() + packet.len();
        out(&[kind, len.min(LONG.into()) as u8]);
        if len >= LONG.into() {
            out(&(len as u32).to_be_bytes());
        }
        out(&fields);
        out(packet);
    }

    /// The first record and what follows it, or `None` until all of it is there. Fields that a later release
    /// has appended are skipped.
    pub fn read(mut stream: &'a [u8]) -> Result<Option<(Record<'a>, &'a [u8])>, Malformed> {
        let Ok([kind, short]) = stream.try_get_u16().map(u16::to_be_bytes) else { return Ok(None) };
        let len = if short == LONG { stream.try_get_u32() } else { Ok(short.into()) };
        let Ok(len) = len.map(|len| len as usize) else { return Ok(None) };
        if len > MAX_BODY {
            return Err(Malformed);
        }
        let Some((mut body, rest)) = stream.split_at_checked(len) else { return Ok(None) };
        let record = match kind {
            0 => Record::Packet(body),
            1 => Record::Hello(body.strip_prefix(MAGIC).ok_or(Malformed)?.try_get_i32()?),
            2 => Record::Welcome(body.try_get_u32()?),
            3 => Record::Goodbye(Dismissal::from_code(body.try_get_u8()?)),
            4 => Record::Introduce(body.try_get_i32()?, MemberId(body.try_get_u64()?)),
            5 => Record::Epoch(body.try_get_u32()?),
            6 => Record::After(body.try_get_u32()?),
            7 => Record::Oversize(None, body),
            8 => Record::Oversize(Some(body.try_get_u32()?), body),
            _ => Record::Unknown,
        };
        Ok(Some((record, rest)))
    }
}

impl Dismissal {
    fn from_code(code: u8) -> Dismissal {
        let named = [Self::Refusing, Self::Full, Self::Incompatible, Self::Behind];
        named.into_iter().find(|&why| why as u8 == code).unwrap_or(Self::Disconnected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(record: Record) -> Vec<u8> {
        let mut bytes = Vec::new();
        record.write(|part| bytes.extend(part));
        bytes
    }

    /// Shipped games speak these.
    #[test]
    fn each_record_has_its_bytes_and_is_read_only_when_whole() {
        let long = [7; 255];
        let vectors: [(Record, &[u8]); 11] = [
            (Record::Packet(b"hi"), b"\x00\x02hi"),
            (Record::Packet(&long), &[&[0, 255, 0, 0, 0, 255][..], &long].concat()),
            (Record::Hello(258), b"\x01\x0agodot\x01\0\0\x01\x02"),
            (Record::Welcome(3), &[2, 4, 0, 0, 0, 3]),
            (Record::Goodbye(Dismissal::Full), &[3, 1, 2]),
            (Record::Introduce(2, MemberId(9)), &[4, 12, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 9]),
            (Record::Epoch(3), &[5, 4, 0, 0, 0, 3]),
            (Record::After(3), &[6, 4, 0, 0, 0, 3]),
            (Record::Oversize(None, b"x"), b"\x07\x01x"),
            (Record::Oversize(Some(1), b"x"), b"\x08\x05\0\0\0\x01x"),
            (Record::Unknown, &[255, 0]),
        ];
        for (record, expected) in vectors {
            assert_eq!(bytes(record), expected);
            assert_eq!(
                Record::read(&[expected, b"more"].concat()),
                Ok(Some((record, &b"more"[..])))
            );
            assert!((0..expected.len()).all(|len| Record::read(&expected[..len]) == Ok(None)));
        }
    }

    #[test]
    fn a_length_past_the_limit_is_refused_before_its_bytes_come() {
        assert_eq!(Record::read(&[0, 255, 1, 0, 0, 17]), Err(Malformed));
        assert_eq!(Record::read(b"\x01\x0agodot\x02\0\0\x01\x02"), Err(Malformed));
        assert_eq!(Record::read(&[4, 4, 0, 0, 0, 2]), Err(Malformed));
    }
}
