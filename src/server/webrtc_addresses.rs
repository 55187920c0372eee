//! The strings with which a page reaches this server by WebRTC.

use std::net::{IpAddr, SocketAddr};

use super::webrtc::Certificate;
use crate::wire::canonical;

pub(super) struct WebRtcAddresses {
    pub certificate: Certificate,
    pub advertised: Vec<SocketAddr>,
}

impl WebRtcAddresses {
    /// For the advertised addresses, or else for these.
    pub fn or(&self, own: impl IntoIterator<Item = SocketAddr>) -> Vec<String> {
        // An IPv6 scope means nothing on another machine.
        let write =
            |it: SocketAddr| self.certificate.address(canonical((it.ip(), it.port()).into()));
        match self.advertised.is_empty() {
            true => own.into_iter().map(write).collect(),
            false => self.advertised.iter().copied().map(write).collect(),
        }
    }

    /// For the advertised addresses, or else for those at which these listeners can be reached.
    pub fn of_listeners(&self, listeners: &[SocketAddr]) -> Vec<String> {
        self.or(listeners.iter().flat_map(|listener| {
            let ips = match listener.ip() {
                ip if ip.is_unspecified() => behind_wildcard(ip),
                ip => vec![ip],
            };
            ips.into_iter().map(|ip| (ip, listener.port()).into())
        }))
    }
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
