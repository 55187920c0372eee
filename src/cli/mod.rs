//! The command line: one file for each subcommand.

mod changes;
mod commands;
mod completions;
mod credentials;
mod doctor;
mod escape;
mod interrupt;
mod join;
mod kept_ticket;
mod lines;
mod list;
mod man_pages;
mod membership;
mod network;
#[cfg(not(all(feature = "server", target_os = "linux")))]
mod no_server;
mod output;
mod print;
mod reach;
#[cfg(all(feature = "server", target_os = "linux"))]
mod server;
mod signals;
mod ticket_file;
mod tunnel;

use clap::CommandFactory;
#[cfg(not(all(feature = "server", target_os = "linux")))]
use no_server as server;
pub use output::complain;

/// Connects the players of game rooms: directly where their NATs allow, and through a relay where not
#[derive(clap::Parser)]
#[command(name = "pinhole", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Server(server::Command),
    /// Join a room: broadcast each line of standard input and print what arrives
    // Clap's own usage line puts SERVER where the ROOM is read.
    #[command(
        override_usage = "pinhole join <SERVER> <ROOM|--create|--code <CODE>|--match> [OPTIONS]\n       pinhole join <INVITATION> [OPTIONS]"
    )]
    Join(join::Join),
    /// List a server's public rooms
    List(list::List),
    /// Put an unmodified UDP game online, with no port forwarding
    #[command(subcommand)]
    Tunnel(tunnel::Command),
    /// Tell what this network lets through to a server, and what to expect of it
    Doctor(doctor::Doctor),
    /// Print a script that completes this command in a shell
    Completions(completions::Completions),
    /// Write a man page for this command and each of its subcommands
    ManPages(man_pages::ManPages),
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        match self.command {
            Command::Server(command) => command.run(),
            Command::Join(join) => join.run(),
            Command::List(list) => list.run(),
            Command::Tunnel(tunnel) => tunnel.run(),
            Command::Doctor(doctor) => doctor.run(),
            Command::Completions(completions) => completions.run(Arguments::command()),
            Command::ManPages(pages) => pages.run(Arguments::command()),
        }
    }
}
