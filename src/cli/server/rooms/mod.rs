//! `pinhole rooms`

mod draw;
mod grid;
mod matrix;
mod view;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pinhole::wire::Name;
use serde_json::Value;

use super::settings::{self, Flags};
use super::{escape, output};

/// The server waits a second for members, and five for a thread that is stuck.
const TIMEOUT: Duration = Duration::from_secs(15);

/// In bytes. The largest room, with the longest names, comes to about 30 MB.
const MAX_ANSWER: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(args = settings::flags_for(&["admin", "admin_token_file"]))]
pub struct Rooms {
    /// The room to draw [default: list all rooms]
    name: Option<String>,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
    /// Give every path's figures, also in a room of more than 16
    #[arg(long, requires = "name", conflicts_with = "json")]
    full: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Rooms {
    pub fn run(self) -> anyhow::Result<()> {
        let settings = self.flags.load(&mut settings::warn)?;
        let admin = settings.admin().context("the admin routes are off; name them with --admin")?;
        let (admin, token) = (reachable(admin), settings.admin_token(&mut settings::warn)?);
        let route = match &self.name {
            Some(name) => {
                Name::new(name).map_err(pinhole::Error::RoomName)?;
                format!("/rooms/{}?paths", utf8_percent_encode(name, NON_ALPHANUMERIC))
            }
            None => "/rooms".into(),
        };
        let (status, body) = get(admin, &route, token.as_deref()).map_err(|error| {
            anyhow!("cannot ask {admin}: {error}; check that the server runs, and its --admin")
        })?;
        let foreign =
            || anyhow!("{admin} does not answer as pinhole's admin routes do; check --admin");
        let answer = serde_json::from_slice::<Value>(&body);
        let said = answer.as_ref().ok().and_then(|answer| answer["error"].as_str());
        match (status, said, &self.name) {
            (200, ..) => {}
            (401, ..) if token.is_none() => {
                bail!("{admin} demands a token; pass --admin-token-file")
            }
            (401, ..) => {
                bail!("{admin} refuses the token; give the server's own --admin-token-file")
            }
            (404, Some("no such room"), Some(name)) => {
                bail!("there is no room {name:?}; `pinhole rooms` lists them")
            }
            (_, Some(said), _) => bail!("{admin} answers {status}: {said}"),
            (_, None, _) => return Err(foreign()),
        }
        let answer = answer.map_err(|_| foreign())?;
        let drawn = match self.name {
            _ if self.json => Ok(escape::json(&answer.to_string()) + "\n"),
            Some(_) => serde_json::from_value(answer).map(|room| draw::room(&room, self.full)),
            None => serde_json::from_value(answer).map(|list| draw::list(&list)),
        };
        output(drawn.map_err(|_| foreign())?)
    }
}

/// A server on every address is on loopback too.
fn reachable(mut admin: SocketAddr) -> SocketAddr {
    match admin {
        _ if !admin.ip().is_unspecified() => {}
        SocketAddr::V4(_) => admin.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => admin.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    admin
}

/// The token goes to that address alone: through no proxy, and after no redirect.
fn get(admin: SocketAddr, route: &str, token: Option<&str>) -> Result<(u16, Vec<u8>), ureq::Error> {
    let mut request = ureq::get(format!("http://{admin}{route}"));
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let request = request.config().proxy(None).max_redirects(0).http_status_as_error(false);
    let mut response = request.timeout_global(Some(TIMEOUT)).build().call()?;
    let body = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec()?;
    Ok((response.status().as_u16(), body))
}
