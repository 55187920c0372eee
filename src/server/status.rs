//! What a running server is set to, and whether it is ready. No shard ever takes its lock.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::config::Config;
use super::tls::CurrentCertificate;
use super::webrtc_addresses::WebRtcAddresses;
use crate::ServerKey;

pub(super) struct Status {
    /// As last reloaded.
    pub config: Mutex<Config>,
    /// False while a node waits to be let into its cluster.
    pub is_ready: AtomicBool,
    pub public_key: ServerKey,
    pub certificate: Arc<CurrentCertificate>,
    /// Those being served, with the real port where 0 was asked for.
    pub addresses: Vec<SocketAddr>,
    /// `None` if WebRTC is off.
    pub webrtc: Option<WebRtcAddresses>,
}

impl Status {
    /// Members can join from now on. Scripts wait for this line of the log.
    pub fn announce_ready(&self) {
        self.is_ready.store(true, Relaxed);
        let Config { shards, state_dir, .. } = self.config.lock().clone();
        tracing::info!(shards, ?state_dir, public_key = %self.public_key, "ready");
    }
}
