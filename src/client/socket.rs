//! The client's one UDP port, on any platform.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Protocol, Type};

use crate::{Error, Transmit};

/// Holds a large room's roster, or a burst of messages, while the network thread is not scheduled.
const RECEIVE_BUFFER: usize = 2 << 20;

pub(super) struct Socket {
    pub inner: mio::net::UdpSocket,
    local: SocketAddr,
}

impl Socket {
    /// Binds the address, or else any port on every address of every family that the host has.
    pub fn bind(address: Option<SocketAddr>) -> Result<Socket, Error> {
        let bound = match address {
            Some(address) => Socket::open(address),
            None => Socket::open((Ipv6Addr::UNSPECIFIED, 0).into())
                .or_else(|_| Socket::open((Ipv4Addr::UNSPECIFIED, 0).into())),
        };
        bound.map_err(|error| {
            let what = address.map_or("a UDP port".into(), |address| address.to_string());
            Error::Socket(format!(
                "cannot bind {what} ({error}); choose a free port on one of this host's addresses"
            ))
        })
    }

    fn open(address: SocketAddr) -> io::Result<Socket> {
        let socket =
            socket2::Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        // A smaller buffer than asked for still works.
        let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        let inner = mio::net::UdpSocket::from_std(socket.into());
        Ok(Socket { local: inner.local_addr()?, inner })
    }

    /// Whether the socket can send to this family.
    pub fn reaches(&self, ip: IpAddr) -> bool {
        self.local.is_ipv4() == ip.to_canonical().is_ipv4()
            || self.local.ip() == Ipv6Addr::UNSPECIFIED
    }

    /// The addresses at which others may reach this socket. The families take turns, because only
    /// the first few are offered.
    pub fn own_addresses(&self) -> Vec<SocketAddr> {
        if !self.local.ip().is_unspecified() {
            return vec![self.local];
        }
        // Without the list, the address that the server sees is still a candidate.
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        let usable =
            interfaces.filter(|interface| !interface.is_loopback() && !interface.is_link_local());
        let mut ips: Vec<_> =
            usable.map(|interface| (!interface.is_oper_up(), interface.ip())).collect();
        ips.retain(|&(_, ip)| self.reaches(ip));
        ips.sort_by_key(|&(down, _)| down);
        let mut seen = [0, 0];
        ips.sort_by_cached_key(|&(_, ip)| {
            let turn = &mut seen[usize::from(ip.is_ipv6())];
            *turn += 1;
            *turn
        });
        ips.into_iter().map(|(_, ip)| SocketAddr::new(ip, self.local.port())).collect()
    }

    pub fn send(&self, transmit: &Transmit) -> io::Result<()> {
        // Only Linux takes an IPv4 address on an IPv6 socket as it is.
        let to = match transmit.to {
            SocketAddr::V4(to) if self.local.is_ipv6() => {
                (to.ip().to_ipv6_mapped(), to.port()).into()
            }
            to => to,
        };
        self.inner.send_to(&transmit.bytes, to).map(drop)
    }
}
