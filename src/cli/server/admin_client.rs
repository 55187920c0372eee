//! Requests to the admin routes of a running server.

use std::fmt::Display;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Method, Request};

use super::settings::{self, Settings};

/// The server waits a second for members, five for a thread that is stuck, ten for a reload, and
/// fifteen for its disk. Its own account of each must come first.
const TIMEOUT: Duration = Duration::from_secs(25);

/// In bytes. The largest room, with the longest names, comes to about 30 MB.
const MAX_ANSWER: u64 = 64 << 20;

pub struct AdminClient {
    pub address: SocketAddr,
    pub token: Option<String>,
}

pub struct Answer {
    pub status: u16,
    /// `None` if the body is not JSON.
    json: Option<Value>,
}

impl Answer {
    pub fn error(&self) -> Option<&str> {
        self.json.as_ref()?["error"].as_str()
    }
}

impl AdminClient {
    /// With the address and the token that the settings name.
    pub fn new(settings: &Settings) -> anyhow::Result<AdminClient> {
        let admin = settings.admin().context("the admin routes are off; name them with --admin")?;
        let token = settings.admin_token(&mut settings::warn)?;
        Ok(AdminClient { token, ..AdminClient::without_token(admin) })
    }

    pub fn without_token(mut address: SocketAddr) -> AdminClient {
        // A server on every address is on loopback too.
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        AdminClient { address, token: None }
    }

    /// The token goes to that address alone: through no proxy, and after no redirect.
    pub fn send(&self, method: Method, route: &str) -> Result<Answer, ureq::Error> {
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{route}", self.address));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let agent =
            config.http_status_as_error(false).timeout_global(Some(TIMEOUT)).build().new_agent();
        // Without a body of known length a POST is sent in chunks, which the routes refuse.
        let mut response = agent.run(request.body("")?)?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec()?;
        Ok(Answer { status: response.status().as_u16(), json: serde_json::from_slice(&body).ok() })
    }

    /// The JSON of an answer with status 200. All else becomes an error that names the cure.
    pub fn accept(&self, sent: Result<Answer, ureq::Error>) -> anyhow::Result<Value> {
        let admin = self.address;
        let answer = sent.map_err(|error| {
            anyhow!("cannot ask {admin}: {error}; check that the server runs, and its --admin")
        })?;
        match (answer.status, answer.error()) {
            (200, _) => answer.json.ok_or_else(|| self.not_pinhole()),
            (401, _) if self.token.is_none() => {
                bail!("{admin} demands a token; pass --admin-token-file")
            }
            (401, _) => {
                bail!("{admin} refuses the token; give the server's own --admin-token-file")
            }
            (status, Some(said)) => bail!("{admin} answers {status}: {said}"),
            (_, None) => Err(self.not_pinhole()),
        }
    }

    /// Likewise for an action whose answer has no body. Says whether it is done, as against under way.
    pub fn accept_empty(&self, sent: Result<Answer, ureq::Error>) -> anyhow::Result<bool> {
        match sent {
            Ok(Answer { status: 204, .. }) => Ok(true),
            Ok(Answer { status: 202, .. }) => Ok(false),
            other => self.accept(other).and_then(|_| Err(self.not_pinhole())),
        }
    }

    pub fn not_pinhole(&self) -> anyhow::Error {
        anyhow!("{} does not answer as pinhole's admin routes do; check --admin", self.address)
    }
}

/// A name as part of a route.
pub fn encoded(name: &str) -> impl Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}
