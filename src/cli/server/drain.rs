//! `pinhole drain`

use serde_json::json;
use ureq::http::Method;

use super::admin_flags::AdminFlags;

#[derive(clap::Args)]
pub struct Drain {
    #[command(flatten)]
    flags: AdminFlags,
}

impl Drain {
    pub fn run(self) -> anyhow::Result<()> {
        let admin = self.flags.client()?;
        admin.accept_empty(admin.send(Method::POST, "/drain"))?;
        let text = "draining; the node moves its rooms away, and then exits";
        self.flags.report(&json!({ "draining": true }), text)
    }
}
