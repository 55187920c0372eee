//! What games send to a whole LAN: hearing it, and sending it again to this machine alone.
//!
//! A game's broadcast or multicast comes back to its own machine, from that machine's LAN address. Only such
//! datagrams are carried. Those that a tunnel repeats come from a loopback address, so they cannot leave the
//! machine, and no tunnel on it carries them again.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use socket2::{SockRef, Socket};

use super::socket;
use crate::client::Task;

/// Reaches every socket that listens on all of this machine's addresses. Apple's loopback has no broadcast.
const LOOPBACK_BROADCAST: Ipv4Addr = match cfg!(target_vendor = "apple") {
    true => Ipv4Addr::LOCALHOST,
    false => Ipv4Addr::new(127, 255, 255, 255),
};

/// This machine's addresses, which change with its network.
pub(super) struct OwnAddresses {
    ips: Vec<IpAddr>,
    /// Listing them can take long on Windows.
    listing: Option<Task<Vec<IpAddr>>>,
}

impl OwnAddresses {
    pub fn new() -> OwnAddresses {
        OwnAddresses { ips: list(), listing: None }
    }

    /// Takes the list that the last call has asked for, and asks again.
    pub fn refresh(&mut self) {
        match self.listing.as_mut().map(Task::take) {
            Some(None) => return,
            Some(Some(ips)) => self.ips = ips,
            None => {}
        }
        self.listing = Task::spawn(list, || {}).ok();
    }

    pub fn ips(&self) -> &[IpAddr] {
        &self.ips
    }

    pub fn contains(&self, ip: IpAddr) -> bool {
        ip.to_canonical().is_loopback() || self.ips.contains(&ip.to_canonical())
    }

    /// Whether a broadcast or multicast from there is a game's on this machine, and no tunnel's.
    pub fn is_original(&self, ip: IpAddr) -> bool {
        !ip.is_loopback() && self.contains(ip)
    }
}

/// Without the list, this machine's other addresses are treated like another machine's.
fn list() -> Vec<IpAddr> {
    if_addrs::get_if_addrs().unwrap_or_default().iter().map(|interface| interface.ip()).collect()
}

/// A socket that hears what is sent to this group, or is broadcast to this port. It shares the port with
/// programs that are willing to.
pub(super) fn listen(address: SocketAddrV4) -> io::Result<Socket> {
    // Windows cannot bind a group's address.
    let is_group = address.ip().is_multicast() && !cfg!(windows);
    let local =
        if is_group { address } else { SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, address.port()) };
    let socket = socket::open(local.into())?;
    socket.set_reuse_address(true)?;
    #[cfg(target_vendor = "apple")]
    socket.set_reuse_port(true)?;
    socket.bind(&local.into())?;
    Ok(socket)
}

/// A multicast comes back only on an interface that is in its group, and the game may use any.
pub(super) fn join(socket: SockRef<'_>, group: Ipv4Addr, own: &OwnAddresses) {
    for ip in &own.ips {
        if let IpAddr::V4(interface) = ip
            && !ip.is_loopback()
        {
            // It fails where the socket has joined before, and where there is no multicast.
            let _ = socket.join_multicast_v4(&group, interface);
        }
    }
}

/// Sends a datagram to the programs of this machine that would hear it if it were sent `to` the LAN.
pub(super) fn repeat(socket: SockRef<'_>, payload: &[u8], to: SocketAddrV4) -> io::Result<usize> {
    // A game has joined its group on the LAN's interface, so it may not hear a multicast on loopback. But
    // as a rule it listens on all addresses, and hears a broadcast.
    let hears_broadcast = socket::is_udp_taken(&(Ipv4Addr::LOCALHOST, to.port()).into());
    if hears_broadcast || !to.ip().is_multicast() {
        socket.set_broadcast(true)?;
        return socket.send_to(payload, &SocketAddr::from((LOOPBACK_BROADCAST, to.port())).into());
    }
    // Linux gives a socket that is bound to a group all that any socket has joined it for.
    let _ = socket.join_multicast_v4(to.ip(), &Ipv4Addr::LOCALHOST);
    socket.set_multicast_if_v4(&Ipv4Addr::LOCALHOST)?;
    socket.set_multicast_ttl_v4(0)?;
    socket.send_to(payload, &to.into())
}
