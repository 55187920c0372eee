//! How guests can reach a server that the host knows as its own machine.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};

use pinhole::DEFAULT_PORT;
use tungstenite::http::Uri;

/// From where an address works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisMachine,
    /// It is one of this machine's, which a router may hide from the rest of the world.
    ThisNetwork,
    AsGiven,
}

impl Reach {
    /// Its name in JSON, and what a person is told.
    pub fn caveat(self) -> Option<(&'static str, &'static str)> {
        match self {
            Reach::ThisMachine => Some((
                "this_machine",
                "that works only on this machine; for guests elsewhere, the server must listen on an address that they can reach, and be named by it",
            )),
            Reach::ThisNetwork => Some((
                "this_network",
                "that names the server by this machine's address; if a router hides it, guests outside need the router's address and a forwarded port",
            )),
            Reach::AsGiven => None,
        }
    }
}

/// A server's address or URL as guests must write it. That server must be running.
pub fn for_guests(given: &str) -> (String, Reach) {
    let url = given.parse::<Uri>().ok().filter(|_| given.contains("://"));
    let authority = url.as_ref().and_then(Uri::authority).map_or(given, |it| it.as_str());
    let is_here = |address: &SocketAddr| {
        let ip = address.ip().to_canonical();
        ip.is_loopback() || ip.is_unspecified()
    };
    let found = pinhole::resolve(authority).ok().filter(|found| found.iter().all(is_here));
    let Some(found) = found else { return (given.into(), Reach::AsGiven) };

    let shared = match &url {
        None => own_address(found[0].port(), is_udp_taken)
            .map(|at| if at.port() == DEFAULT_PORT { at.ip().to_string() } else { at.to_string() }),
        Some(url) if url.scheme_str() == Some("ws") => {
            let is_taken =
                |at| TcpListener::bind(at).is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
            own_address(url.port_u16().unwrap_or(80), is_taken)
                .map(|at| given.replacen(authority, &at.to_string(), 1))
        }
        // Its certificate would not fit another address.
        Some(_) => None,
    };
    shared.map_or((given.into(), Reach::ThisMachine), |shared| (shared, Reach::ThisNetwork))
}

fn is_udp_taken(at: SocketAddr) -> bool {
    let every: IpAddr =
        if at.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    // Windows lets a socket take one address away from a program that listens on all of them.
    let on_every =
        if cfg!(windows) { UdpSocket::bind((every, at.port())).map(drop) } else { Ok(()) };
    let bound = on_every.and_then(|()| UdpSocket::bind(at));
    bound.is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

/// The best of this machine's addresses at which the server listens too.
fn own_address(port: u16, is_taken: impl Fn(SocketAddr) -> bool) -> Option<SocketAddr> {
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| !interface.is_loopback() && !interface.is_link_local());
    interfaces.sort_by_key(|interface| (!interface.is_oper_up(), rank(interface.ip())));
    interfaces
        .iter()
        .map(|interface| SocketAddr::new(interface.ip(), port))
        .find(|&at| is_taken(at))
}

/// Public addresses come first, then those of homes and offices, and then those that VPNs and
/// containers tend to have. Not every guest has IPv6.
fn rank(ip: IpAddr) -> u8 {
    let IpAddr::V4(ip) = ip else { return 4 };
    match ip.octets() {
        [192, 168, ..] => 1,
        [10, ..] => 2,
        [172, 16..32, ..] | [100, 64..128, ..] => 3,
        _ => 0,
    }
}
