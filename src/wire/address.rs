//! Socket addresses and lists of them.

use std::net::{IpAddr, SocketAddr};

use bytes::{Buf, BufMut};

use super::{Malformed, take_array};

/// Candidates that a member may offer. Six still fit in a report beside 254 tokens.
pub const MAX_OFFERED: usize = 6;

/// Turns an IPv4-mapped IPv6 address into IPv4, so that one host has one spelling.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip @ IpAddr::V4(_) => SocketAddr::new(ip, address.port()),
        IpAddr::V6(_) => address,
    }
}

pub(super) fn put_address(out: &mut impl BufMut, address: SocketAddr) {
    match address.ip() {
        IpAddr::V4(ip) => {
            out.put_u8(4);
            out.put_slice(&ip.octets());
        }
        IpAddr::V6(ip) => {
            out.put_u8(6);
            out.put_slice(&ip.octets());
        }
    }
    out.put_u16(address.port());
}

pub(super) fn take_address(input: &mut &[u8]) -> Result<SocketAddr, Malformed> {
    let ip = match input.try_get_u8()? {
        4 => IpAddr::from(take_array::<4>(input)?),
        6 => IpAddr::from(take_array::<16>(input)?),
        _ => return Err(Malformed("address family")),
    };
    Ok(canonical(SocketAddr::new(ip, input.try_get_u16()?)))
}

pub(super) fn put_addresses(out: &mut impl BufMut, addresses: &[SocketAddr]) {
    out.put_u8(addresses.len() as u8);
    for &address in addresses {
        put_address(out, address);
    }
}

/// Reads a whole list and keeps its first `limit` addresses.
pub(super) fn take_addresses(
    input: &mut &[u8],
    limit: usize,
) -> Result<Vec<SocketAddr>, Malformed> {
    let count = input.try_get_u8()?;
    let mut addresses = (0..count).map(|_| take_address(input)).collect::<Result<Vec<_>, _>>()?;
    addresses.truncate(limit);
    Ok(addresses)
}
