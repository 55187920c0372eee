//! The sockets that face the game, on any platform.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use mio::net::UdpSocket;
use socket2::Socket;

pub(super) use crate::udp::open;

/// After this silence in both directions a flow is forgotten: the least that a NAT must allow.
pub(super) const IDLE: Duration = Duration::from_secs(120);

/// The flows of one guest. Past it the one that has been silent longest makes way.
pub(super) const FLOWS_PER_GUEST: usize = 128;

/// Why a read gave no datagram.
pub(super) enum Unread {
    /// Nothing is waiting.
    Empty,
    /// As a rule this reports an ICMP error, which is about an earlier datagram. More may be waiting.
    Failed,
}

/// Binds an address for the game to send to. It fails if another program receives there.
pub fn listen(address: SocketAddr) -> io::Result<Socket> {
    // Windows would let this socket take one address away from a game that listens on all of them.
    if cfg!(windows) && address.port() != 0 {
        let every: IpAddr = if address.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        std::net::UdpSocket::bind((every, address.port()))?;
    }
    let socket = open(address)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

pub(super) fn receive(socket: &UdpSocket, into: &mut [u8]) -> Result<(usize, SocketAddr), Unread> {
    socket.recv_from(into).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => Unread::Empty,
        _ => Unread::Failed,
    })
}
