//! A running `pinhole serve`.

use std::net::{IpAddr, SocketAddr};

use natlab::{Host, Process};
use serde_json::Value;
use tempfile::TempDir;

use super::PINHOLE;
use super::wait::wait_until;

/// The defaults. Every host has its own ports and loopback, so parallel tests cannot collide.
const PORT: u16 = 7840;
const ADMIN_URL: &str = "http://127.0.0.1:7841";

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Uring,
    Mmsg,
}

pub struct Server<'a> {
    pub host: &'a Host,
    pub shards: usize,
    process: Process,
    _state_dir: TempDir,
}

impl<'a> Server<'a> {
    /// Starts a server on every address of `host`, and waits until it is ready.
    pub fn start(host: &'a Host, driver: Driver, shards: usize) -> Self {
        let state_dir = TempDir::new().unwrap();
        let io = match driver {
            Driver::Uring => "uring",
            Driver::Mmsg => "mmsg",
        };
        let mut command = host.command(PINHOLE);
        command.args(["serve", "--io", io, "--shards", &shards.to_string()]);
        command.arg("--state-dir").arg(state_dir.path());

        let process = Process::spawn(host.name(), &mut command);
        let mut server = Self { host, shards, process, _state_dir: state_dir };
        wait_until("the server to be ready", || {
            assert_eq!(server.process.exit_status(), None, "the server ended; see its log");
            server.get("/healthz")
        });
        server
    }

    /// What a member dials to reach the server at one of its addresses.
    pub fn at(&self, address: impl Into<IpAddr>) -> SocketAddr {
        SocketAddr::new(address.into(), PORT)
    }

    /// The answer of an admin route that must succeed.
    pub fn get_json(&self, path: &str) -> Value {
        let body = self.get(path).unwrap_or_else(|error| panic!("GET {path}: {error}"));
        serde_json::from_str(&body).unwrap_or_else(|error| panic!("GET {path}: {error} in {body}"))
    }

    fn get(&self, path: &str) -> Result<String, String> {
        let mut curl = self.host.command("curl");
        // The user's own curlrc and proxy settings describe a network that the lab cannot reach.
        curl.args(["--disable", "--noproxy", "*"]);
        curl.args(["--silent", "--show-error", "--fail", "--max-time", "10"]);
        let output = curl.arg(format!("{ADMIN_URL}{path}")).output().unwrap();
        if output.status.success() {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    }
}
