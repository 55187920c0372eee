//! `pinhole-load tunnel`: what a tunnel on loopback adds to a game's traffic.

mod echo;
mod tcp;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use pinhole::tunnel::{Forwarding, MAX_DATAGRAM, Protocol, Tunnel};
use pinhole::{Event, Options, Via};
use serde_json::json;

use self::echo::{Echo, Outcome, STAMP};
use crate::arguments::within;

const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Datagrams a second of the light load: so few that every thread sleeps between two.
const LIGHT_RATE: f64 = 200.0;

const SETUP_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Measure {
    /// A server on 127.0.0.1: HOST or HOST:PORT
    server: String,
    /// The heavy load in each direction, in millions of bits of payload a second
    #[arg(long, value_name = "F", default_value_t = 50.0, value_parser = within(0.1..=10_000.0))]
    mbit: f64,
    /// Bytes in each datagram
    #[arg(long, value_name = "BYTES", default_value_t = 1400, value_parser = within(STAMP..=MAX_DATAGRAM))]
    size: usize,
    /// The length of each of the four runs
    #[arg(long, value_name = "S", default_value_t = 5.0, value_parser = within(0.1..=600.0))]
    seconds: f64,
    /// Measures a TCP connection in place of datagrams: a download, and small exchanges
    #[arg(long, conflicts_with_all = ["mbit", "size"])]
    tcp: bool,
    /// Measures the relayed path in place of the direct one
    #[arg(long)]
    relay_only: bool,
    /// Prints one JSON object a run in place of the table
    #[arg(long)]
    json: bool,
}

impl Measure {
    pub fn run(self) -> anyhow::Result<()> {
        if self.tcp { self.run_tcp() } else { self.run_udp() }
    }

    fn run_tcp(&self) -> anyhow::Result<()> {
        let game = tcp::start_game()?;
        let [_host, guest] = self.connect(Protocol::Tcp, game)?;
        let mut stdout = io::stdout();
        if !self.json {
            writeln!(stdout, "| Path | Download, Mbit/s | p50 µs | p99 µs |\n|---|---|---|---|")?;
        }
        for (path, to) in [("plain", game), ("tunnel", guest.addresses()[0])] {
            let tcp::Outcome { mbit, p50_us, p99_us } =
                tcp::measure(to, Duration::from_secs_f64(self.seconds))?;
            let line = match self.json {
                true => json!({"path": path, "mbit": mbit, "p50_us": p50_us, "p99_us": p99_us})
                    .to_string(),
                false => format!("| {path} | {mbit:.0} | {p50_us} | {p99_us} |"),
            };
            writeln!(stdout, "{line}")?;
        }
        Ok(())
    }

    fn run_udp(&self) -> anyhow::Result<()> {
        let echo = Echo::start()?;
        let [_host, guest] = self.connect(Protocol::Udp, echo.address)?;
        let mut stdout = io::stdout();
        if !self.json {
            writeln!(
                stdout,
                "| Load | Path | Mbit/s | Sent | Lost there | Lost back | p50 µs | p99 µs |"
            )?;
            writeln!(stdout, "|---|---|---|---|---|---|---|---|")?;
        }
        let heavy_rate = self.mbit * 1e6 / (8 * self.size) as f64;
        for (load, rate) in [("light", LIGHT_RATE), ("heavy", heavy_rate)] {
            for (path, to) in [("plain", echo.address), ("tunnel", guest.addresses()[0])] {
                let Outcome { sent, arrived, returned, mbit, p50_us, p99_us } =
                    echo.measure(to, self.size, rate, self.seconds)?;
                let (there, back) =
                    (sent.saturating_sub(arrived), arrived.saturating_sub(returned));
                let line = match self.json {
                    true => json!({
                        "load": load, "path": path, "mbit": mbit, "sent": sent,
                        "lost_there": there, "lost_back": back, "p50_us": p50_us, "p99_us": p99_us,
                    })
                    .to_string(),
                    false => format!(
                        "| {load} | {path} | {mbit:.1} | {sent} | {there} | {back} | {p50_us} | {p99_us} |"
                    ),
                };
                writeln!(stdout, "{line}")?;
            }
        }
        Ok(())
    }

    /// A host and its guest, once both directions take the path to be measured.
    fn connect(&self, protocol: Protocol, game: SocketAddr) -> anyhow::Result<[Tunnel; 2]> {
        let room = Options::room(format!("tunnel-{:x}", fastrand::u64(..)));
        let options = room.bind(ANY_PORT).relay_only(self.relay_only);
        let ends = [
            Tunnel::host_with(
                &self.server,
                options.clone(),
                &Forwarding::new().port(protocol, [game]),
            )?,
            Tunnel::join_with(
                &self.server,
                options,
                &Forwarding::new().port(protocol, [ANY_PORT]),
            )?,
        ];
        let via = if self.relay_only { Via::Relay } else { Via::Direct };
        let give_up_at = Instant::now() + SETUP_TIMEOUT;
        for end in &ends {
            while !end.members().iter().any(|other| other.path.via == via) {
                ensure!(
                    Instant::now() < give_up_at,
                    "no {via} path came up; check that the server allows one"
                );
                if let Some(Event::Closed { error: Some(error), .. }) =
                    end.wait(Duration::from_millis(50))
                {
                    bail!(error);
                }
            }
        }
        Ok(ends)
    }
}
