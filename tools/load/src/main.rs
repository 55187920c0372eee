//! `pinhole-load`: puts a relay under load, checks what arrives, and says how long it took.

mod arguments;
mod clients;
mod generator;
mod interrupt;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Load generator for pinhole
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Sends game traffic through a running server, and reports loss and latency
    Run(run::Run),
}

fn main() -> ExitCode {
    let done = match Command::try_parse().unwrap_or_else(|error| arguments::refuse(&error)) {
        Command::Run(run) => run.run(),
    };
    if let Err(error) = &done {
        eprintln!("error: {error:#}");
    }
    if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
