//! The `pinhole` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match cli::Arguments::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
