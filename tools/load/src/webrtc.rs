//! `pinhole-load webrtc`: what a member by WebRTC costs the server, beside one by UDP.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::ProgressBar;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::time::clock_gettime;
use nix::unistd::Pid;
use serde::Serialize;

use crate::arguments::within;
use crate::clients::Pinhole;
use crate::generator::{Fleet, Idle, Layout, Network, Offer, Outcome};
use crate::interrupt;
use crate::rig::{Binary, Server, pin_to};

const WARM_UP: Duration = Duration::from_millis(250);

/// Members who play before the first reading of memory, which then holds the buffers that do not depend
/// on their number.
const FEW: usize = 16;

#[derive(clap::Args)]
pub struct Cost {
    /// Members, first all by UDP and then all by WebRTC
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = within(2..=15_000usize))]
    clients: usize,
    /// Members in a room
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = within(2..=pinhole::MAX_MEMBERS))]
    room_size: usize,
    /// Broadcasts of 100 bytes per member per second
    #[arg(long, value_name = "F", default_value_t = 10.0, value_parser = within(0.1..=1000.0))]
    hz: f64,
    /// How long to measure each transport
    #[arg(long, value_name = "S", default_value_t = 10.0, value_parser = within(0.1..=600.0))]
    seconds: f64,
    #[command(flatten)]
    binary: Binary,
    /// Prints one JSON object for each transport in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Figures {
    transport: &'static str,
    /// The server's share of its core.
    cpu: f64,
    cpu_us_per_join: f64,
    bytes_per_member: f64,
    rooms: Outcome,
}

impl Cost {
    pub fn run(self) -> anyhow::Result<()> {
        interrupt::catch()?;
        let allowed = sched_getaffinity(Pid::from_raw(0))?;
        let mut cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let cores = cores.next().zip(cores.next()).context("this takes two cores")?;
        let mut out = io::stdout();
        if !self.json {
            let heading =
                "transport  of a core  a delivery    a join  a member     loss      p50      p99";
            writeln!(out, "{heading}")?;
        }
        for (transport, network) in [("udp", Network::Udp), ("webrtc", Network::WebRtc)] {
            let figures = self.measure(transport, &network, cores)?;
            if self.json {
                writeln!(out, "{}", serde_json::to_string(&figures)?)?;
                continue;
            }
            let Figures { cpu, cpu_us_per_join, bytes_per_member, rooms, .. } = figures;
            writeln!(
                out,
                "{transport:9} {:9.1}% {:8.2} µs {cpu_us_per_join:6.0} µs {:5.1} KiB {:7.3}% {:5} µs {:5} µs",
                100.0 * cpu,
                1e6 * cpu / rooms.per_second,
                bytes_per_member / 1024.0,
                100.0 * rooms.loss,
                rooms.latency.p50_us,
                rooms.latency.p99_us,
            )?;
            if let Some(why) = rooms.generator.limit {
                writeln!(out, "The generator is the limit: {why}. The server may do better.")?;
            }
        }
        Ok(())
    }

    /// All of a new server's threads share the first core, and the generator has the second.
    fn measure(
        &self,
        transport: &'static str,
        network: &Network,
        cores: (usize, usize),
    ) -> anyhow::Result<Figures> {
        pin_to(cores.0)?;
        let server = Server::start(&self.binary, "auto", Ipv4Addr::LOCALHOST)?;
        pin_to(cores.1)?;
        let join = |clients| {
            let (protocol, layout) =
                (Pinhole::new(server.address, network), Layout::relayed(clients, self.room_size));
            Fleet::join(network, &protocol, layout, ProgressBar::hidden())
        };
        let offer = |window| Offer {
            hz: self.hz,
            size: 100,
            warm_up: Duration::ZERO,
            window,
            deadline: Duration::from_secs(1),
            patience: Duration::from_secs(1),
            seed: 0,
            idle: Idle::Spin,
        };
        let clock = server.process.cpu_clock()?;
        let cpu_seconds = || clock_gettime(clock).map(|it| Duration::from(it).as_secs_f64());

        join(FEW)?.offer(&offer(WARM_UP))?;
        let (bytes_before, before_joins) = (server.process.resident_bytes()?, cpu_seconds()?);
        let mut fleet = join(self.clients)?;
        let joins = cpu_seconds()? - before_joins;
        fleet.offer(&offer(WARM_UP))?;
        let (started, before) = (Instant::now(), cpu_seconds()?);
        let rooms = fleet.offer(&offer(Duration::from_secs_f64(self.seconds)))?;
        let cpu = (cpu_seconds()? - before) / started.elapsed().as_secs_f64();
        rooms.ensure_intact()?;
        let growth = server.process.resident_bytes()?.saturating_sub(bytes_before);
        Ok(Figures {
            transport,
            cpu,
            cpu_us_per_join: 1e6 * joins / self.clients as f64,
            bytes_per_member: growth as f64 / self.clients as f64,
            rooms,
        })
    }
}
