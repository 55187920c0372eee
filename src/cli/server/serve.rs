//! `pinhole serve`

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, anyhow};
use parking_lot::{Mutex, RwLock};
use pinhole::server::Server;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::log::Log;
use super::reloader::Reloader;
use super::settings::{self, Flags, Settings};

/// Stopping takes a fraction of this, unless a thread is stuck or waits for one that has died.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

const NO_THREAD: &str = "cannot start a thread; raise the process's limits";

/// The threads that wait for signals outlive the server.
type Shared = Arc<RwLock<Option<Server>>>;

#[derive(clap::Args)]
#[command(args = settings::all_flags())]
pub struct Serve {
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    /// Once the log has started this ends the process itself, since printing an error could block.
    pub fn run(self) -> anyhow::Result<()> {
        let mut warnings = Vec::new();
        let (settings, loaded) = self.flags.load_what_is_good(&mut |text| warnings.push(text));
        let log = Log::start(settings.log_format, settings.log_level).context(NO_THREAD)?;
        warnings.into_iter().for_each(|warning| tracing::warn!("{warning}"));

        let outcome = loaded.and_then(|()| serve(self.flags, settings, log.clone()));
        log.finish(outcome.as_ref().err());
        std::process::exit(outcome.is_err().into())
    }
}

fn serve(flags: Flags, settings: Settings, log: Log) -> anyhow::Result<()> {
    let config = settings.server_config(&mut |warning| tracing::warn!("{warning}"))?;
    // Each WebSocket takes a descriptor, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files, which bounds WebSockets: {error}");
    }
    let (mut stops, mut hangups) = (Signals::new([SIGINT, SIGTERM])?, Signals::new([SIGHUP])?);
    let server = Shared::default();
    let reloader = Arc::new(Mutex::new(Reloader { flags, log, settings, config: config.clone() }));
    let reloaded_server = server.clone();
    let reload = move || {
        reloader.lock().reload(|config| {
            Ok(reloaded_server.read().as_ref().context("the server is stopping")?.reload(config)?)
        })
    };
    // The lock makes a reload that comes during the launch wait for it.
    let mut launching = server.write();
    *launching = Some(Server::launch(&config, Some(Box::new(reload.clone())))?);
    drop(launching);
    if config.password.is_some() {
        tracing::info!("the server demands a password");
    }
    match config.token_keys.len() {
        0 if config.password.is_some() => {}
        0 => tracing::warn!(
            "the server is open: anyone can join any room; to keep strangers out, pass --password-file or --token-secret-file"
        ),
        token_keys => tracing::info!(token_keys, "the server demands tokens"),
    }

    // Apart, so that a file that is slow to read cannot hold up a stop.
    spawn("signals", &server, move |server| {
        // A second signal cuts a drain short.
        let mut stop: fn(&Server) = Server::drain;
        for _ in stops.forever() {
            server.read().iter().for_each(std::mem::replace(&mut stop, Server::interrupt));
        }
    })?;
    spawn("reload", &server, move |_| hangups.forever().for_each(|_| drop(reload())))?;

    let ending = server.read().iter().try_for_each(Server::wait);
    tracing::info!("stopping");
    let (done, stopped) = mpsc::channel();
    spawn("stop", &server, move |server| {
        let stopping = server.write().take();
        let _ = done.send(stopping.map_or(Ok(()), Server::stop));
    })?;
    let stored = match stopped.recv_timeout(STOP_TIMEOUT) {
        Ok(stored) => stored.map_err(Into::into),
        Err(_) => Err(anyhow!(
            "a thread does not stop, so the last changes to the state may not have been written; \
             check the state directory's disk"
        )),
    };
    if let (Err(_), Err(error)) = (&ending, &stored) {
        tracing::warn!("{error}");
    }
    ending?;
    stored
}

fn spawn(
    name: &str,
    server: &Shared,
    run: impl FnOnce(Shared) + Send + 'static,
) -> anyhow::Result<()> {
    let (thread, server) = (std::thread::Builder::new().name(name.into()), server.clone());
    thread.spawn(move || run(server)).map(drop).context(NO_THREAD)
}
