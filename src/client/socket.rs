//! The client's one UDP port, on any platform.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::{Error, Transmit, udp};

pub(super) struct Socket {
    pub inner: mio::net::UdpSocket,
    pub local: SocketAddr,
    usual_ttl: Option<u32>,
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
        let socket = udp::open(address)?;
        socket.bind(&address.into())?;
        let inner = mio::net::UdpSocket::from_std(socket.into());
        Ok(Socket { local: inner.local_addr()?, usual_ttl: inner.ttl().ok(), inner })
    }

    pub fn send(&self, transmit: &Transmit) -> io::Result<()> {
        // Only Linux takes an IPv4 address on an IPv6 socket as it is.
        let to = match transmit.to {
            SocketAddr::V4(to) if self.local.is_ipv6() => {
                (to.ip().to_ipv6_mapped(), to.port()).into()
            }
            to => to,
        };
        // Where the time to live cannot be set, the probe still helps against most NATs.
        let shortened = transmit
            .ttl
            .zip(self.usual_ttl)
            .filter(|&(ttl, _)| self.inner.set_ttl(ttl.into()).is_ok());
        let sent = self.inner.send_to(&transmit.bytes, to).map(drop);
        shortened.map_or(Ok(()), |(_, usual)| self.inner.set_ttl(usual)).and(sent)
    }
}

/// Whether a socket that is bound to `local` can send to this family.
pub(super) fn reaches(local: SocketAddr, ip: IpAddr) -> bool {
    local.is_ipv4() == ip.to_canonical().is_ipv4() || local.ip() == Ipv6Addr::UNSPECIFIED
}

/// The addresses at which others may reach a socket that is bound to `local`, those of working
/// interfaces first.
pub(super) fn own_addresses(local: SocketAddr) -> Vec<SocketAddr> {
    if !local.ip().is_unspecified() {
        return vec![local];
    }
    // Without the list, the address that the server sees is still a candidate.
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| !interface.is_loopback() && !interface.is_link_local());
    interfaces.sort_by_key(|interface| !interface.is_oper_up());
    let ips = interfaces.iter().map(|interface| interface.ip()).filter(|&ip| reaches(local, ip));
    ips.map(|ip| SocketAddr::new(ip, local.port())).collect()
}
