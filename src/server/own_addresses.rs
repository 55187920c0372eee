//! The addresses at which others can reach this server's listeners.

use std::net::{IpAddr, SocketAddr};

pub(super) fn own_addresses(listeners: &[SocketAddr]) -> impl Iterator<Item = SocketAddr> {
    listeners.iter().flat_map(|listener| {
        let ips = match listener.ip() {
            ip if ip.is_unspecified() => behind_wildcard(ip),
            ip => vec![ip],
        };
        ips.into_iter().map(|ip| (ip, listener.port()).into())
    })
}

/// The host's addresses, without those of loopback unless it has no others.
fn behind_wildcard(wildcard: IpAddr) -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let (loopback, others): (Vec<_>, Vec<_>) = interfaces
        .filter(|it| !it.is_link_local() && (wildcard.is_ipv6() || it.ip().is_ipv4()))
        .map(|it| it.ip())
        .partition(IpAddr::is_loopback);
    if others.is_empty() { loopback } else { others }
}
