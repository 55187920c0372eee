//! `pinhole-load`: puts a relay under load, checks what arrives, and says how long it took.

#![cfg(target_os = "linux")]

mod arguments;
mod bare;
mod capacity;
mod clients;
mod compare;
mod flood;
mod generator;
mod interrupt;
mod lobby;
mod rig;
mod rooms;
mod run;
mod search;
mod soak;
mod tunnel;
mod webrtc;

use std::process::ExitCode;

use clap::Parser;

/// Thousands of members do not fit the processor's caches. This allocator packs them into huge
/// pages where the kernel has them, and is quicker with the vector that each message takes.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Load generator for pinhole
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Sends game traffic through a running server, and reports loss and latency
    Run(run::RunArgs),
    /// Finds how much a running server carries, promptly and at all
    Capacity(capacity::CapacityArgs),
    /// Starts pinhole and other relays on this machine, and measures them side by side
    Compare(Box<compare::Compare>),
    /// Starts pinhole in a network of its own, floods it, and measures what players notice
    Flood(flood::Flood),
    /// Starts pinhole on loopback, wears it with churn, bursts and stalls, and watches its memory
    Soak(soak::Soak),
    /// Starts pinhole on loopback, fills it with public rooms, and measures lists and matches
    Lobby(lobby::Lobby),
    /// Starts pinhole on loopback, fills it with rooms, and times the routes behind the dashboard
    Rooms(rooms::Rooms),
    /// Sends the same datagrams through a tunnel and without one, and reports loss and delay
    Tunnel(tunnel::Measure),
    /// Starts pinhole on loopback, and measures its CPU and memory for members by UDP and by WebRTC
    Webrtc(webrtc::Cost),
    #[command(hide = true)]
    Bare(bare::Bare),
    #[command(hide = true)]
    Pinned(rig::Pinned),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let done = match Command::try_parse().unwrap_or_else(|error| arguments::refuse(&error)) {
        Command::Run(run) => run.run(),
        Command::Capacity(capacity) => capacity.run(),
        Command::Compare(compare) => compare.run(),
        Command::Flood(flood) => flood.run(),
        Command::Soak(soak) => soak.run(),
        Command::Lobby(lobby) => lobby.run(),
        Command::Rooms(rooms) => rooms.run(),
        Command::Tunnel(tunnel) => tunnel.run(),
        Command::Webrtc(cost) => cost.run(),
        Command::Bare(bare) => bare.run(),
        Command::Pinned(pinned) => pinned.run(),
    };
    if let Err(error) = &done {
        eprintln!("error: {error:#}");
    }
    if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
