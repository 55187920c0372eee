//! `pinhole key`

use super::output;
use super::settings::{self, Flags};

#[derive(clap::Args)]
#[command(args = settings::flags_for(&["state_dir"]))]
pub struct Key {
    #[command(flatten)]
    flags: Flags,
}

impl Key {
    pub fn run(self) -> anyhow::Result<()> {
        let settings = self.flags.load(&mut settings::warn)?;
        output(format!("{}\n", pinhole::server::public_key(settings.state_dir()?)?))
    }
}
