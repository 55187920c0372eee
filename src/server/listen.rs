//! Binding the configured addresses.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use socket2::Socket;

use super::ServerError;
use crate::net::{Group, SOCKET_BUFFER};
use crate::wire::{DEFAULT_PORT, canonical};

/// A listener is named by one byte, and a wildcard serves any number of addresses.
const MAX_LISTENERS: usize = 64;

/// The kernel frees a killed server's rings, and with them its port, some milliseconds late.
const PORT_GRACE: Duration = Duration::from_millis(400);

/// One group of sockets for each listening address.
pub(super) struct Listeners(Vec<Group>);

impl Listeners {
    pub fn bind(addresses: &[SocketAddr], shards: usize) -> Result<Listeners, ServerError> {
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
        let mut groups = Vec::new();
        for &address in &addresses {
            let claims_ipv4 =
                |other: &SocketAddr| other.is_ipv4() && other.port() == address.port();
            groups.push(bind_patiently(address, !addresses.iter().any(claims_ipv4), shards)?);
        }
        if groups.is_empty() {
            groups.push(bind_everywhere(shards)?);
        }

        let granted = groups[0].granted_buffer()?;
        if granted < SOCKET_BUFFER {
            tracing::warn!(
                "socket buffers are limited to {granted} bytes, so bursts may be lost; \
                 set the sysctls net.core.rmem_max and net.core.wmem_max to {SOCKET_BUFFER}"
            );
        }
        Ok(Listeners(groups))
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.0.iter().map(|group| group.address).collect()
    }

    /// The socket with this index of every group.
    pub fn sockets(&self, index: usize) -> std::io::Result<Vec<Socket>> {
        self.0.iter().map(|group| group.sockets[index].try_clone()).collect()
    }
}

fn overlap(a: SocketAddr, b: SocketAddr) -> bool {
    let same_ip = a.ip() == b.ip() || a.ip().is_unspecified() || b.ip().is_unspecified();
    same_ip && a.is_ipv4() == b.is_ipv4() && a.port() == b.port() && a.port() != 0
}

fn bind_everywhere(shards: usize) -> Result<Group, ServerError> {
    match bind_patiently((Ipv6Addr::UNSPECIFIED, DEFAULT_PORT).into(), true, shards) {
        Err(ServerError::Listen(_, error)) if error.kind() != ErrorKind::AddrInUse => {
            tracing::warn!("serving IPv4 only, because IPv6 is not available ({error})");
            bind_patiently((Ipv4Addr::UNSPECIFIED, DEFAULT_PORT).into(), false, shards)
        }
        bound => bound,
    }
}

fn bind_patiently(
    address: SocketAddr,
    dual_stack: bool,
    shards: usize,
) -> Result<Group, ServerError> {
    let give_up_at = Instant::now() + PORT_GRACE;
    loop {
        match Group::bind(address, dual_stack, shards) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && Instant::now() < give_up_at => {
                std::thread::sleep(PORT_GRACE / 20);
            }
            bound => return bound.map_err(|error| ServerError::Listen(address, error)),
        }
    }
}
