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

mod admin;
mod config;
mod control_thread;
mod error;
mod inspect;
mod key_file;
mod listen;
mod mailbox;
mod pacer;
mod shard_thread;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;
use std::time::Instant;

pub use config::{Config, Io};
use control_thread::{ControlMail, ControlThread};
use crossbeam_channel::{Receiver, Sender};
pub use error::ServerError;
use inspect::Inspector;
use listen::Listeners;
use mailbox::Mailbox;
use shard_thread::{ShardMail, ShardThread};

use crate::crypto::Random;
use crate::net::{MAX_SHARDS, MmsgDriver};
use crate::relay::{RoomRate, Shard};
use crate::rendezvous::{Limits, Rendezvous};
#[doc(inline)]
pub use crate::rendezvous::{MemberView, RoomView};
use crate::wire::MAX_MEMBERS;

type Ending = Result<(), ServerError>;

/// A running server. Dropping it stops its threads and frees its ports.
pub struct Server {
    listeners: Listeners,
    admin: Option<(SocketAddr, tokio::sync::oneshot::Sender<()>)>,
    inspector: Inspector,
    threads: Vec<JoinHandle<()>>,
    /// Holds the first reason to stop.
    ending: (Sender<Ending>, Receiver<Ending>),
}

impl Server {
    /// Binds the ports and starts the threads. When it returns, members can join.
    pub fn start(config: &Config) -> Result<Server, ServerError> {
        for (name, value, most) in [
            ("--shards", config.shards, MAX_SHARDS),
            ("--room-size", config.room_size, MAX_MEMBERS),
        ] {
            if !(1..=most).contains(&value) {
                return Err(ServerError::Setting(name, most));
            }
        }
        let listeners = Listeners::bind(&config.listen, config.shards)?;
        let bind_admin = |address| {
            TcpListener::bind(address).map_err(|error| ServerError::Admin(address, error))
        };
        let admin = config.admin.map(bind_admin).transpose()?;
        let key = key_file::load_or_create(&config.state_dir)?;
        let public_key = hex::encode(key.public());

        let (control, mail) = Mailbox::new()?;
        let mut server = Server {
            listeners,
            admin: None,
            inspector: Inspector { control, shards: Vec::new() },
            threads: Vec::new(),
            ending: crossbeam_channel::bounded(1),
        };
        server.start_shards(config)?;

        let limits = Limits { room_size: config.room_size, ..Limits::default() };
        let rendezvous =
            Rendezvous::new(Instant::now(), key, config.shards, limits, Random::from_os());
        let thread = ControlThread { rendezvous, mail, shards: server.inspector.shards.clone() };
        let (sockets, waker) =
            (server.listeners.sockets(0)?, server.inspector.control.waker.clone());
        server.spawn("control".into(), move || thread.run(MmsgDriver::new(sockets, &waker)?))?;

        if let Some(listener) = admin {
            let ((stop, stopped), inspector) =
                (tokio::sync::oneshot::channel(), server.inspector.clone());
            let address = listener.local_addr()?;
            server.admin = Some((address, stop));
            server.spawn("admin".into(), move || admin::run(listener, inspector, stopped))?;
            tracing::info!("admin routes on http://{address}");
        }
        for address in server.addresses() {
            tracing::info!("listening on UDP {address}");
        }
        tracing::info!(shards = config.shards, state_dir = ?config.state_dir, %public_key, "ready");
        Ok(server)
    }

    fn start_shards(&mut self, config: &Config) -> Result<(), ServerError> {
        let mut last_choice = None;
        for index in 0..config.shards {
            let (mailbox, mail) = Mailbox::new()?;
            let (waker, control) = (mailbox.waker.clone(), self.inspector.control.clone());
            let shard = Shard::new(index, RoomRate::from_mbit(config.room_mbit));
            let thread = ShardThread { shard, max_pause: config.max_pause, mail, waker, control };
            let (sockets, io) = (self.listeners.sockets(index + 1)?, config.io);
            let (started, outcome) = crossbeam_channel::bounded(1);
            self.inspector.shards.push(mailbox);
            self.spawn(format!("shard-{index}"), move || thread.run(sockets, io, &started))?;

            let Ok(choice) = outcome.recv() else { return self.wait() };
            let choice = choice?;
            if last_choice.as_ref() != Some(&choice) {
                let whose =
                    if index == 0 { String::new() } else { format!(" from shard {index} on") };
                tracing::info!("using the {} driver{whose}, because {}", choice.io, choice.why);
            }
            last_choice = Some(choice);
        }
        Ok(())
    }

    fn spawn(
        &mut self,
        name: String,
        run: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let ending = self.ending.0.clone();
        self.threads.push(std::thread::Builder::new().name(name.clone()).spawn(move || {
            let cause = match catch_unwind(AssertUnwindSafe(run)) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it panicked".into(),
            };
            let _ = ending.try_send(Err(ServerError::Died(name, cause)));
        })?);
        Ok(())
    }

    /// The UDP addresses being served, with the real port where 0 was asked for.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.listeners.addresses()
    }

    /// The address of the admin routes, if they are served.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin.as_ref().map(|&(address, _)| address)
    }

    /// The members and routes of the room with this name, as `/rooms/NAME` gives them.
    pub fn room(&self, name: &str) -> Option<RoomView> {
        let name = name.to_owned();
        self.inspector.ask(move |rendezvous| rendezvous.room(&name)).flatten()
    }

    /// Blocks until [`interrupt`](Self::interrupt) is called, or until a thread dies, which is an
    /// error. Drop the server then.
    pub fn wait(&self) -> Result<(), ServerError> {
        self.ending.1.recv().expect("the server holds a sender")
    }

    /// Makes [`wait`](Self::wait) return.
    pub fn interrupt(&self) {
        let _ = self.ending.0.try_send(Ok(()));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.admin = None;
        self.inspector.control.deliver(ControlMail::Stop);
        self.inspector.shards.iter().for_each(|shard| shard.deliver(ShardMail::Stop));
        for thread in self.threads.drain(..) {
            thread.join().expect("panics are caught inside the thread");
        }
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
