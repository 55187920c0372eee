//! `pinhole serve`

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use pinhole::DEFAULT_PORT;
use pinhole::server::{Config, Io, Server};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::local_address;

const DEFAULT_ADMIN_PORT: u16 = 7841;

#[derive(clap::Args)]
pub struct Serve {
    /// Address to serve, UDP and TCP; may be repeated [default: port 7840 of every address, IPv4 and IPv6]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Vec<SocketAddr>,
    /// HTTP address of /healthz, /rooms and /stats
    #[arg(long, value_name = "ADDR", value_parser = admin_address, default_value = "127.0.0.1:7841")]
    admin: SocketAddr,
    /// How shards move datagrams
    #[arg(long, value_enum, default_value_t)]
    io: Io,
    /// Forwarding threads [default: one for each core]
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// The most members in one room [default: 255]
    #[arg(long, value_name = "N")]
    room_size: Option<u32>,
    /// Relay everything, so that no member learns another's address
    #[arg(long)]
    relay_only: bool,
    /// Do not take WebSockets on the TCP port of the same number
    #[arg(long)]
    no_websocket: bool,
    /// The most that is relayed for one room, in Mbit/s [default: 256]
    #[arg(long, value_name = "N")]
    room_mbit: Option<u32>,
    /// The longest that a busy shard waits between batches, in microseconds; 0 never waits [default: 2000]
    #[arg(long, value_name = "N")]
    max_pause_us: Option<u64>,
    /// Where the server's key is kept [default: $XDG_STATE_HOME/pinhole or ~/.local/state/pinhole]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        logs.with_max_level(self.log_level).log_internal_errors(false).init();

        let state_dir = self.state_dir.or_else(default_state_dir);
        let mut config =
            Config::new(state_dir.context("there is no home directory; pass --state-dir")?);
        config.listen = self.listen;
        config.admin = Some(self.admin);
        config.io = self.io;
        config.relay_only = self.relay_only;
        config.websocket = !self.no_websocket;
        config.shards = self.shards.unwrap_or(config.shards);
        config.limits.room_size = self.room_size.unwrap_or(config.limits.room_size);
        config.limits.room_mbit = self.room_mbit.unwrap_or(config.limits.room_mbit);
        config.max_pause = self.max_pause_us.map_or(config.max_pause, Duration::from_micros);

        // Each WebSocket takes a descriptor, and the usual soft limit is 1,024.
        rlimit::increase_nofile_limit(u64::MAX)?;
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let (server, listening) = (Server::start(&config)?, signals.handle());
        std::thread::scope(|scope| {
            scope.spawn(|| signals.forever().for_each(|_| server.interrupt()));
            let ending = server.wait();
            listening.close();
            ending
        })?;
        tracing::info!("stopping");
        Ok(())
    }
}

fn default_state_dir() -> Option<PathBuf> {
    let xdg = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(xdg.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("pinhole"))
}

fn listen_address(text: &str) -> Result<SocketAddr, String> {
    local_address(text, (Ipv6Addr::UNSPECIFIED, DEFAULT_PORT).into())
}

fn admin_address(text: &str) -> Result<SocketAddr, String> {
    local_address(text, (Ipv4Addr::LOCALHOST, DEFAULT_ADMIN_PORT).into())
}
