//! The command line: one file for each subcommand.

mod join;
mod print;
#[cfg(all(feature = "server", target_os = "linux"))]
mod serve;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

/// Connects the players of game rooms: directly where their NATs allow, and through a relay where not
#[derive(clap::Parser)]
#[command(name = "pinhole", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the rendezvous server and relay
    #[cfg(all(feature = "server", target_os = "linux"))]
    Serve(serve::Serve),
    /// Join a room: broadcast each line of standard input and print what arrives
    Join(join::Join),
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        match self.command {
            #[cfg(all(feature = "server", target_os = "linux"))]
            Command::Serve(serve) => serve.run(),
            Command::Join(join) => join.run(),
        }
    }
}

/// Reads an address to bind: `ip:port`, `host:port`, an IP address alone, or a port alone (`9000` or
/// `:9000`). `default` fills in what is left out.
fn local_address(text: &str, default: SocketAddr) -> Result<SocketAddr, String> {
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
