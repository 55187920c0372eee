//! The strings with which a page reaches this server by WebRTC.

use std::net::SocketAddr;

use super::own_addresses::own_addresses;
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
        self.or(own_addresses(listeners))
    }
}
