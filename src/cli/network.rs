//! The arguments that say how to reach a server, and from which local address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use pinhole::Options;

/// How a member reaches its server.
#[derive(clap::Args)]
pub struct Network {
    /// The server: HOST or HOST:PORT, an invitation, or a ws:// or wss:// URL to use only that WebSocket
    pub server: String,
    /// The WebSocket to use if UDP fails, for a server behind a reverse proxy [default: the server's TCP port]
    #[arg(long, value_name = "URL")]
    pub websocket: Option<String>,
    /// Local UDP address [default: any free port on every address]
    #[arg(long, value_name = "ADDR", value_parser = bind_address)]
    pub bind: Option<SocketAddr>,
}

impl Network {
    pub fn options(&self, options: Options) -> Options {
        let options = self.bind.into_iter().fold(options, Options::bind);
        self.websocket.iter().fold(options, Options::websocket)
    }
}

fn bind_address(text: &str) -> Result<SocketAddr, String> {
    local_address(text, (Ipv4Addr::UNSPECIFIED, 0).into())
}

/// Reads an address to bind: `ip:port`, `host:port`, an IP address alone, or a port alone (`9000` or
/// `:9000`). `default` fills in what is left out.
pub fn local_address(text: &str, default: SocketAddr) -> Result<SocketAddr, String> {
    let text = text.trim();
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok(SocketAddr::new(default.ip(), port));
    }
    if let Ok(ip) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(SocketAddr::new(ip, default.port()));
    }
    let found = text.to_socket_addrs().map(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok().flatten().ok_or_else(|| "write it as IP:PORT, [IPV6]:PORT, IP or PORT".into())
}
