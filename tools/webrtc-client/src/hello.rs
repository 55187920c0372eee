//! DTLS hellos that belong to no session, for those who will not finish the handshake.

use std::ops::Range;

/// What follows the cookie: AES-128-GCM with ECDSA, no compression, and the extended master secret.
pub const OFFER: &[u8] = &[0, 2, 0xc0, 0x2b, 1, 0, 0, 4, 0, 23, 0, 0];

/// The number of bytes before a handshake message's body.
const HEADERS_LEN: usize = 13 + 12;

/// A ClientHello whose random number repeats `attempt`. With a cookie it is the second one.
pub struct Hello<'a> {
    pub attempt: u64,
    pub cookie: &'a [u8],
    pub offer: &'a [u8],
}

impl Hello<'_> {
    pub fn new(attempt: u64, cookie: &[u8]) -> Hello<'_> {
        Hello { attempt, cookie, offer: OFFER }
    }

    pub fn whole(&self) -> Vec<u8> {
        self.fragment(0..usize::MAX)
    }

    /// A datagram with as much of this part of the body as there is.
    pub fn fragment(&self, part: Range<usize>) -> Vec<u8> {
        let (random, lengths) =
            (self.attempt.to_be_bytes().repeat(4), [0, self.cookie.len() as u8]);
        let body = [&[0xfe, 0xfd], &random[..], &lengths, self.cookie, self.offer].concat();
        let end = part.end.min(body.len());
        let (start, number) = (part.start.min(end), u8::from(!self.cookie.is_empty()));
        let u24 = |number: usize| (number as u32).to_be_bytes()[1..].to_vec();
        let header = [vec![1], u24(body.len()), vec![0, number], u24(start), u24(end - start)];
        let message = [&header.concat(), &body[start..end]].concat();
        let record = [22, 0xfe, 0xff, 0, 0, 0, 0, 0, 0, number, start as u8];
        [&record[..], &(message.len() as u16).to_be_bytes(), &message].concat()
    }
}

/// `None` unless the datagram is a HelloVerifyRequest.
pub fn cookie_in(datagram: &[u8]) -> Option<&[u8]> {
    datagram.get(HEADERS_LEN + 3..).filter(|_| (datagram[0], datagram[13]) == (22, 3))
}

pub fn is_server_hello(datagram: &[u8]) -> bool {
    datagram.len() > HEADERS_LEN && (datagram[0], datagram[13]) == (22, 2)
}
