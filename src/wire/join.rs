//! The request to join a room, which travels inside the last message of the handshake.

use std::net::SocketAddr;

use bytes::{Buf, BufMut};

use super::address::{put_addresses, take_addresses};
use super::{MAX_OFFERED, Malformed, Name, PublicKey, take_array, tlv};

const MEMBER: u8 = 1;
const ROOM: u8 = 2;

/// A server that does not know a field from this type up must refuse the join. A field that
/// restricts something (a room code, say) belongs there; one that only helps goes below.
const FIRST_CRITICAL: u8 = 16;

pub(super) const RELAY_ONLY: u8 = 1;

/// Who wants to join which room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    /// The room, which is created if need be.
    pub room: Name,
    /// The member's name.
    pub name: Name,
    /// The key from which other members derive the keys of direct paths.
    pub path_key: PublicKey,
    /// The member sends no probes, and its addresses go to nobody.
    pub relay_only: bool,
    /// The round-trip time that the handshake took so far.
    pub rtt_ms: u16,
    /// The member's own addresses.
    pub offered: Vec<SocketAddr>,
}

impl Join {
    /// The request as it travels.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        tlv::put(&mut out, MEMBER, |out| {
            out.put_slice(&self.path_key);
            out.put_u8(if self.relay_only { RELAY_ONLY } else { 0 });
            out.put_u16(self.rtt_ms);
            self.name.put(out);
            put_addresses(out, &self.offered);
        });
        tlv::put(&mut out, ROOM, |out| self.room.put(out));
        out
    }

    /// Reads a request.
    pub fn decode(bytes: &[u8]) -> Result<Join, Malformed> {
        let (mut member, mut room) = (None, None);
        for field in tlv::items(bytes) {
            match field? {
                (MEMBER, body) => member = Some(body),
                (ROOM, body) => room = Some(body),
                (FIRST_CRITICAL.., _) => return Err(Malformed("join: it needs a newer server")),
                _ => {}
            }
        }
        let mut member = member.ok_or(Malformed("join: no member"))?;
        Ok(Join {
            room: Name::take(&mut room.ok_or(Malformed("join: no room"))?)?,
            path_key: take_array(&mut member)?,
            relay_only: member.try_get_u8()? & RELAY_ONLY != 0,
            rtt_ms: member.try_get_u16()?,
            name: Name::take(&mut member)?,
            offered: take_addresses(&mut member, MAX_OFFERED)?,
        })
    }
}
