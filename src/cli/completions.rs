//! `pinhole completions`

use clap::CommandFactory;

use super::{Arguments, output};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to read the script
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "pinhole", &mut script);
        output(script)
    }
}
