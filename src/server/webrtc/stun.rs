//! STUN's binding request and its answer (RFC 8489), neither of which needs any state.

use std::net::{IpAddr, SocketAddr};

use bytes::{Buf, BufMut};
use crc::{CRC_32_ISO_HDLC, Crc};
use ring::hmac;

use crate::server::handoff::STUN_MAGIC;
use crate::wire::drops::Dropped;

const HEADER_LEN: usize = 20;
const BINDING_REQUEST: u16 = 0x0001;
const BINDING_SUCCESS: u16 = 0x0101;

const USERNAME: u16 = 0x0006;
const MESSAGE_INTEGRITY: u16 = 0x0008;
const XOR_MAPPED_ADDRESS: u16 = 0x0020;
const FINGERPRINT: u16 = 0x8028;

const INTEGRITY_LEN: usize = 20;
const FINGERPRINT_MASK: u32 = 0x5354_554e;
static CRC_32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// How the name begins that a page gives the server, which is the server's ICE password too.
const UFRAG_PREFIX: &[u8] = b"pinhole1+";

pub(super) struct Request<'a> {
    /// The magic cookie and the transaction id.
    transaction: &'a [u8; 16],
    /// `Some` in a connectivity check of ICE. It differs for each `RTCPeerConnection`.
    pub username: Option<&'a [u8]>,
    /// Anyone can make it from the name, so it proves nothing. Browsers demand it.
    key: Option<hmac::Key>,
    has_fingerprint: bool,
}

impl<'a> Request<'a> {
    pub fn decode(datagram: &'a [u8]) -> Result<Request<'a>, Dropped> {
        let (header, mut rest) =
            datagram.split_first_chunk::<HEADER_LEN>().ok_or(Dropped::Malformed)?;
        let mut fields = &header[..];
        let (kind, len, magic) = (fields.get_u16(), fields.get_u16(), fields.get_u32());
        if usize::from(len) != rest.len() || magic != STUN_MAGIC {
            return Err(Dropped::Malformed);
        }
        if kind != BINDING_REQUEST {
            return Err(Dropped::Unexpected);
        }
        let transaction = header.last_chunk().expect("the header is longer");
        let mut request =
            Request { transaction, username: None, key: None, has_fingerprint: false };
        while !rest.is_empty() {
            let before = &datagram[..datagram.len() - rest.len()];
            match take_attribute(&mut rest).ok_or(Dropped::Malformed)? {
                (FINGERPRINT, [_, _, _, _]) => request.has_fingerprint = true,
                // Nothing else counts after the integrity.
                _ if request.key.is_some() => {}
                (USERNAME, name) => request.username = Some(name),
                (MESSAGE_INTEGRITY, tag) => {
                    let key = request.username.and_then(key_of).ok_or(Dropped::Unexpected)?;
                    if integrity(&key, before).as_ref() != tag {
                        return Err(Dropped::Forged);
                    }
                    request.key = Some(key);
                }
                _ => {}
            }
        }
        if request.username.is_some() && request.key.is_none() {
            return Err(Dropped::Forged);
        }
        Ok(request)
    }

    pub fn answer(&self, mapped: SocketAddr) -> Vec<u8> {
        let mut out = Vec::with_capacity(80);
        out.put_u16(BINDING_SUCCESS);
        out.put_u16(0);
        out.put_slice(self.transaction);

        let (family, ip) = match mapped.ip() {
            IpAddr::V4(ip) => (1_u16, ip.octets().to_vec()),
            IpAddr::V6(ip) => (2, ip.octets().to_vec()),
        };
        let mut address = family.to_be_bytes().to_vec();
        address.put_u16(mapped.port() ^ (STUN_MAGIC >> 16) as u16);
        address.extend(ip.iter().zip(self.transaction).map(|(byte, mask)| byte ^ mask));
        put_attribute(&mut out, XOR_MAPPED_ADDRESS, &address);
        if let Some(key) = &self.key {
            let tag = integrity(key, &out);
            put_attribute(&mut out, MESSAGE_INTEGRITY, tag.as_ref());
        }
        if self.has_fingerprint {
            // The sum covers a header whose length counts this attribute already.
            put_attribute(&mut out, FINGERPRINT, &[0; 4]);
            out.truncate(out.len() - 4);
            out.put_u32(CRC_32.checksum(&out[..out.len() - 4]) ^ FINGERPRINT_MASK);
        }
        out
    }
}

fn key_of(username: &[u8]) -> Option<hmac::Key> {
    let ufrag = &username[..username.iter().position(|&byte| byte == b':')?];
    ufrag
        .starts_with(UFRAG_PREFIX)
        .then(|| hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, ufrag))
}

/// Of the message so far, with the length that it has once the integrity is appended.
fn integrity(key: &hmac::Key, message: &[u8]) -> hmac::Tag {
    let mut mac = hmac::Context::with_key(key);
    mac.update(&message[..2]);
    mac.update(&((message.len() - HEADER_LEN + 4 + INTEGRITY_LEN) as u16).to_be_bytes());
    mac.update(&message[4..]);
    mac.sign()
}

fn take_attribute<'a>(input: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let (kind, len) = (input.try_get_u16().ok()?, usize::from(input.try_get_u16().ok()?));
    Some((kind, &input.split_off(..len.next_multiple_of(4))?[..len]))
}

/// The value's length must be a multiple of four.
fn put_attribute(message: &mut Vec<u8>, kind: u16, value: &[u8]) {
    message.put_u16(kind);
    message.put_u16(value.len() as u16);
    message.put_slice(value);
    let len = (message.len() - HEADER_LEN) as u16;
    message[2..4].copy_from_slice(&len.to_be_bytes());
}
