//! Where a member can reach one server or node, by each transport.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::member::output::Output;
use crate::member::paths::alternate_families;
use crate::member::transport::TransportAddr;
use crate::wire::Node;

/// Addresses of the server that are tried at once, besides one that was in use before a lookup.
const MAX_ADDRESSES: usize = 8;

/// What a member has learnt of UDP on its network, and need not wait to learn again at another node.
#[derive(Clone, Copy)]
pub enum UdpStatus {
    Works,
    Blocked,
    /// Only small datagrams get through, and no WebSocket.
    SmallOnly,
}

/// The addresses of one server or node, for every transport.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerAddrs {
    addresses: Vec<SocketAddr>,
    pub udp_allowed: bool,
    /// The first hello goes by WebSocket at once.
    pub is_websocket_first: bool,
    /// Of the WebSocket; `None` for the server as the game has named it.
    pub url: Option<Arc<str>>,
}

impl ServerAddrs {
    /// `None` without an address.
    pub fn new(
        addresses: impl Iterator<Item = SocketAddr>,
        udp_allowed: bool,
    ) -> Option<ServerAddrs> {
        // The families take turns, so that a long list of one does not crowd out the other.
        let mut addresses: Vec<_> = addresses.collect();
        alternate_families(&mut addresses);
        addresses.truncate(MAX_ADDRESSES);
        (!addresses.is_empty()).then_some(ServerAddrs {
            addresses,
            udp_allowed,
            is_websocket_first: false,
            url: None,
        })
    }

    /// A copy with the addresses that have been `found` since, if any, and those `in_use`.
    pub fn renewed(
        &self,
        found: impl Iterator<Item = SocketAddr>,
        in_use: impl Iterator<Item = TransportAddr>,
    ) -> Option<ServerAddrs> {
        let mut addrs = ServerAddrs::new(found, self.udp_allowed)?;
        addrs.is_websocket_first = self.is_websocket_first;
        for addr in in_use {
            if let (TransportAddr::Udp(address), false) = (addr, addrs.contains(addr)) {
                addrs.addresses.push(address);
            }
        }
        Some(addrs)
    }

    /// Whether they lead to the server as the game has named it.
    pub fn is_home(&self) -> bool {
        self.url.is_none()
    }

    /// The addresses of another node, which inherit this member's choice of transports.
    pub fn to_node(&self, node: &Node, prefer_ipv6: bool) -> ServerAddrs {
        let preferred = node.addresses.iter().find(|address| address.is_ipv6() == prefer_ipv6);
        let beside = || format!("ws://{}/", preferred.unwrap_or(&node.name())).into();
        let url = Some(node.url.clone().unwrap_or_else(beside));
        ServerAddrs { addresses: node.addresses.to_vec(), url, ..*self }
    }

    /// Queues a datagram for this server. It is the one place where the link picks a transport.
    pub fn send(&self, addr: TransportAddr, bytes: Vec<u8>, out: &mut Output) {
        match addr {
            TransportAddr::Udp(address) => out.send_by_udp(address, None, bytes),
            TransportAddr::WebSocket => {
                out.send_by_websocket(self.first_address(), self.url.clone(), bytes)
            }
        }
    }

    pub fn first_address(&self) -> SocketAddr {
        self.addresses[0]
    }

    pub fn udp(&self) -> impl Iterator<Item = TransportAddr> {
        self.addresses.iter().filter(|_| self.udp_allowed).copied().map(TransportAddr::Udp)
    }

    /// Whether anything that comes from this address can be from the server.
    pub fn contains(&self, addr: TransportAddr) -> bool {
        addr == TransportAddr::WebSocket || self.udp().any(|udp| udp == addr)
    }
}
