//! `pinhole key`

use std::io::ErrorKind;
use std::net::{Ipv6Addr, SocketAddr};

use anyhow::Context;
use pinhole::server::{public_key, stored_public_key, webrtc_fingerprint};
use pinhole::{DEFAULT_PORT, ServerKey};
use ureq::http::Method;
use url::Url;

use super::admin_client::AdminClient;
use super::settings::{self, Flags};
use crate::cli::output::{complain, output};

#[derive(clap::Args)]
#[command(args = settings::flags_for(&["state_dir", "admin"]))]
pub struct Key {
    #[command(flatten)]
    flags: Flags,
    /// Print instead what a web page needs to reach the server by WebRTC at this public address or name
    #[arg(long, value_name = "HOST[:PORT]", value_parser = with_port)]
    webrtc_host: Option<String>,
}

impl Key {
    /// The default state directory is in the caller's home, which a service does not use. So unless
    /// the settings name a directory, the running server's word counts.
    pub fn run(self) -> anyhow::Result<()> {
        let settings = self.flags.load(&mut settings::warn)?;
        let names_directory = settings.origin("state_dir").is_some();
        let admin =
            settings.admin().filter(|_| !names_directory || settings.origin("admin").is_some());
        let running = admin.and_then(|admin| Some((admin, running_key(admin)?)));
        if let Some((admin, (key, fingerprint))) = running.clone().filter(|_| !names_directory) {
            complain("note", &format!("this is the key of the server that runs at {admin}"));
            return self.print(key, || fingerprint.context("that server has WebRTC turned off"));
        }

        let state_dir = settings.state_dir()?;
        let stored = stored_public_key(state_dir)?;
        let key = stored.map_or_else(|| public_key(state_dir), Ok)?;
        if stored.is_none() || !names_directory {
            let origin = if stored.is_none() { "made a new key" } else { "this is the key" };
            let scope = "only a server with that --state-dir has it";
            complain("note", &format!("{origin} in {state_dir:?}; {scope}"));
        }
        if let Some((admin, (other, _))) = running.filter(|(_, (other, _))| *other != key) {
            settings::warn(format!("the server that runs at {admin} has another key: {other}"));
        }
        self.print(key, || Ok(webrtc_fingerprint(state_dir)?))
    }

    fn print(
        &self,
        key: ServerKey,
        fingerprint: impl FnOnce() -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        output(match &self.webrtc_host {
            Some(host) => format!("webrtc://{host}/{}\n", fingerprint()?),
            None => format!("{key}\n"),
        })
    }
}

fn with_port(text: &str) -> Result<String, &'static str> {
    let text = text.parse::<Ipv6Addr>().map_or(text.into(), |ip| format!("[{ip}]"));
    let url = Url::parse(&format!("webrtc://{text}")).ok();
    let is_bare = |url: &Url| !text.contains(['/', '?', '#', '@']) && url.port() != Some(0);
    let write = |url: Url| Some(format!("{}:{}", url.host()?, url.port().unwrap_or(DEFAULT_PORT)));
    url.filter(is_bare).and_then(write).ok_or("give an IP address or a name, as HOST or HOST:PORT")
}

/// With its WebRTC fingerprint, if it has one. Warns if something is there and does not tell.
fn running_key(admin: SocketAddr) -> Option<(ServerKey, Option<String>)> {
    let client = AdminClient::without_token(admin);
    let cause = match client.send(Method::GET, "/key") {
        Err(ureq::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => return None,
        Err(error) => error.to_string(),
        Ok(answer) => {
            let (status, json) = (answer.status, client.accept(Ok(answer)).unwrap_or_default());
            match json["public_key"].as_str().map(str::parse) {
                Some(Ok(key)) => {
                    return Some((key, json["webrtc_fingerprint"].as_str().map(Into::into)));
                }
                _ => format!("it answers {status}"),
            }
        }
    };
    settings::warn(format!(
        "a server at {admin} may have another key, but does not tell ({cause}); look for \
         public_key in its log"
    ));
    None
}
