//! A UDP socket that hears the game at whichever address it uses, and answers from that one.

#[cfg(any(target_os = "linux", target_os = "android"))]
use crate::client::os::pktinfo;

/// Only Linux gives itself a whole network of loopback addresses, and answers all from the first.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod pktinfo {
    use std::io;
    use std::net::{IpAddr, SocketAddr};

    use mio::net::UdpSocket;

    pub fn enable(_: &UdpSocket) -> io::Result<()> {
        Ok(())
    }

    pub fn receive(
        socket: &UdpSocket,
        into: &mut [u8],
    ) -> io::Result<(usize, SocketAddr, Option<IpAddr>)> {
        socket.recv_from(into).map(|(len, from)| (len, from, None))
    }

    pub fn send(socket: &UdpSocket, bytes: &[u8], to: SocketAddr, _: IpAddr) -> io::Result<usize> {
        socket.send_to(bytes, to)
    }
}

use std::io;
use std::net::{IpAddr, SocketAddr, SocketAddrV4};

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};
use socket2::SockRef;

use super::lan::{self, OwnAddresses};
use super::socket::{self, ReadError};

pub(super) struct Listener {
    /// `None` from when the system has killed it until another is bound.
    socket: Option<UdpSocket>,
    pub address: SocketAddr,
    /// Set if it is there for what is sent to the whole LAN, to this group or broadcast address.
    pub discovery: Option<SocketAddrV4>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Listener> {
        let socket = UdpSocket::from_std(socket::listen(address)?.into());
        if address.ip().is_unspecified() {
            pktinfo::enable(&socket)?;
        }
        Ok(Listener { address: socket.local_addr()?, socket: Some(socket), discovery: None })
    }

    /// It hears a group only after `join_group`.
    pub fn for_discovery(address: SocketAddrV4) -> io::Result<Listener> {
        let socket = Some(UdpSocket::from_std(lan::listen(address)?.into()));
        Ok(Listener { address: address.into(), socket, discovery: Some(address) })
    }

    pub fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        let mut sockets = self.socket.iter_mut();
        sockets.try_for_each(|socket| registry.register(socket, token, Interest::READABLE))
    }

    /// Listens at the same address again if the socket was killed, and if that can be had now.
    pub fn reopen(&mut self, registry: &Registry, token: Token) {
        let bind =
            || self.discovery.map_or_else(|| Listener::bind(self.address), Listener::for_discovery);
        if self.socket.is_none()
            && let Ok(mut listener) = bind()
            && listener.register(registry, token).is_ok()
        {
            *self = listener;
        }
    }

    /// Joins its group, if it has one, on each interface on which it has not yet.
    pub fn join_group(&self, own: &OwnAddresses) {
        if let Some((socket, address)) = self.socket.as_ref().zip(self.discovery)
            && address.ip().is_multicast()
        {
            lan::join(SockRef::from(socket), *address.ip(), own);
        }
    }

    /// As `lan::repeat`, from this socket's port.
    pub fn repeat(&self, payload: &[u8], to: SocketAddrV4) -> io::Result<usize> {
        let socket = self.socket.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        lan::repeat(SockRef::from(socket), payload, to)
    }

    /// Gives the length, the sender, and the address that it has sent to if there is a choice.
    pub fn receive(
        &mut self,
        into: &mut [u8],
    ) -> Result<(usize, SocketAddr, Option<IpAddr>), ReadError> {
        let received = pktinfo::receive(self.socket.as_ref().ok_or(ReadError::Empty)?, into);
        Ok(self.close_if_killed(received)?)
    }

    fn close_if_killed<T>(&mut self, outcome: io::Result<T>) -> io::Result<T> {
        self.socket.take_if(|_| outcome.as_ref().is_err_and(crate::client::os::udp::is_fatal));
        outcome
    }

    pub fn send(
        &mut self,
        bytes: &[u8],
        to: SocketAddr,
        source: Option<IpAddr>,
    ) -> io::Result<usize> {
        let socket = self.socket.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        // A broadcast address can be sent to, but is no source.
        let sent = source.and_then(|source| pktinfo::send(socket, bytes, to, source).ok());
        let sent = sent.map_or_else(|| socket.send_to(bytes, to), Ok);
        self.close_if_killed(sent)
    }
}
