//! The sockets that face the game, on any platform.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use mio::net::UdpSocket;
use socket2::{Domain, Protocol, Socket, Type};

/// After this silence in both directions a flow is forgotten: the least that a NAT must allow.
pub(super) const IDLE: Duration = Duration::from_secs(120);

/// The flows of one guest. Past it the one that has been silent longest makes way.
pub(super) const FLOWS_PER_GUEST: usize = 128;

/// Holds a burst from the game while the tunnel's thread is not scheduled.
const RECEIVE_BUFFER: usize = 2 << 20;

/// Why a read gave no datagram.
pub(super) enum Unread {
    /// Nothing is waiting.
    Empty,
    /// As a rule this reports an ICMP error, which is about an earlier datagram. More may be waiting.
    Failed,
}

/// Not yet bound.
pub(super) fn open(like: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(like), Type::DGRAM, Some(Protocol::UDP))?;
    if like.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // A smaller buffer than asked for still works.
    let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
    socket.set_nonblocking(true)?;
    Ok(socket)
}

pub(super) fn receive(socket: &UdpSocket, into: &mut [u8]) -> Result<(usize, SocketAddr), Unread> {
    socket.recv_from(into).map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => Unread::Empty,
        _ => Unread::Failed,
    })
}
