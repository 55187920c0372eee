//! A server's settings.

pub mod address;
pub mod duration;
mod redis_url;
mod reload;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
pub use redis_url::RedisUrl;
pub use reload::{ReloadHandler, Reloaded};
use tungstenite::http::Uri;

use super::auth::TokenKey;
use super::limits::Limits;
use super::net::MAX_SHARDS;
use super::rendezvous::Rules;
use super::tls::{Certificate, CertificateFiles};
use crate::crypto::Password;
use crate::server::error::ServerError;
use crate::wire::{MAX_MEMBERS, MAX_NODE_ADDRESSES, MAX_NODE_URL, Node, canonical};

/// How shards move datagrams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Io {
    /// io_uring where it is allowed and recent enough, else mmsg
    #[default]
    Auto,
    /// io_uring, which needs Linux 6.1 and which containers usually forbid
    Uring,
    /// recvmmsg and sendmmsg, which work everywhere
    Mmsg,
    /// Receives on sockets and sends through AF_XDP, past the firewall; needs CAP_NET_RAW
    XdpSend,
    /// Also receives through AF_XDP; needs CAP_BPF and CAP_NET_ADMIN too
    Xdp,
}

/// A secret that `Debug` does not show.
#[derive(Clone)]
pub struct AdminToken(pub String);

impl std::fmt::Debug for AdminToken {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("AdminToken").finish_non_exhaustive()
    }
}

/// A server's settings. Start from [`Config::new`] and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// UDP addresses to serve. If empty: port 7840 of every address, IPv4 and IPv6. `[::]` takes
    /// IPv4 too, unless an IPv4 address with the same port is listed.
    pub listen: Vec<SocketAddr>,
    /// Whether to take WebSockets on the same TCP ports, for members who cannot use UDP; true
    /// unless changed.
    pub websocket: bool,
    /// Whether to take browsers' WebRTC data channels on the same UDP ports, and to answer members' STUN
    /// requests there; true unless changed.
    pub webrtc: bool,
    /// A PEM file with a certificate and its chain, with which the TCP ports take `wss://` beside
    /// `ws://`. The server notices by itself when it has been renewed.
    pub tls_cert_file: Option<PathBuf>,
    /// A PEM file with that certificate's key, unless the certificate's own file holds it.
    pub tls_key_file: Option<PathBuf>,
    /// Serves a small browser game on those ports.
    pub demo: bool,
    /// Makes every member relay-only, so that none learns another's address.
    pub relay_only: bool,
    /// Where to serve the admin routes over HTTP, if anywhere.
    pub admin: Option<SocketAddr>,
    /// The bearer token of the admin routes, which they must have unless they are on loopback.
    pub admin_token: Option<AdminToken>,
    /// The driver.
    pub io: Io,
    /// The interfaces for the XDP drivers. If empty: every Ethernet interface with an address that is
    /// served.
    pub xdp_interfaces: Vec<String>,
    /// Whether sockets send several datagrams for one recipient as one, by UDP segmentation offload; true
    /// unless changed.
    pub gso: bool,
    /// Forwarding threads, 1 to 255; one for each core unless changed.
    pub shards: usize,
    /// What is allowed.
    pub limits: Limits,
    /// Whoever joins or asks for a list must know it, and have a token too if there are token keys.
    pub password: Option<Password>,
    /// A join needs a token that one of these has signed. With none and no password, the server is open.
    pub token_keys: Vec<TokenKey>,
    /// A token's `aud` must hold one of these names. With none, a token must have no `aud`.
    pub token_audience: Vec<String>,
    /// Reverse proxies whose `X-Forwarded-For` says where a WebSocket comes from.
    pub trusted_proxies: Vec<IpNet>,
    /// The longest that a shard waits between batches while the network has no room for what it sends, so
    /// that it sends fewer and fuller datagrams; 2 ms unless changed. Otherwise it never waits.
    pub max_pause: Duration,
    /// Where the server keeps its key, its bans and removals, and the month's count of traffic. It
    /// is created if need be.
    pub state_dir: PathBuf,
    /// Makes the server a node of the cluster whose directory is there.
    pub redis: Option<RedisUrl>,
    /// Where players reach this server: one to four addresses, which a node must have. A lone server
    /// tells them to browsers for WebRTC. Port 0 stands for that of the first address served.
    pub advertise: Vec<SocketAddr>,
    /// The `ws://` or `wss://` URL of this node's WebSocket, if that has TLS or is behind a proxy.
    pub advertise_url: Option<String>,
    /// The longest that a node takes to move its rooms away; 25 s unless changed.
    pub drain_timeout: Duration,
}

impl Config {
    /// The default settings, with no admin routes.
    pub fn new(state_dir: impl Into<PathBuf>) -> Config {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Config {
            listen: Vec::new(),
            websocket: true,
            webrtc: true,
            tls_cert_file: None,
            tls_key_file: None,
            demo: false,
            relay_only: false,
            admin: None,
            admin_token: None,
            io: Io::default(),
            xdp_interfaces: Vec::new(),
            gso: true,
            shards: cores.min(MAX_SHARDS),
            limits: Limits::default(),
            password: None,
            token_keys: Vec::new(),
            token_audience: Vec::new(),
            trusted_proxies: Vec::new(),
            max_pause: Duration::from_millis(2),
            state_dir: state_dir.into(),
            redis: None,
            advertise: Vec::new(),
            advertise_url: None,
            // Kubernetes waits 30 s for a process to exit.
            drain_timeout: Duration::from_secs(25),
        }
    }

