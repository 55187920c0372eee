//! Binding the configured addresses.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use super::net::{Group, SOCKET_BUFFER};
use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::wire::{DEFAULT_PORT, canonical};

/// A listener is named by one byte, and a wildcard serves any number of addresses.
const MAX_LISTENERS: usize = 64;

/// The kernel frees a killed server's rings, and with them its port, some milliseconds late.
const BIND_TIMEOUT: Duration = Duration::from_millis(400);

/// Connections that may wait to be accepted, as when a whole office comes back at once.
const ACCEPT_BACKLOG: i32 = 4096;

/// For each listening address, a group of UDP sockets and a TCP socket for WebSockets.
pub(super) struct Listeners {
    groups: Vec<Group>,
    pub websockets: Vec<TcpListener>,
}

impl Listeners {
    pub fn bind(config: &Config) -> Result<Listeners, ServerError> {
        let addresses = &config.listen;
        if addresses.len() > MAX_LISTENERS {
            return Err(ServerError::Setting("the number of --listen addresses", MAX_LISTENERS));
        }
        let addresses: Vec<_> = addresses.iter().copied().map(canonical).collect();
        for (index, &address) in addresses.iter().enumerate() {
            if let Some(&earlier) =
                addresses[..index].iter().find(|&&other| overlap(other, address))
            {
                return Err(ServerError::Overlap(earlier, address));
            }
        }
        let mut bound = Vec::new();
        for &address in &addresses {
            let claims_ipv4 =
                |other: &SocketAddr| other.is_ipv4() && other.port() == address.port();
            bound.push(bind_patiently(address, !addresses.iter().any(claims_ipv4), config)?);
        }
        if bound.is_empty() {
            bound.push(bind_everywhere(config)?);
        }
        let (groups, websockets): (Vec<_>, Vec<_>) = bound.into_iter().unzip();

        let granted = groups[0].granted_buffer()?;
        if granted < SOCKET_BUFFER {
            tracing::warn!(
                "socket buffers are limited to {granted} bytes, so bursts may be lost; \
                 set the sysctls net.core.rmem_max and net.core.wmem_max to {SOCKET_BUFFER}"
            );
        }
        Ok(Listeners { groups, websockets: websockets.into_iter().flatten().collect() })
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.groups.iter().map(|group| group.address).collect()
    }

    /// For each socket, its index in its group and what the kernel has dropped on the way to it.
    pub fn kernel_drops(&self) -> impl Iterator<Item = (usize, u64)> {
        self.groups.iter().flat_map(|group| group.kernel_drops().enumerate())
    }

    /// The socket with this index of every group.
    pub fn sockets(&self, index: usize) -> std::io::Result<Vec<Socket>> {
        self.groups.iter().map(|group| group.sockets[index].try_clone()).collect()
    }
}

fn overlap(a: SocketAddr, b: SocketAddr) -> bool {
    let same_ip = a.ip() == b.ip() || a.ip().is_unspecified() || b.ip().is_unspecified();
    same_ip && a.is_ipv4() == b.is_ipv4() && a.port() == b.port() && a.port() != 0
}

type Bound = (Group, Option<TcpListener>);

fn bind_everywhere(config: &Config) -> Result<Bound, ServerError> {
    match bind_patiently((Ipv6Addr::UNSPECIFIED, DEFAULT_PORT).into(), true, config) {
        Err(ServerError::Listen(_, error)) if error.kind() != ErrorKind::AddrInUse => {
            tracing::warn!("serving IPv4 only, because IPv6 is not available ({error})");
            bind_patiently((Ipv4Addr::UNSPECIFIED, DEFAULT_PORT).into(), false, config)
        }
        bound => bound,
    }
}

/// Trying again also finds, for port 0, a number that is free for both UDP and TCP.
fn bind_patiently(
    address: SocketAddr,
    dual_stack: bool,
    config: &Config,
) -> Result<Bound, ServerError> {
    let give_up_at = Instant::now() + BIND_TIMEOUT;
    loop {
        let group = Group::bind(address, dual_stack, config.shards, config.gateways())
            .map_err(|error| ServerError::Listen(address, error));
        let bound = group.and_then(|group| {
            let listener =
                config.websocket.then(|| bind_tcp(group.address, dual_stack)).transpose();
            Ok((group, listener.map_err(|error| ServerError::ListenTcp(address, error))?))
        });
        match bound {
            Err(ServerError::Listen(_, error) | ServerError::ListenTcp(_, error))
                if error.kind() == ErrorKind::AddrInUse && Instant::now() < give_up_at =>
            {
                std::thread::sleep(BIND_TIMEOUT / 20);
            }
            bound => return bound,
        }
    }
}

fn bind_tcp(address: SocketAddr, dual_stack: bool) -> std::io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(!dual_stack)?;
    }
    // The connections of a server that has just stopped must not hold the port.
    socket.set_reuse_address(true)?;
    crate::client::os::websocket::limit_segments(&socket);
    socket.bind(&address.into())?;
    socket.listen(ACCEPT_BACKLOG)?;
    Ok(socket.into())
}
