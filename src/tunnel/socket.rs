//! The sockets that face the game, on any platform.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::drops::DropReason;
use super::packet::{Flow, Protocol};
pub(super) use crate::client::os::udp::{open, open_with_icmp};
use crate::wire::MemberId;

/// After this silence in both directions a flow is forgotten: the least that a NAT must allow.
pub(super) const IDLE: Duration = Duration::from_secs(120);

/// The flows of one guest. Past it the one that has been silent longest makes way.
pub(super) const FLOWS_PER_GUEST: usize = 128;

/// A datagram that has been read from the game: its length, and where it goes.
pub(super) type Outbound = (usize, Result<(MemberId, Flow), DropReason>);

/// Why a read gave no datagram.
pub(super) enum ReadError {
    /// Nothing is waiting.
    Empty,
    /// An earlier datagram has met a closed port. More may be waiting.
    Refused,
    /// The system has closed the socket, as phones do in the background.
    Killed,
    /// As a rule this reports another ICMP error. More may be waiting.
    Failed,
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> ReadError {
        match error.kind() {
            ErrorKind::WouldBlock => ReadError::Empty,
            // The second is Windows' word for it.
            ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => ReadError::Refused,
            _ if crate::client::os::udp::is_fatal(&error) => ReadError::Killed,
            _ => ReadError::Failed,
        }
    }
}

/// Binds an address for the game to send to. It fails if another program receives there.
pub(super) fn listen(address: SocketAddr) -> io::Result<Socket> {
    // Windows would let this socket take one address away from a game that listens on all of them.
    if cfg!(windows) && address.port() != 0 {
        std::net::UdpSocket::bind(on_every_address(address))?;
    }
    let socket = open(address)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

/// The same for TCP. The socket does not listen yet.
pub(super) fn bind_tcp(address: SocketAddr) -> io::Result<Socket> {
    let bind = |address: SocketAddr, only_v6| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        // On Unix this passes over the connections of an earlier run. On Windows it would share the port.
        socket.set_reuse_address(cfg!(unix))?;
        if address.is_ipv6() {
            socket.set_only_v6(only_v6)?;
        }
        socket.set_nonblocking(true)?;
        socket.bind(&address.into()).map(|()| socket)
    };
    // Here only Linux protects a game that listens on all addresses.
    if !cfg!(any(target_os = "linux", target_os = "android")) && address.port() != 0 {
        // With IPv4 too, this would collide with the tunnel's own listener at 127.0.0.1.
        bind(on_every_address(address), true)?;
    }
    bind(address, false)
}

fn on_every_address(address: SocketAddr) -> SocketAddr {
    match address {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, address.port()).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, address.port()).into(),
    }
}

/// Whether a program receives at this address of this machine.
pub(super) fn is_udp_taken(address: &SocketAddr) -> bool {
    listen(*address).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

/// The same for whichever of the two protocols this has.
pub(super) fn is_taken(protocol: Protocol, address: &SocketAddr) -> bool {
    protocol.has_udp() && is_udp_taken(address)
        || protocol.has_tcp()
            && bind_tcp(*address).is_err_and(|it| it.kind() == ErrorKind::AddrInUse)
}

/// These addresses at this port, and after them the other one that a game may mean by "localhost".
pub(super) fn aliases(addresses: &[SocketAddr], port: u16) -> Vec<SocketAddr> {
    let other = |address: &SocketAddr| match address.ip() {
        IpAddr::V4(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED) => {
            Some((Ipv6Addr::LOCALHOST, port).into())
        }
        IpAddr::V6(Ipv6Addr::LOCALHOST) => Some((Ipv4Addr::LOCALHOST, port).into()),
        _ => None,
    };
    let mut all = Vec::new();
    for mut address in addresses.iter().copied().chain(addresses.iter().filter_map(other)) {
        address.set_port(port);
        if !all.contains(&address) {
            all.push(address);
        }
    }
    all
}
