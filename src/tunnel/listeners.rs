//! All the sockets on which a guest listens, by position.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use mio::net::TcpListener;
use mio::{Interest, Registry};

use super::forwarding::Forwarding;
use super::lan::OwnAddresses;
use super::listener::Listener;
use super::packet::{MAX_PORTS, Protocol};
use super::socket;
use super::token::Table;
use crate::member::Error;

/// How often the system is asked for a free port, until one is free at the other addresses too.
const MAX_DRAWS: usize = 8;

/// Connections that the system may hold until they are accepted.
const BACKLOG: i32 = 128;

const LOCALHOST_ANY_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// The sockets of one address.
struct Bound {
    address: SocketAddr,
    udp: Option<Listener>,
    tcp: Option<TcpListener>,
}

pub(super) struct Listeners {
    /// For each position, what is carried, and the address that the game is to be pointed at.
    pub ports: Vec<(Protocol, SocketAddr)>,
    /// Each with its position, which for a multicast group means nothing. A token holds the index.
    pub udp: Vec<(u8, Listener)>,
    pub tcp: Vec<(u8, TcpListener)>,
    registry: Registry,
}

impl Listeners {
    /// For each port, binds the first address, and as many of the others as can be had.
    pub fn bind(forwarding: &Forwarding, registry: Registry) -> Result<Listeners, Error> {
        let mut listeners =
            Listeners { ports: Vec::new(), udp: Vec::new(), tcp: Vec::new(), registry };
        let mut lists = Vec::new();
        for (protocol, given) in &forwarding.ports {
            // Only a socket on all addresses hears broadcasts, and a game that has found the tunnel by one
            // connects to the machine's LAN address.
            let list = match forwarding.lan.is_some() && given[0].ip().is_loopback() {
                true => vec![(Ipv4Addr::UNSPECIFIED, given[0].port()).into()],
                false => given.clone(),
            };
            let added = listeners.add_port(*protocol, &list, forwarding.or_any_port, given[0]);
            added.map_err(|error| cannot_listen(given[0], &error))?;
            lists.push(list);
        }
        // These come last, since one of them may be another list's first.
        lists.iter().zip(0..).for_each(|(list, position)| listeners.add_aliases(position, list));
        for group in forwarding.groups() {
            let added = Listener::for_discovery(group).and_then(|it| listeners.add_udp(0, it));
            added.map_err(|error| cannot_listen(group.into(), &error))?;
        }
        Ok(listeners)
    }

    /// Adds free ports of loopback until there are this many. Each takes both protocols and is never
    /// given up, so a host cannot have ports drawn until one of them is another program's.
    pub fn extend_to(&mut self, count: usize) -> io::Result<()> {
        for position in self.ports.len()..count.min(MAX_PORTS) {
            self.add_port(Protocol::Both, &[LOCALHOST_ANY_PORT], false, LOCALHOST_ANY_PORT)?;
            self.add_aliases(position as u8, &[LOCALHOST_ANY_PORT]);
        }
        Ok(())
    }

    /// Replaces sockets that the system has killed, and follows the machine to another network.
    pub fn maintain(&mut self, own: Option<&OwnAddresses>) {
        for (index, (_, listener)) in self.udp.iter_mut().enumerate() {
            listener.reopen(&self.registry, Table::Datagrams.token(index));
            own.into_iter().for_each(|own| listener.join_group(own));
        }
    }

    fn add_port(
        &mut self,
        protocol: Protocol,
        list: &[SocketAddr],
        or_any_port: bool,
        mut shown: SocketAddr,
    ) -> io::Result<()> {
        let first = bind_first(protocol, list, or_any_port)?;
        shown.set_port(first.address.port());
        self.add(self.ports.len() as u8, first)?;
        self.ports.push((protocol, shown));
        Ok(())
    }

    fn add_aliases(&mut self, position: u8, list: &[SocketAddr]) {
        let (protocol, first) = self.ports[usize::from(position)];
        for address in socket::aliases(list, first.port()).into_iter().skip(1) {
            // The game finds the tunnel at the first address in any case.
            let _ = bind(protocol, address).and_then(|bound| self.add(position, bound));
        }
    }

    fn add(&mut self, position: u8, Bound { udp, tcp, .. }: Bound) -> io::Result<()> {
        if let Some(mut listener) = tcp {
            let token = Table::NewConnections.token(self.tcp.len());
            self.registry.register(&mut listener, token, Interest::READABLE)?;
            self.tcp.push((position, listener));
        }
        udp.map_or(Ok(()), |listener| self.add_udp(position, listener))
    }

    fn add_udp(&mut self, position: u8, mut listener: Listener) -> io::Result<()> {
        listener.register(&self.registry, Table::Datagrams.token(self.udp.len()))?;
        self.udp.push((position, listener));
        Ok(())
    }
}

pub(super) fn cannot_listen(address: SocketAddr, error: &io::Error) -> Error {
    Error::Socket(format!(
        "cannot listen on {address} ({error}); choose a free port on one of this host's addresses"
    ))
}

fn bind_first(protocol: Protocol, list: &[SocketAddr], or_any_port: bool) -> io::Result<Bound> {
    let is_shared = |port| {
        socket::aliases(list, port)[1..].iter().any(|alias| socket::is_taken(protocol, alias))
    };
    let mut address = list[0];
    if address.port() != 0 {
        match bind(protocol, address) {
            // A host on this machine would take this guest for its game, if that is at an alias.
            Ok(bound) if !is_shared(address.port()) => return Ok(bound),
            outcome if !or_any_port => return outcome,
            _ => address.set_port(0),
        }
    }
    let mut draws = (1..MAX_DRAWS).flat_map(|_| bind(protocol, address));
    draws.find(|bound| !is_shared(bound.address.port())).map_or_else(|| bind(protocol, address), Ok)
}

fn bind(protocol: Protocol, mut address: SocketAddr) -> io::Result<Bound> {
    let mut tcp = None;
    if protocol.has_tcp() {
        let socket = socket::bind_tcp(address)?;
        socket.listen(BACKLOG)?;
        address = tcp.insert(TcpListener::from_std(socket.into())).local_addr()?;
    }
    let udp = protocol.has_udp().then(|| Listener::bind(address)).transpose()?;
    Ok(Bound { address: udp.as_ref().map_or(address, |udp| udp.address), udp, tcp })
}
