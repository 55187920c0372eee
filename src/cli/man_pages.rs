//! `pinhole man-pages`

use std::path::PathBuf;

use anyhow::Context;

#[derive(clap::Args)]
pub struct ManPages {
    /// The folder for the pages, which is made if it is missing
    folder: PathBuf,
}

impl ManPages {
    pub fn run(self, command: clap::Command) -> anyhow::Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(command, &self.folder))
            .with_context(|| format!("cannot write the pages into {:?}", self.folder))
    }
}
