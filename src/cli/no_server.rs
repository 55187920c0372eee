//! Stands in for the operator's subcommands where there is no server, to say why they are missing.

use std::ffi::OsString;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(hide = true, disable_help_flag = true, aliases = [
        "rooms", "kick", "close", "ban", "unban", "bans", "drain", "reload", "config", "token", "key",
    ])]
    Serve {
        #[arg(allow_hyphen_values = true)]
        ignored: Vec<OsString>,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::bail!(if cfg!(target_os = "linux") {
            "this build has no server; build it again with the feature `server`"
        } else {
            "the server and its commands need Linux; run them on a Linux host or in a container"
        })
    }
}
