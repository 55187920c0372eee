//! A relay that can be measured, and how each kind is started.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use anyhow::Context;
use serde::Serialize;

use crate::clients::{Bare, CREDENTIAL, Pinhole, Protocol, Turn, TurnPath};
use crate::generator::Layout;
use crate::rig::Process;

/// The peer and the floor that the targets name.
pub const COTURN: &str = "coturn";
pub const BARE_MMSG: &str = "bare-mmsg";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Pinhole,
    Turn(TurnPath),
    Bare,
}

#[derive(Serialize)]
pub struct Contender {
    pub name: String,
    pub version: Option<String>,
    /// The way that a message takes through it.
    pub path: String,
    /// With placeholders such as `{port}`, which are filled in at each start.
    pub command: Vec<String>,
    /// What `{dir}/config` holds, with the same placeholders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<&'static str>,
    #[serde(skip)]
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub struct Start {
    pub core: usize,
    /// A bare relay has no joins to learn its rooms from.
    pub layout: Layout,
    pub shards: usize,
    /// Whether it runs only while nothing else wants its core.
    pub yielding: bool,
}

/// A running contender.
pub struct Relay {
    pub process: Process,
    /// Only pinhole listens there.
    pub admin: SocketAddr,
    address: SocketAddr,
    kind: Kind,
}

impl Contender {
    pub fn new(name: &str, kind: Kind, command: Vec<String>) -> Contender {
        let path = match kind {
            Kind::Pinhole => "encrypted; one upload a broadcast; bundles for each recipient".into(),
            Kind::Turn(path) => format!("plaintext; one upload a delivery; {}", path.describe()),
            Kind::Bare => "no protocol; one upload a broadcast; one datagram a delivery".into(),
        };
        Contender { name: name.into(), version: None, path, command, config: None, kind }
    }

    pub fn start(&self, start: Start) -> anyhow::Result<Relay> {
        let dir = tempfile::Builder::new().prefix("pinhole-load-").tempdir()?;
        let address = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let admin = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let values = [
            ("{port}", address.port().to_string()),
            ("{admin}", admin.to_string()),
            ("{dir}", dir.path().to_str().context("TMPDIR must be valid UTF-8")?.into()),
            ("{credential}", CREDENTIAL.into()),
            ("{shards}", start.shards.to_string()),
            ("{clients}", start.layout.clients.to_string()),
            ("{room_size}", start.layout.room_size.to_string()),
            ("{mixed}", start.layout.mixed.to_string()),
        ];
        let fill = |text: &str| {
            values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
        };
        if let Some(config) = self.config {
            std::fs::write(dir.path().join("config"), fill(config))?;
        }
        let scheduling: &[_] = if start.yielding { &["chrt", "--idle", "0"] } else { &[] };
        let words = scheduling.iter().copied().chain(self.command.iter().map(String::as_str));
        let process = Process::spawn(&words.map(fill).collect::<Vec<_>>(), Some(start.core), dir)?;
        process.await_port(address)?;
        Ok(Relay { process, admin, address, kind: self.kind })
    }
}

impl Relay {
    /// For one fleet of this layout.
    pub fn protocol(&self, layout: Layout) -> Box<dyn Protocol> {
        match self.kind {
            Kind::Pinhole => Box::new(Pinhole::new(self.address)),
            Kind::Turn(path) => Box::new(Turn::new(self.address, path, layout)),
            Kind::Bare => Box::new(Bare { server: self.address }),
        }
    }
}
