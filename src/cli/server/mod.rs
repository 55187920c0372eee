//! The subcommands for a server's operator, and what they share.

mod config;
mod key;
mod log;
mod reload;
mod rooms;
mod serve;
mod settings;
mod token;

use super::{complain, escape, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the rendezvous server and relay
    Serve(serve::Serve),
    /// Show a running server's rooms, or who reaches whom in one of them
    Rooms(rooms::Rooms),
    /// Check the server's settings, and print them as a config file
    Config(config::Config),
    /// Print a token that lets one member join
    Token(token::Token),
    /// Print the server's public key, for clients to pin; the key is made if need be
    Key(key::Key),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Command::Serve(serve) => serve.run(),
            Command::Rooms(rooms) => rooms.run(),
            Command::Config(config) => config.run(),
            Command::Token(token) => token.run(),
            Command::Key(key) => key.run(),
        }
    }
}
