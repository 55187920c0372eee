//! The `pinhole` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

/// musl's own allocator takes one lock for all threads.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::Arguments::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::complain("error", &format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
