//! The flags of the commands that act on a running server: where it is, and how to print the outcome.

use serde_json::Value;

use super::admin_client::AdminClient;
use super::settings::{self, Flags};
use crate::cli::escape;
use crate::cli::output::output;

#[derive(clap::Args)]
#[command(args = settings::flags_for(&["admin", "admin_token_file"]))]
pub struct AdminFlags {
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

impl AdminFlags {
    pub fn client(&self) -> anyhow::Result<AdminClient> {
        AdminClient::new(&self.flags.load(&mut settings::warn)?)
    }

    /// Prints one of the two.
    pub fn report(&self, json: &Value, text: &str) -> anyhow::Result<()> {
        output(match self.json {
            true => escape::json(&json.to_string()) + "\n",
            false => text.lines().map(|line| escape::text(line) + "\n").collect(),
        })
    }
}
