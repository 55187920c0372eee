//! What a tunnel is asked to carry, and what it then does carry.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use super::packet::{MAX_PORTS, Protocol};
use crate::member::Error;

/// The ports of one end of a tunnel. A guest's first port leads to the host's first, and so on.
///
/// ```
/// use pinhole::tunnel::{Forwarding, Protocol};
///
/// let minecraft = Forwarding::new()
///     .port(Protocol::Tcp, ["127.0.0.1:25565".parse()?])
///     .lan(["224.0.2.60:4445".parse()?]);
/// # Ok::<(), std::net::AddrParseError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Forwarding {
    pub(super) ports: Vec<(Protocol, Vec<SocketAddr>)>,
    pub(super) lan: Option<Vec<SocketAddrV4>>,
    pub(super) or_any_port: bool,
}

impl Forwarding {
    /// No ports yet. A guest that adds none listens on a free port of loopback for each of the host's.
    pub fn new() -> Forwarding {
        Forwarding::default()
    }

    /// Adds a port, with all the addresses that its host name stands for. A host finds the game among
    /// them. A guest listens on the first, and on each other one that it can; port 0 takes a free one.
    pub fn port(
        mut self,
        protocol: Protocol,
        addresses: impl IntoIterator<Item = SocketAddr>,
    ) -> Forwarding {
        self.ports.push((protocol, addresses.into_iter().collect()));
        self
    }

    /// Makes the host's game show in the guest's list of LAN games. Both ends must ask for it.
    ///
    /// A guest then also carries its own machine's broadcasts to its UDP ports. `discovery` names what
    /// else the game uses: multicast groups, and 255.255.255.255 with each port to which its server
    /// broadcasts.
    pub fn lan(mut self, discovery: impl IntoIterator<Item = SocketAddrV4>) -> Forwarding {
        let known = self.lan.get_or_insert_default();
        for address in discovery {
            if !known.contains(&address) {
                known.push(address);
            }
        }
        self
    }

    /// Lets a guest take a free port in place of one that cannot be bound, or that another program has at
    /// the other address which "localhost" may mean. That is usual on the host's own machine.
    pub fn or_any_port(mut self, or_any_port: bool) -> Forwarding {
        self.or_any_port = or_any_port;
        self
    }

    pub(super) fn udp(addresses: &[SocketAddr]) -> Forwarding {
        addresses.iter().fold(Forwarding::new(), |all, &address| all.port(Protocol::Udp, [address]))
    }

    pub(super) fn discovery(&self) -> &[SocketAddrV4] {
        self.lan.as_deref().unwrap_or_default()
    }

    /// A guest can search these too, so each takes a position after the ports.
    pub(super) fn groups(&self) -> impl Iterator<Item = SocketAddrV4> {
        self.discovery().iter().copied().filter(|address| address.ip().is_multicast())
    }

    pub(super) fn check(&self, is_host: bool) -> Result<(), Error> {
        let count = self.ports.len() + self.discovery().len();
        let is_carried = |port| {
            let mut udp = self.ports.iter().filter(|(protocol, _)| protocol.has_udp());
            udp.any(|(_, addresses)| addresses[0].port() == port)
        };
        let is_odd = |address: &&SocketAddrV4| {
            address.port() == 0
                || !address.ip().is_multicast() && *address.ip() != Ipv4Addr::BROADCAST
        };
        Err(Error::Address(if count > MAX_PORTS || is_host && self.ports.is_empty() {
            let count = if self.ports.is_empty() { 0 } else { count };
            format!("a tunnel cannot carry {count} ports; give it from 1 to {MAX_PORTS} addresses")
        } else if self.ports.iter().any(|(_, addresses)| addresses.is_empty()) {
            "a port of the tunnel has no address; give each at least one".into()
        } else if self.lan.is_some() && self.ports.is_empty() {
            "a game is found on the LAN only at its own ports; name them, or join by the host's invitation"
                .into()
        } else if let Some(address) = self.discovery().iter().find(is_odd) {
            format!(
                "no game is discovered at {address}; give a port, or a multicast group and its port"
            )
        } else if let Some(address) = self.discovery().iter().find(|it| is_carried(it.port())) {
            let port = address.port();
            format!(
                "UDP port {port} is named both as the game's and for discovery; name it only once"
            )
        } else {
            return Ok(());
        }))
    }
}

/// One port of a running tunnel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// What this end carries there.
    pub protocol: Protocol,
    /// Where a guest listens, or where a host forwards to.
    pub address: SocketAddr,
    /// What the host carries at this position. `None` until it has said so, and if it has no such port.
    pub host_protocol: Option<Protocol>,
    /// The port on which the host's game listens, if the host has told it.
    pub host_port: Option<u16>,
}

/// As on the command line: the address, after `tcp:` or `both:` unless it is UDP's.
impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.protocol {
            Protocol::Udp => self.address.fmt(formatter),
            protocol => write!(formatter, "{protocol}:{}", self.address),
        }
    }
}
