//! `pinhole-load flood`: what players notice of a flood of junk or handshakes.
//!
//! The command runs itself again on a host of the NAT lab, which has no way out. There it starts
//! the server, so it takes no address and can flood nothing else.

mod attack;
mod trial;

use std::io::{self, Write};
use std::process::Stdio;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use natlab::Lab;

use self::attack::Kind;
use self::trial::Trial;
use crate::arguments::within;
use crate::interrupt;
use crate::rig::Binary;

#[derive(clap::Args)]
pub struct Flood {
    /// Datagrams a second
    #[arg(long, value_name = "N", default_value_t = 50_000, value_parser = within(1..=1_000_000u32))]
    rate: u32,
    /// How long to measure each kind
    #[arg(long, value_name = "S", default_value_t = 5.0, value_parser = within(0.1..=600.0))]
    seconds: f64,
    /// The kinds of flood, each against a new server [default: all]
    #[arg(long, value_name = "KIND,...", value_enum, value_delimiter = ',')]
    only: Vec<Kind>,
    /// Members of the running rooms, who share one address
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = within(2..=100_000usize))]
    clients: usize,
    /// The server's driver
    #[arg(long, default_value = "auto", value_parser = ["auto", "uring", "mmsg"])]
    io: String,
    #[command(flatten)]
    binary: Binary,
    /// Prints one JSON object for each kind in place of the table
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true)]
    in_the_lab: bool,
}

impl Flood {
    pub fn run(self) -> anyhow::Result<()> {
        interrupt::catch()?;
        if self.in_the_lab { self.measure() } else { enter_the_lab() }
    }

    fn measure(&self) -> anyhow::Result<()> {
        let kinds = if self.only.is_empty() { Kind::value_variants() } else { &self.only };
        let (mut out, mut misses) = (io::stdout(), Vec::new());
        if !self.json {
            writeln!(out, "{}", Trial::HEADING)?;
        }
        for &kind in kinds {
            let trial = Trial::run(self, kind)?;
            match self.json {
                true => writeln!(out, "{}", serde_json::to_string(&trial)?)?,
                false => writeln!(out, "{trial}")?,
            }
            misses.extend(trial.misses(self.rate).map(|miss| format!("{kind}: {miss}")));
        }
        ensure!(misses.is_empty(), "missed: {}", misses.join("; "));
        Ok(())
    }
}

fn enter_the_lab() -> anyhow::Result<()> {
    let host = Lab::new().public_host("flooded");
    host.add_crowd();
    let mut command = host.command(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).arg("--in-the-lab").stdin(Stdio::null());
    let status = command.status().context("cannot enter the lab")?;
    drop(host);
    // It has said what went wrong.
    std::process::exit(status.code().with_context(|| format!("the flood ended with {status}"))?)
}
