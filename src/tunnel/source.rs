//! The addresses from which the host's game sees its guests.
//!
//! They are derived from names, so that the game sees the same one after a tunnel has restarted or a
//! socket has expired, and its session with that guest goes on.

use std::net::Ipv4Addr;

use ring::digest::{SHA256, digest};

use super::packet::Flow;

/// The first of the ports that no service is assigned.
const FIRST_DYNAMIC_PORT: u16 = 0xc000;

/// A guest's loopback addresses, in order of preference. None is in 127.0.0.0/16, where games and
/// systems trust some addresses and use others.
pub(super) fn ips(name: &str) -> impl Iterator<Item = Ipv4Addr> {
    (0..=u8::MAX).map(move |attempt| {
        let [b, c, d] = hash(name, &[attempt]);
        Ipv4Addr::new(127, 1 + b % 254, c, 1 + d % 254)
    })
}

/// A flow's source ports, in order of preference.
pub(super) fn ports(name: &str, flow: Flow) -> impl Iterator<Item = u16> {
    (0..4).map(move |attempt| {
        let [port, high, low] = flow.header();
        FIRST_DYNAMIC_PORT | u16::from_be_bytes(hash(name, &[attempt, port, high, low]))
    })
}

fn hash<const N: usize>(name: &str, detail: &[u8]) -> [u8; N] {
    let hash = digest(&SHA256, &[detail, name.as_bytes()].concat());
    std::array::from_fn(|index| hash.as_ref()[index])
}
