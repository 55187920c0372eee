//! `pinhole ban`, `pinhole unban` and `pinhole bans`

use std::time::Duration;

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::admin_client::{Answer, encoded};
use super::admin_flags::AdminFlags;
use super::grid;

#[derive(clap::Args)]
pub struct Ban {
    /// An IP address, which in IPv6 stands for its /64, or a network such as 203.0.113.0/24
    address: String,
    /// How long the ban lasts, such as 30m, 12h or 7d [default: until it is lifted]
    #[arg(long, value_name = "TIME", value_parser = pinhole::server::parse_duration)]
    duration: Option<Duration>,
    #[command(flatten)]
    flags: AdminFlags,
}

#[derive(clap::Args)]
pub struct Unban {
    /// The address or network, as it was banned
    address: String,
    #[command(flatten)]
    flags: AdminFlags,
}

#[derive(clap::Args)]
pub struct Bans {
    #[command(flatten)]
    flags: AdminFlags,
}

#[derive(Deserialize)]
struct Banned {
    network: String,
    removed: usize,
}

#[derive(Deserialize)]
struct List {
    bans: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    network: String,
    until: Option<String>,
}

impl Ban {
    pub fn run(self) -> anyhow::Result<()> {
        let (admin, mut route) = (self.flags.client()?, route(&self.address)?);
        let duration = self.duration.map(|it| humantime::format_duration(it).to_string());
        if let Some(duration) = self.duration {
            // The route takes whole seconds in any release, and no spaces.
            route += &format!("?duration={}", duration.as_secs().max(1));
        }
        let answer = admin.accept(admin.send(Method::PUT, &route))?;
        let Banned { network, removed } =
            Banned::deserialize(&answer).map_err(|_| admin.not_pinhole())?;
        let time = duration.map_or("until it is lifted".into(), |it| format!("for {it}"));
        let members = if removed == 1 { "member" } else { "members" };
        let text = format!("banned {network} {time}, and removed {removed} {members}");
        self.flags.report(&answer, &text)
    }
}

impl Unban {
    pub fn run(self) -> anyhow::Result<()> {
        let (admin, address) = (self.flags.client()?, self.address.trim());
        let sent = admin.send(Method::DELETE, &route(address)?);
        let is_unknown = |it: &Answer| it.error().is_some_and(|it| it.starts_with("no such ban"));
        if sent.as_ref().is_ok_and(is_unknown) {
            bail!(
                "there is no ban of exactly {address}; give the network as `pinhole bans` lists it"
            );
        }
        admin.accept_empty(sent)?;
        self.flags.report(&json!({ "lifted": address }), &format!("lifted the ban of {address}"))
    }
}

impl Bans {
    pub fn run(self) -> anyhow::Result<()> {
        let admin = self.flags.client()?;
        let answer = admin.accept(admin.send(Method::GET, "/bans"))?;
        let List { bans } = List::deserialize(&answer).map_err(|_| admin.not_pinhole())?;
        if bans.is_empty() {
            return self.flags.report(&answer, "There are no bans.");
        }
        let rows = bans.into_iter().map(|ban| [ban.network, ban.until.unwrap_or("never".into())]);
        let table = grid::lines([["NETWORK".into(), "ENDS".into()]].into_iter().chain(rows));
        self.flags.report(&answer, &table)
    }
}

/// The server reads the address, and says what is wrong with it.
fn route(address: &str) -> anyhow::Result<String> {
    ensure!(!address.trim().is_empty(), "the address is empty; write it like 203.0.113.5");
    Ok(format!("/bans/{}", encoded(address.trim())))
}
