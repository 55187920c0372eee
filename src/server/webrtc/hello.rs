//! The cookie exchange with which a DTLS 1.2 handshake begins (RFC 6347, section 4.2.1).

use bytes::{Buf, BufMut};

const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const HELLO_VERIFY_REQUEST: u8 = 3;
const DTLS_1_0: [u8; 2] = [0xfe, 0xff];
const DTLS_1_2: [u8; 2] = [0xfe, 0xfd];

const RECORD_HEADER_LEN: usize = 13;
const MESSAGE_HEADER_LEN: usize = 12;

/// The length that `dimpl` demands.
pub(super) type DtlsCookie = [u8; 32];

/// The start of a ClientHello. Browsers send a long one in fragments, of which the first has all this.
pub(super) struct ClientHello<'a> {
    /// Eight bytes of its random number, which stays the same when it is repeated with a cookie.
    pub attempt: u64,
    /// Empty at first.
    pub cookie: &'a [u8],
}

impl ClientHello<'_> {
    /// `None` if the datagram begins with anything else.
    pub fn decode(mut datagram: &[u8]) -> Option<ClientHello<'_>> {
        let record = datagram.split_off(..RECORD_HEADER_LEN)?;
        let message = datagram.split_off(..MESSAGE_HEADER_LEN)?;
        let (epoch, offset) = (&record[3..5], &message[6..9]);
        if (record[0], message[0]) != (HANDSHAKE, CLIENT_HELLO)
            || epoch != [0; 2]
            || offset != [0; 3]
        {
            return None;
        }
        let version_and_random = datagram.split_off(..34)?;
        let attempt = u64::from_be_bytes(*version_and_random.last_chunk()?);
        let _session_id = take_vector(&mut datagram)?;
        Some(ClientHello { attempt, cookie: take_vector(&mut datagram)? })
    }
}

fn take_vector<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = input.try_get_u8().ok()?;
    input.split_off(..len.into())
}

/// It has 60 bytes, and no [`ClientHello`] has fewer than 61.
pub(super) fn verify_request(cookie: &DtlsCookie) -> Vec<u8> {
    first_record(HELLO_VERIFY_REQUEST, &[&DTLS_1_0[..], &[cookie.len() as u8], cookie].concat())
}

/// A hello without a cookie, with one cipher suite and no extension.
pub(super) fn first_hello() -> Vec<u8> {
    let (session_id, cookie, suites, compression) = ([0], [0], [0, 2, 0xc0, 0x2b], [1, 0]);
    let body = [&DTLS_1_2[..], &[0; 32], &session_id, &cookie, &suites, &compression];
    first_record(CLIENT_HELLO, &body.concat())
}

/// Record and message are numbered 0 whatever they answer, so that what `dimpl` sends next, from 1 on,
/// is no replay to the client.
fn first_record(kind: u8, body: &[u8]) -> Vec<u8> {
    let mut out = [&[HANDSHAKE][..], &DTLS_1_0, &[0; 8]].concat();
    out.put_u16((MESSAGE_HEADER_LEN + body.len()) as u16);
    out.put_u8(kind);
    out.put_uint(body.len() as u64, 3);
    out.put_bytes(0, 5);
    out.put_uint(body.len() as u64, 3);
    out.put_slice(body);
    out
}
