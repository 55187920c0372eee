//! `pinhole join`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, bail};
use pinhole::{Client, Error, Event, MemberId, Options, ServerKey, Ticket};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::print::Printer;
use super::{Network, lines};

/// Soon enough for Ctrl-C to feel immediate.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Join {
    #[command(flatten)]
    network: Network,
    /// The room, which is created if need be
    room: String,
    /// Your name in the room [default: the token's, or a random one]
    #[arg(long)]
    name: Option<String>,
    /// The JWT from the game's backend, for a server that demands one
    #[arg(long, value_name = "JWT", env = "PINHOLE_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// Refuse any server but the one with this key, as `pinhole key` prints it; may be repeated
    #[arg(long, value_name = "KEY")]
    server_key: Vec<ServerKey>,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Keep a ticket in this file; after a crash, the same command then takes its place back at once
    #[arg(long, value_name = "FILE", requires = "name")]
    ticket_file: Option<PathBuf>,
    /// Use only the relay, and reveal your address to no other member
    #[arg(long)]
    relay_only: bool,
    /// Deliver every line, of up to 1 MiB, in order, or fail
    #[arg(long)]
    reliable: bool,
    /// Encrypt messages from end to end with a secret that all members share; the variable keeps it out of `ps`
    #[arg(
        long,
        value_name = "TEXT",
        env = "PINHOLE_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    secret: Option<String>,
}

impl Join {
    pub fn run(self) -> anyhow::Result<()> {
        let mut options = Options::room(self.room).relay_only(self.relay_only);
        options = options.reliable_backlog(lines::BACKLOG);
        if let Some(secret) = self.secret {
            options = options.secret(secret);
        }
        if let Some(name) = self.name {
            options = options.name(name);
        }
        if let Some(token) = self.token {
            options = options.token(token);
        }
        options = self.server_key.into_iter().fold(options, Options::server_key);
        if let Some(address) = self.network.bind {
            options = options.bind(address);
        }
        if let Some(url) = self.network.websocket {
            options = options.websocket(url);
        }
        if let Some(ticket) = self.ticket_file.as_deref().map(load_ticket).transpose()?.flatten() {
            options = options.ticket(ticket);
        }
        let client = Arc::new(Client::join(&self.network.server, options)?);
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }

        // The thread may stay blocked on its input, so its outcome comes by a channel.
        let (sender, (tell, input_outcome)) = (client.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let broadcast =
                if self.reliable { lines::broadcast_reliably } else { lines::broadcast };
            let _ = tell.send(broadcast(&sender, io::stdin().lock()));
            sender.leave();
        });

        let mut printer = Printer::new(self.json);
        let mut output_outcome = Ok(());
        let mut missed = None;
        loop {
            let event = client.wait(SIGNAL_CHECK);
            let loser = event.as_ref().and_then(who_missed_lines);
            missed =
                missed.or(loser.map(|id| printer.name(id).map_or(id.to_string(), str::to_owned)));
            match event {
                Some(Event::Closed { error: Some(Error::Undelivered(_)), .. }) => break,
                Some(Event::Closed { error: Some(error), .. }) => return Err(error.into()),
                Some(Event::Closed { .. }) => break,
                Some(Event::Ticket { ticket, .. }) => {
                    if let Some(path) = &self.ticket_file
                        && let Err(error) = save_ticket(path, &ticket)
                    {
                        client.leave();
                        return Err(error);
                    }
                }
                Some(event) => output_outcome = output_outcome.and_then(|()| printer.print(&event)),
                None => {}
            }
            if output_outcome.is_err() || interrupted.load(Ordering::Relaxed) {
                client.leave();
            }
        }
        if let Some(name) = missed {
            bail!("{name:?} may not have got every line; send them again when it is back");
        }
        match output_outcome {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => input_outcome.try_recv().unwrap_or(Ok(())),
        }
    }
}

fn who_missed_lines(event: &Event) -> Option<MemberId> {
    match *event {
        Event::MemberLeft { id, unacknowledged: 1.., .. }
        | Event::ChannelsReset { with: id, unacknowledged: 1.., .. }
        | Event::Closed { error: Some(Error::Undelivered(id)), .. } => Some(id),
        _ => None,
    }
}

/// `None` if there is no such file, or only an empty one.
fn load_ticket(path: &Path) -> anyhow::Result<Option<Ticket>> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.with_context(|| format!("cannot read the ticket file {path:?}"))?,
    };
    let ticket = (!text.trim().is_empty()).then(|| text.parse().ok());
    ticket
        .map(|ticket| {
            ticket.with_context(|| {
                format!("{path:?} does not hold a ticket; name another file, or delete it")
            })
        })
        .transpose()
}

/// A crash leaves the old ticket or the new one, and only the owner can read either.
fn save_ticket(path: &Path, ticket: &Ticket) -> anyhow::Result<()> {
    let save = || {
        let mut file =
            tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        writeln!(file, "{ticket}")?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    save().with_context(|| {
        format!("cannot write the ticket file {path:?}; name one in a writable directory")
    })
}
