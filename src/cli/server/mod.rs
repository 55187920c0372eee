//! The subcommands for a server's operator, and what they share.

mod admin_client;
mod admin_flags;
mod bans;
mod config;
mod drain;
mod expel;
mod grid;
mod key;
mod log;
mod reload;
mod reloader;
mod rooms;
mod serve;
mod settings;
mod token;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the rendezvous server and relay
    Serve(serve::Serve),
    /// Show a running server's rooms, or who reaches whom in one of them
    Rooms(rooms::Rooms),
    /// Remove a member from a room of a running server
    Kick(expel::Kick),
    /// Close a room of a running server, which removes everyone in it
    Close(expel::Close),
    /// Keep an address or a network out, and remove the members who use it
    Ban(bans::Ban),
    /// Lift a ban
    Unban(bans::Unban),
    /// List a running server's bans
    Bans(bans::Bans),
    /// Make a node of a cluster move its rooms to the others, and then exit
    Drain(drain::Drain),
    /// Make a running server read its settings and secrets again
    Reload(reload::Reload),
    /// Check the server's settings, and print them as a config file
    Config(config::Config),
    /// Print a token that lets one member join
    Token(token::TokenArgs),
    /// Print the server's public key, for clients to pin; if there is none, make one and say so
    Key(key::Key),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Command::Serve(serve) => serve.run(),
            Command::Rooms(rooms) => rooms.run(),
            Command::Kick(kick) => kick.run(),
            Command::Close(close) => close.run(),
            Command::Ban(ban) => ban.run(),
            Command::Unban(unban) => unban.run(),
            Command::Bans(bans) => bans.run(),
            Command::Drain(drain) => drain.run(),
            Command::Reload(reload) => reload.run(),
            Command::Config(config) => config.run(),
            Command::Token(token) => token.run(),
            Command::Key(key) => key.run(),
        }
    }
}
