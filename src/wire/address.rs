//! Socket addresses and lists of them.

use std::net::{IpAddr, SocketAddr};

use bytes::{Buf, BufMut};

use super::Malformed;
use super::codec::take_array;

/// Candidates that a member may offer. Six still fit in a report beside 254 tokens.
pub const MAX_OFFERED: usize = 6;

/// Turns an IPv4-mapped IPv6 address into IPv4, so that one host has one spelling.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip @ IpAddr::V4(_) => SocketAddr::new(ip, address.port()),
        IpAddr::V6(_) => address,
    }
}

/// Where the server sees a member, and so by which transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observed {
    /// The source of its datagrams.
    Udp(SocketAddr),
    /// A TCP port is of no use to other members, and behind a reverse proxy it is not known.
    WebSocket(IpAddr),
    /// A browser's port takes no probes either. Other members are told of it as of a WebSocket.
    WebRtc(IpAddr),
}

impl Observed {
    /// Reads the wire's form, in which port 0 stands for a WebSocket.
    pub fn from_wire(address: SocketAddr) -> Observed {
        match address.port() {
            0 => Observed::WebSocket(address.ip()),
            _ => Observed::Udp(address),
        }
    }

    /// The inverse of [`from_wire`](Self::from_wire).
    pub fn to_wire(self) -> SocketAddr {
        match self {
            Observed::Udp(address) => address,
            Observed::WebSocket(ip) | Observed::WebRtc(ip) => SocketAddr::new(ip, 0),
        }
    }

    /// The address without a port.
    pub fn ip(self) -> IpAddr {
        self.to_wire().ip()
    }
}

impl std::fmt::Display for Observed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Observed::Udp(address) => address.fmt(f),
            Observed::WebSocket(ip) | Observed::WebRtc(ip) => ip.fmt(f),
        }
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
