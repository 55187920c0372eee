//! The server, for a program that wants to run one in its own process. Linux only.
//!
//! ```
//! use pinhole::server::{Config, Server};
//!
//! # let state_dir = tempfile::tempdir()?;
//! let mut config = Config::new(state_dir.path());
//! config.listen = vec!["127.0.0.1:0".parse()?];
//! let server = Server::start(&config)?;
//! println!("serving on {}", server.addresses()[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accept;
mod admin;
pub(crate) mod auth;
mod cluster;
pub(crate) mod config;
mod demo;
mod error;
pub(crate) mod handoff;
pub(crate) mod limits;
mod listeners;
mod log_limiter;
pub(crate) mod net;
mod own_addresses;
mod queues;
pub(crate) mod relay;
pub(crate) mod rendezvous;
mod start;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod tls;
mod unlinked;
pub(crate) mod webrtc;
mod webrtc_addresses;
mod websocket;

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

pub use auth::{TokenKey, check_token, mint_token};
pub use config::duration::parse_duration;
pub use config::{AdminToken, Config, Io, RedisUrl, ReloadHandler, Reloaded};
use crossbeam_channel::{Receiver, Sender};
use error::Ending;
pub use error::ServerError;
use handoff::WebRtcUpdate;
pub use limits::Limits;
use listeners::Listeners;
pub use net::MAX_SHARDS;
use net::xdp::Xdp;
use queues::{ControlMail, Queues, ShardMail};
use rendezvous::Rendezvous;
pub use rendezvous::{MemberView, PathView, RoomView};
use status::Status;
use store::state_dir::StateDirLock;
use store::{Store, key_file};

use crate::ServerKey;
pub use crate::crypto::Password;

/// The public key of the server with this state directory. If there is no key yet, one is made.
pub fn public_key(state_dir: &std::path::Path) -> Result<ServerKey, ServerError> {
    Ok(ServerKey(*key_file::load_or_create(state_dir)?.public()))
}

/// Like [`public_key`], but it makes none.
pub fn stored_public_key(state_dir: &std::path::Path) -> Result<Option<ServerKey>, ServerError> {
    Ok(key_file::load(state_dir)?.map(|key| ServerKey(*key.public())))
}

/// The last part of the [WebRTC addresses](Server::webrtc_addresses) of the server with this state
/// directory. If there is no key yet, one is made.
pub fn webrtc_fingerprint(state_dir: &std::path::Path) -> Result<String, ServerError> {
    Ok(webrtc::Certificate::of(&key_file::load_or_create(state_dir)?).fingerprint())
}

/// The threads, in the order in which they stop: each has last words for the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Control,
    Shard,
    WebRtc,
    Resolver,
    Side,
    WebSocket,
    Tls,
    Store,
}

/// A running server. Dropping it tells the members to resume with the next one, stops its threads
/// and frees its ports.
pub struct Server {
    admin: Option<SocketAddr>,
    queues: Queues,
    status: Arc<Status>,
    listeners: Arc<Listeners>,
    store: Arc<Store>,
    /// With the XDP drivers, until the shards have stopped.
    xdp: Option<Xdp>,
    running: Vec<(Role, JoinHandle<()>)>,
    /// Dropping it stops the side thread.
    side_thread: Option<tokio::sync::oneshot::Sender<()>>,
    /// Holds the first reason to stop.
    ending: (Sender<Ending>, Receiver<Ending>),
    /// Is released after the threads have stopped.
    _state_dir_lock: Option<StateDirLock>,
}

impl Server {
    /// Binds the ports and starts the threads. When it returns, members can join. A node of a
    /// cluster takes a second for that, or 3 to 4 s if it is the first or follows a crash. It is
    /// an error if a node cannot reach Redis; one that should wait for it needs [`launch`](Self::launch).
    pub fn start(config: &Config) -> Result<Server, ServerError> {
        let (enrolment, enrolled) = crossbeam_channel::bounded(1);
        let server = Server::start_threads(config, None, enrolment)?;
        if config.redis.is_some() {
            enrolled.recv().unwrap_or_else(|_| server.wait())?;
        }
        Ok(server)
    }

    /// Like [`start`](Self::start), but a node joins its cluster in the background, and keeps trying
    /// while Redis is away. `/healthz` tells when it has joined, and [`wait`](Self::wait) gives the
    /// error if the directory refuses it. `POST /reload` calls `on_reload`, and gives 501 without one.
    pub fn launch(
        config: &Config,
        on_reload: Option<ReloadHandler>,
    ) -> Result<Server, ServerError> {
        Server::start_threads(config, on_reload, crossbeam_channel::bounded(1).0)
    }

