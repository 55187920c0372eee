//! A server's settings.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use crate::net::MAX_SHARDS;
use crate::relay::RoomRate;
use crate::rendezvous::Rules;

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
    /// Makes every member relay-only, so that none learns another's address.
    pub relay_only: bool,
    /// Where to serve the admin routes over HTTP, if anywhere.
    pub admin: Option<SocketAddr>,
    /// The driver.
    pub io: Io,
    /// Forwarding threads, 1 to 255; one for each core unless changed.
    pub shards: usize,
    /// The most members in one room, 1 to 255; 255 unless changed.
    pub room_size: usize,
    /// The most that is relayed for one room, in millions of bits a second; 256 unless changed.
    pub room_mbit: NonZeroU32,
    /// The longest that a busy shard waits between batches, to send fewer and fuller datagrams;
    /// 2 ms unless changed. A shard that moves under 40,000 datagrams a second never waits.
    pub max_pause: Duration,
    /// Where the server's key is kept. It is created if need be.
    pub state_dir: PathBuf,
}

impl Config {
    /// The default settings, with no admin routes.
    pub fn new(state_dir: impl Into<PathBuf>) -> Config {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Config {
            listen: Vec::new(),
            websocket: true,
            relay_only: false,
            admin: None,
            io: Io::default(),
            shards: cores.min(MAX_SHARDS),
            room_size: Rules::default().room_size,
            room_mbit: RoomRate::DEFAULT_MBIT,
            max_pause: Duration::from_millis(2),
            state_dir: state_dir.into(),
        }
    }
}