    pub(super) fn rules(&self) -> Rules {
        Rules {
            limits: self.limits,
            relay_only: self.relay_only,
            password: self.password.clone(),
            token_keys: self.token_keys.clone(),
            token_audience: self.token_audience.clone(),
        }
    }

    /// The number of WebRTC threads.
    pub(super) fn gateways(&self) -> usize {
        if self.webrtc { self.shards } else { 0 }
    }

    /// The advertised addresses of a server that serves this port.
    pub(super) fn advertised(&self, port: u16) -> Vec<SocketAddr> {
        let with_port = |address: &SocketAddr| match address.port() {
            0 => canonical((address.ip(), port).into()),
            port => canonical((address.ip(), port).into()),
        };
        self.advertise.iter().map(with_port).collect()
    }

    /// How players reach this server, which serves this port, if it is in a cluster.
    pub(super) fn node(&self, port: u16) -> Option<Node> {
        let url = self.advertise_url.as_deref().map(Into::into);
        self.redis.as_ref().map(|_| Node { addresses: self.advertised(port).into(), url })
    }

    /// Whether every setting is in its range, and any TLS certificate can be used.
    /// [`Server::start`](super::Server::start) and [`Server::reload`](super::Server::reload) begin with this.
    pub fn check(&self) -> Result<(), ServerError> {
        let room_size = self.limits.room_size as usize;
        for (name, value, most) in
            [("--shards", self.shards, MAX_SHARDS), ("--room-size", room_size, MAX_MEMBERS)]
        {
            if !(1..=most).contains(&value) {
                return Err(ServerError::Setting(name, most));
            }
        }
        if self.limits.monthly_gb.is_nan() || self.limits.monthly_gb < 0.0 {
            return Err(ServerError::BadBudget);
        }
        self.check_cluster().map_err(ServerError::ClusterSetting)?;
        self.check_tcp().map_err(ServerError::TcpSetting)?;
        self.load_certificate()?;
        self.check_guards(self.admin)
    }

    pub(super) fn load_certificate(&self) -> Result<Option<Certificate>, ServerError> {
        let load = |chain: &PathBuf| {
            let key = self.tls_key_file.as_ref().unwrap_or(chain).clone();
            CertificateFiles { chain: chain.clone(), key }.load()
        };
        self.tls_cert_file.as_ref().map(load).transpose()
    }

    fn check_tcp(&self) -> Result<(), &'static str> {
        if self.tls_key_file.is_some() && self.tls_cert_file.is_none() {
            Err("a TLS key needs its certificate; pass --tls-cert-file too")
        } else if self.tls_cert_file.is_some() && !self.websocket {
            Err("TLS is for the TCP port, which --no-websocket closes; leave out one of the two")
        } else if self.demo && !self.websocket {
            Err(
                "the demo is served on the TCP port, which --no-websocket closes; leave out one of the two",
            )
        } else {
            Ok(())
        }
    }

    fn check_cluster(&self) -> Result<(), &'static str> {
        let is_vague =
            |address: &SocketAddr| address.ip().is_unspecified() || address.ip().is_multicast();
        let is_websocket = |url: &String| {
            let is_whole =
                |uri: Uri| matches!(uri.scheme_str(), Some("ws" | "wss")) && uri.host().is_some();
            url.len() <= MAX_NODE_URL && url.parse().is_ok_and(is_whole)
        };
        let needs_cluster =
            !self.advertise.is_empty() && !self.webrtc || self.advertise_url.is_some();
        if self.redis.is_none() && needs_cluster {
            Err("only a node of a cluster advertises itself; pass --redis too, or no --advertise")
        } else if self.redis.is_some() && self.advertise.is_empty() {
            Err("a node must say where players reach it; pass its public address as --advertise")
        } else if self.advertise.len() > MAX_NODE_ADDRESSES {
            Err("a node can advertise four addresses; give one for IPv4 and one for IPv6")
        } else if self.advertise.iter().any(is_vague) {
            Err("players cannot dial that --advertise; give this node's public IP address")
        } else if !self.advertise_url.iter().all(is_websocket) {
            Err(
                "--advertise-url is no WebSocket's URL of up to 255 bytes; write it as wss://host/path",
            )
        } else {
            Ok(())
        }
    }

    /// Whether the admin token will do for routes that are served there.
    pub(super) fn check_guards(&self, admin: Option<SocketAddr>) -> Result<(), ServerError> {
        let exposed = admin.filter(|admin| !admin.ip().to_canonical().is_loopback());
        let Some(AdminToken(token)) = &self.admin_token else {
            return exposed.map_or(Ok(()), |admin| Err(ServerError::AdminUnguarded(admin)));
        };
        if token.is_empty() || token.trim_ascii() != token || token.contains(char::is_control) {
            return Err(ServerError::BadAdminToken);
        }
        Ok(())
    }
}