    fn join(&mut self, role: Role) {
        for (_, thread) in self.running.extract_if(.., |(other, _)| *other == role) {
            thread.join().expect("panics are caught inside the thread");
        }
    }

    /// Takes over the limits, token keys, trusted proxies, admin token, drain timeout and `relay_only` of these
    /// settings, for joins and messages from now on, and reads their TLS certificate. The others need a
    /// restart. On an error nothing changes.
    pub fn reload(&self, config: &Config) -> Result<(), ServerError> {
        config.check()?;
        config.check_guards(self.admin)?;
        let certificate = config.load_certificate()?;
        self.store.set_budget(config.limits.monthly_gb)?;
        self.status.certificate.set(certificate);
        let mut running = self.status.config.lock();
        *running = Config { redis: running.redis.take(), ..config.clone() };
        drop(running);
        self.queues.tell_webrtc(WebRtcUpdate::Limits(config.limits.into()));
        let rules = config.rules();
        self.queues.ask_blocking(move |rendezvous| rendezvous.set_rules(rules));
        Ok(())
    }

    /// The UDP addresses being served, with the real port where 0 was asked for.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.status.addresses.clone()
    }

    /// What a web page must know to reach this server by WebRTC, as `webrtc://HOST:PORT/FINGERPRINT`. There
    /// is one for each advertised address, or else for each of the host's own, and none if WebRTC is off.
    /// The fingerprint lasts as long as the server's key.
    pub fn webrtc_addresses(&self) -> Vec<String> {
        self.status.webrtc.iter().flat_map(|it| it.of_listeners(&self.status.addresses)).collect()
    }

    /// The address of the admin routes, if they are served.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin
    }

    /// The members and routes of the room with this name, as `/rooms/NAME` gives them.
    pub fn room(&self, name: &str) -> Option<RoomView> {
        let name = name.to_owned();
        self.queues.ask_blocking(move |rendezvous| rendezvous.room(&name)).flatten()
    }

    /// Blocks until [`interrupt`](Self::interrupt) is called, until a drain is over, or until a
    /// thread dies, which is an error, as is a node's refusal by its cluster. Drop or
    /// [`stop`](Self::stop) the server then.
    pub fn wait(&self) -> Result<(), ServerError> {
        self.ending.1.recv().expect("the server holds a sender")
    }

    /// Starts to move all rooms to other nodes, after which [`wait`](Self::wait) returns. With no
    /// other node that is at once.
    pub fn drain(&self) {
        let config = self.status.config.lock().clone();
        if config.redis.is_none() {
            return self.interrupt();
        }
        tracing::info!("draining");
        let drain = move |it: &mut Rendezvous| it.drain(Instant::now(), config.drain_timeout);
        // A control thread that is stuck cannot drain.
        self.queues.ask_blocking(drain).unwrap_or_else(|| self.interrupt());
    }

    /// Makes [`wait`](Self::wait) return.
    pub fn interrupt(&self) {
        let _ = self.ending.0.try_send(Ok(()));
    }

    /// Does what dropping does, and gives an error if some of the state could never be written.
    pub fn stop(mut self) -> Result<(), ServerError> {
        self.stop_threads();
        let mut files = self.store.write_statuses().into_iter();
        files.try_for_each(|file| {
            file.error.map_or(Ok(()), |error| Err(ServerError::Unwritten(file.path, error)))
        })
    }

    /// A second call does nothing.
    fn stop_threads(&mut self) {
        if self.side_thread.is_none() {
            return;
        }
        self.queues.control.deliver(ControlMail::Stop);
        self.join(Role::Control);
        self.queues.shards.iter().for_each(|shard| shard.deliver(ShardMail::Stop));
        self.join(Role::Shard);
        self.queues.webrtc.iter().for_each(|thread| thread.stop());
        self.join(Role::WebRtc);
        self.xdp.take().inspect(Xdp::stop);
        self.join(Role::Resolver);
        self.side_thread = None;
        self.join(Role::Side);
        self.join(Role::WebSocket);
        self.join(Role::Tls);
        self.store.stop();
        self.join(Role::Store);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop_threads();
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Server")
            .field("addresses", &self.addresses())
            .finish_non_exhaustive()
    }
}
