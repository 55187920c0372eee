//! What games send to a whole LAN: hearing it, and sending it again to this machine alone.
//!
//! A game's broadcast or multicast comes back to its own machine, from that machine's LAN address. Only such
//! datagrams are carried. Those that a tunnel repeats come from a loopback address, so they cannot leave the
//! machine, and no tunnel on it carries them again.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use if_addrs::{IfAddr, Interface};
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
    /// Those of its subnets.
    broadcasts: Vec<Ipv4Addr>,
    /// Listing them can take long on Windows.
    listing: Option<Task<Box<OwnAddresses>>>,
}

impl OwnAddresses {
    pub fn new() -> OwnAddresses {
        // Without the list, this machine's other addresses are treated like another machine's.
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        let broadcast = |interface: &Interface| match &interface.addr {
            // Linux takes the last address of a subnet for one, whatever the interface says.
            IfAddr::V4(it) if it.prefixlen < 31 && !it.is_loopback() => Some(it.ip | !it.netmask),
            _ => None,
        };
        let broadcasts = interfaces.iter().filter_map(broadcast).collect();
        OwnAddresses {
            ips: interfaces.iter().map(Interface::ip).collect(),
            broadcasts,
            listing: None,
        }
    }

    /// Takes the list that the last call has asked for, and asks again.
    pub fn refresh(&mut self) {
        match self.listing.as_mut().map(Task::take) {
            Some(None) => return,
            Some(Some(listed)) => *self = *listed,
            None => {}
        }
        self.listing = Task::spawn(|| Box::new(OwnAddresses::new()), || {}).ok();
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

/// Only Linux binds a broadcast address. A socket on all addresses may take datagrams that are another's.
const BINDS_BROADCASTS: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// The addresses at which to `listen` for all that is sent to this group, or is broadcast to this port.
pub(super) fn destinations(
    to: SocketAddrV4,
    own: &OwnAddresses,
) -> impl Iterator<Item = SocketAddrV4> {
    let subnets = own.broadcasts.iter().filter(move |_| BINDS_BROADCASTS && to.ip().is_broadcast());
    [to].into_iter().chain(subnets.map(move |&ip| SocketAddrV4::new(ip, to.port())))
}

/// It shares the port with programs that are willing to.
pub(super) fn listen(address: SocketAddrV4) -> io::Result<Socket> {
    let can_bind = if address.ip().is_multicast() { !cfg!(windows) } else { BINDS_BROADCASTS };
    let local =
        if can_bind { address } else { SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, address.port()) };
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
