//! Tunnels, which carry a game's own UDP and TCP traffic in place of messages.

use std::ffi::c_char;
use std::net::{Ipv4Addr, SocketAddr};

use pinhole::tunnel::{Forwarding, Protocol, Tunnel};
use pinhole::{Error, MemberId, Options};

use crate::PINHOLE_NAME_SIZE;
use crate::error::{Failure, PinholeError};
use crate::lifetime::{PinholeClient, hand_out, with_client};
use crate::memory::{Growable, Out, put_all, put_number, text_array, texts};
use crate::options::{PinholeOptions, Request, socket_address};
use crate::session::{Kind, Running};
use crate::status::PinholeStatus;

/// An IP address and a port, apart, as engines take them.
#[repr(C)]
pub struct PinholeAddress {
    /// Set it to sizeof(PinholeAddress).
    pub size: u32,
    /// The port.
    pub port: u32,
    /// The address, such as 127.0.0.1 or ::1.
    pub ip: [c_char; PINHOLE_NAME_SIZE],
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers, without padding.
unsafe impl Growable for PinholeAddress {}

fn describe(address: &SocketAddr) -> PinholeAddress {
    PinholeAddress {
        size: 0,
        port: address.port().into(),
        ip: text_array(&address.ip().to_string()),
    }
}

/// No other name is taken, since looking it up could block.
fn game_address(text: &str) -> Result<SocketAddr, Error> {
    let local =
        text.trim().split_once(':').filter(|(host, _)| host.eq_ignore_ascii_case("localhost"));
    match local.and_then(|(_, port)| port.parse().ok()) {
        Some(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        None => socket_address(text),
    }
}

fn plan(
    begin: fn(&str, Options, &Forwarding) -> Result<Tunnel, Error>,
    request: Request,
    addresses: Vec<&str>,
) -> Result<impl FnOnce() -> Result<Running, Error> + use<>, Failure> {
    let mut ports = Forwarding::new();
    for (protocol, address) in addresses.into_iter().map(|text| Protocol::split(text.trim())) {
        ports = ports.port(protocol, [game_address(address)?]);
    }
    Ok(move || begin(&request.server, request.options(), &ports).map(Running::Tunnel))
}

/// Starts a tunnel as the host of a star, whose guests reach the addresses in `to` and no others.
/// Each is IP:PORT or localhost:PORT, where the game's server listens; 127.0.0.1 and ::1 stand for each
/// other. It is for UDP, unless it starts with tcp: or both:. All else is as for pinhole_start.
///
/// A tunnel forwards whether or not it is polled. It has no events of messages, channels, properties or
/// tickets, and keeps the latest 4,096 of the rest. In a named room it joins again by itself, and
/// then gives another PINHOLE_EVENT_JOINED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_tunnel_host(
    server: *const c_char,
    options: *const PinholeOptions,
    to: *const *const c_char,
    to_count: usize,
    client: *mut *mut PinholeClient,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        hand_out(Kind::Tunnel, client, error, || {
            plan(Tunnel::host_with, Request::read(server, options)?, texts(to, to_count, "to")?)
        })
    }
}

/// Starts a tunnel as a guest. What arrives at the first address in `listen` goes to the host's first
/// address, and so on. Port 0 takes a free one. With no address at all, it takes a free port of
/// 127.0.0.1 for each of the host's, once pinhole_tunnel_get_host_ports knows them. All else is as for
/// pinhole_tunnel_host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_tunnel_join(
    server: *const c_char,
    options: *const PinholeOptions,
    listen: *const *const c_char,
    listen_count: usize,
    client: *mut *mut PinholeClient,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        hand_out(Kind::Tunnel, client, error, || {
            let request = Request::read(server, options)?;
            plan(Tunnel::join_with, request, texts(listen, listen_count, "listen")?)
        })
    }
}

/// Lists the addresses that a guest listens on, or that a host forwards to, in the order given. The
/// list may be empty until PINHOLE_EVENT_JOINED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_tunnel_get_addresses(
    client: *mut PinholeClient,
    addresses: *mut PinholeAddress,
    capacity: usize,
    count: *mut usize,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let all = client.session.tunnel()?.map(Tunnel::ports).unwrap_or_default();
            put_all(
                all.iter().map(|port| describe(&port.address)),
                addresses,
                capacity,
                count,
                "addresses",
            )
        })
    }
}

/// How many addresses the host forwards to. On a guest, PINHOLE_NONE until a round trip after it has
/// met the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_tunnel_get_host_ports(
    client: *mut PinholeClient,
    count: *mut usize,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            put_number(client.session.tunnel()?.and_then(Tunnel::host_ports), count, "count")
        })
    }
}

/// On the host, the loopback address from which the game sees this guest, with port 0. PINHOLE_NONE
/// if the guest has none of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_tunnel_get_guest_ip(
    client: *mut PinholeClient,
    member: u64,
    address: *mut PinholeAddress,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let ip = client.session.tunnel()?.and_then(|tunnel| tunnel.guest_ip(MemberId(member)));
            Ok(Out::new(address, "address")?.put_any(ip.map(|ip| describe(&(ip, 0).into()))))
        })
    }
}
