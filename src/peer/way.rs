//! The ways by which a member can reach its server.

use std::net::SocketAddr;

/// Addresses of the server that are tried at once.
const MAX_ADDRESSES: usize = 8;

/// One way to the server. A link can move from one to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Udp(SocketAddr),
    /// The same datagrams over a WebSocket.
    Stream,
}

pub(super) struct Ways {
    addresses: Vec<SocketAddr>,
    pub udp_allowed: bool,
}

impl Ways {
    /// `None` without an address.
    pub fn new(addresses: impl Iterator<Item = SocketAddr>, udp_allowed: bool) -> Option<Ways> {
        // The families take turns, so that a long list of one does not crowd out the other.
        let mut addresses: Vec<_> = addresses.collect();
        super::candidates::alternate_families(&mut addresses);
        addresses.truncate(MAX_ADDRESSES);
        (!addresses.is_empty()).then_some(Ways { addresses, udp_allowed })
    }

    pub fn first_address(&self) -> SocketAddr {
        self.addresses[0]
    }

    pub fn udp(&self) -> impl Iterator<Item = Way> {
        self.addresses.iter().filter(|_| self.udp_allowed).copied().map(Way::Udp)
    }

    /// Whether anything that comes by this way can be from the server.
    pub fn contains(&self, way: Way) -> bool {
        way == Way::Stream || self.udp().any(|udp| udp == way)
    }
}
