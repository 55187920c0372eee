//! The outside of a datagram: everything that travels unencrypted.

use std::net::SocketAddr;

use bytes::{Buf, BufMut};

use super::address::{put_address, take_address};
use super::codec::take_array;
use super::{CloseCode, Malformed};

/// The longest UDP payload that a member or a server sends.
///
/// It is IPv6's minimum MTU of 1,280 less the IPv6 and UDP headers, so that nothing is fragmented.
pub const MAX_DATAGRAM: usize = 1232;

/// Bytes of the AES-GCM tag that ends every sealed datagram.
pub const TAG_LEN: usize = 16;

/// Bytes of frames that fit in one sealed datagram.
pub const MAX_FRAMES: usize = MAX_DATAGRAM - HEADER_LEN - TAG_LEN;

/// The protocol version, in the high four bits of every datagram's first byte.
pub const VERSION: u8 = 1;

/// Where the kernel's steering program finds the shard of a link datagram.
pub const SHARD_OFFSET: usize = 1;

/// Bytes before the ciphertext of a sealed datagram.
pub const HEADER_LEN: usize = 9;

/// A hello is padded to this, which is more than any answer to an unproven address, so answers cannot amplify.
pub const MIN_HELLO: usize = 128;

/// Bytes in an address cookie.
pub const COOKIE_LEN: usize = 16;

/// The server's stateless proof that a client can receive at its address.
pub type Cookie = [u8; COOKIE_LEN];

/// A client's random name for one handshake. Answers echo it, which off-path senders cannot.
pub type Attempt = u64;

/// What a datagram is: the low four bits of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// Client to server: the first Noise message, and the nonce that solves a puzzle, or 0.
    Hello = 1,
    /// Server to client: repeat the hello with this cookie.
    Retry = 2,
    /// Server to client: the second Noise message.
    Reply = 3,
    /// Client to server: the third Noise message, which holds the join request.
    Finish = 4,
    /// Sealed frames between a member and the server.
    Link = 5,
    /// Sealed frames between two members.
    Direct = 6,
    /// Server to client: this link is not known here. Not authentic, and so only a hint.
    Reset = 7,
    /// Server to client: no handshake will be started now, except for a puzzle of this difficulty
    /// if that is not 0. Not authentic, and so only a hint.
    Busy = 8,
    /// Client to server: a sealed link datagram with a part of a join request too long for its finish.
    Supplement = 9,
    /// Server to client: the hello's version is not spoken here.
    Versions = 15,
}

impl Kind {
    /// The first byte of a datagram of this kind.
    pub const fn first_byte(self) -> u8 {
        VERSION << 4 | self as u8
    }

    /// The kind that a first byte names, if it is of this version and known.
    pub fn from_first_byte(byte: u8) -> Option<Kind> {
        use Kind::*;
        [Link, Direct, Hello, Retry, Reply, Finish, Reset, Busy, Supplement, Versions]
            .into_iter()
            .find(|kind| kind.first_byte() == byte)
    }
}

/// Names a link: the shard, counted from 1, in the high byte, and 24 random bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub u32);

impl LinkId {
    /// The id under which a join is refused: no link was made.
    pub const NONE: LinkId = LinkId(0);

    /// An id on the shard with this index, counted from 0.
    pub fn new(shard: usize, random: u32) -> LinkId {
        LinkId((shard as u32 + 1) << 24 | random >> 8)
    }

    /// The id in a link datagram's header, which nothing has proven.
    pub fn named_by(datagram: &[u8]) -> Option<LinkId> {
        Header::decode(datagram)
            .ok()
            .filter(|header| header.kind == Kind::Link)
            .map(|header| LinkId(header.id))
    }

    /// The datagram that says that this link is unknown. It is shorter than any that earns it.
    pub fn reset(self) -> [u8; 5] {
        let [a, b, c, d] = self.0.to_be_bytes();
        [Kind::Reset.first_byte(), a, b, c, d]
    }

    /// The index of the link's shard, counted from 0. Out of range for [`LinkId::NONE`].
    pub fn shard(self) -> usize {
        ((self.0 >> 24) as usize).wrapping_sub(1)
    }
}

/// The index, counted from 0, of the shard that a datagram for the server names. All else is for
/// the control thread. The kernel's steering program makes the same choice.
pub fn shard_of(datagram: &[u8], shards: usize) -> Option<usize> {
    let named = datagram.get(SHARD_OFFSET).filter(|_| datagram[0] == Kind::Link.first_byte())?;
    usize::from(*named).checked_sub(1).filter(|&shard| shard < shards)
}

/// The header of a sealed datagram, which the tag also covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// [`Kind::Link`] or [`Kind::Direct`].
    pub kind: Kind,
    /// The link id or the path id.
    pub id: u32,
    /// The low 32 bits of the sender's counter.
    pub counter: u32,
}

impl Header {
    /// The header as it travels.
    #[inline]
    pub fn encode(self) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        bytes[0] = self.kind.first_byte();
        bytes[1..5].copy_from_slice(&self.id.to_be_bytes());
        bytes[5..].copy_from_slice(&self.counter.to_be_bytes());
        bytes
    }

    /// Reads the header of a sealed datagram.
    #[inline]
    pub fn decode(mut datagram: &[u8]) -> Result<Header, Malformed> {
        let kind = Kind::from_first_byte(datagram.try_get_u8()?)
            .filter(|kind| matches!(kind, Kind::Link | Kind::Direct))
            .ok_or(Malformed("kind"))?;
        Ok(Header { kind, id: datagram.try_get_u32()?, counter: datagram.try_get_u32()? })
    }
}

/// The body of a datagram that belongs to a handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant is described by its `Kind`")]
pub enum Handshake<'a> {
    Hello { cookie: Cookie, ephemeral: [u8; 32], nonce: u64 },
    Retry { cookie: Cookie, observed: SocketAddr },
    Reply { noise: &'a [u8] },
    Finish { noise: &'a [u8] },
    Supplement { sealed: &'a [u8] },
    Busy { code: CloseCode, difficulty: u8 },
    Versions { lowest: u8, highest: u8 },
}

impl<'a> Handshake<'a> {
    /// The whole datagram.
    pub fn encode(self, attempt: Attempt) -> Vec<u8> {
        let start = |kind: Kind| {
            let mut out = vec![kind.first_byte(), 0];
            out.put_u64(attempt);
            out
        };
        match self {
            Handshake::Hello { cookie, ephemeral, nonce } => {
                let mut out = [&start(Kind::Hello)[..], &cookie, &ephemeral].concat();
                out.put_u64(nonce);
                out.resize(MIN_HELLO, 0);
                out
            }
            Handshake::Retry { cookie, observed } => {
                let mut out = [&start(Kind::Retry)[..], &cookie].concat();
                put_address(&mut out, observed);
                out
            }
            Handshake::Reply { noise } => [&start(Kind::Reply), noise].concat(),
            Handshake::Finish { noise } => [&start(Kind::Finish), noise].concat(),
            Handshake::Supplement { sealed } => [&start(Kind::Supplement), sealed].concat(),
            Handshake::Busy { code, difficulty } => {
                let mut out = [&start(Kind::Busy)[..], &[code.0]].concat();
                out.extend((difficulty != 0).then_some(difficulty));
                out
            }
            Handshake::Versions { lowest, highest } => {
                [&start(Kind::Versions)[..], &[lowest, highest]].concat()
            }
        }
    }

    /// Reads a whole datagram.
    pub fn decode(datagram: &'a [u8]) -> Result<(Attempt, Handshake<'a>), Malformed> {
        let mut input = datagram;
        let first = input.try_get_u8()?;
        let _shard = input.try_get_u8()?;
        let attempt = input.try_get_u64()?;
        // A refusal is understood whichever version wrote it.
        let is_refusal = first & 0x0f == Kind::Versions as u8;
        let kind = if is_refusal { Some(Kind::Versions) } else { Kind::from_first_byte(first) };
        let body = match kind {
            Some(Kind::Hello) if datagram.len() >= MIN_HELLO => Handshake::Hello {
                cookie: take_array(&mut input)?,
                ephemeral: take_array(&mut input)?,
                nonce: input.try_get_u64()?,
            },
            Some(Kind::Hello) => return Err(Malformed("hello padding")),
            Some(Kind::Retry) => Handshake::Retry {
                cookie: take_array(&mut input)?,
                observed: take_address(&mut input)?,
            },
            Some(Kind::Reply) => Handshake::Reply { noise: input },
            Some(Kind::Finish) => Handshake::Finish { noise: input },
            Some(Kind::Supplement) => Handshake::Supplement { sealed: input },
            Some(Kind::Busy) => Handshake::Busy {
                code: CloseCode(input.try_get_u8()?),
                difficulty: input.try_get_u8().unwrap_or(0),
            },
            Some(Kind::Versions) => {
                Handshake::Versions { lowest: input.try_get_u8()?, highest: input.try_get_u8()? }
            }
            _ => return Err(Malformed("kind")),
        };
        Ok((attempt, body))
    }
}

/// The attempt of a hello in some other version. Every version keeps these ten bytes and the
/// minimum length, so that any server can refuse any client.
pub fn hello_of_another_version(datagram: &[u8]) -> Option<Attempt> {
    let [first, 0, rest @ ..] = datagram else { return None };
    let is_hello = first & 0x0f == Kind::Hello as u8 && datagram.len() >= MIN_HELLO;
    (is_hello && first >> 4 != VERSION).then(|| (&mut &*rest).get_u64())
}
