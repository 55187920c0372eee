//! `pinhole join`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use anyhow::{Context, bail};
use pinhole::{Client, Error, Event, MemberId, Options, Ticket};

use super::interrupt::{self, Interrupt};
use super::lines;
use super::membership::Membership;
use super::print::Printer;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Join {
    #[command(flatten)]
    membership: Membership,
    /// The room's name; it is opened if need be
    #[arg(group = "which")]
    room: Option<String>,
    /// Create a room, own it, and print its code
    #[arg(long, group = "which")]
    create: bool,
    /// Join a created room
    #[arg(long, group = "which")]
    code: Option<String>,
    /// The most members of the created room, you included
    #[arg(long, value_name = "N", conflicts_with_all = ["room", "code"], value_parser = clap::value_parser!(u8).range(1..))]
    limit: Option<u8>,
    /// Be the host of a star, in which guests reach only you
    #[arg(long, visible_alias = "star", conflicts_with = "guest")]
    host: bool,
    /// Join only a star, in which you reach only its host
    #[arg(long, conflicts_with = "create")]
    guest: bool,
    /// Take the lines /lock, /unlock, /limit N and /remove NAME for the owner's commands
    #[arg(long)]
    commands: bool,
    /// Deliver every line, of up to 1 MiB, in order, or fail
    #[arg(long)]
    reliable: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Keep a ticket in this file; after a crash, the same command then takes its place back at once
    #[arg(long, value_name = "FILE")]
    ticket_file: Option<PathBuf>,
}

impl Join {
    fn options(&self) -> Options {
        let room = self.room.as_ref().map(Options::room).or(self.code.as_ref().map(Options::code));
        let room =
            self.limit.into_iter().fold(room.unwrap_or_else(Options::create), Options::limit);
        let room = match (self.host, self.guest) {
            (true, _) => room.host(),
            (_, true) => room.guest(),
            _ => room,
        };
        self.membership.options(room).reliable_backlog(lines::BACKLOG)
    }

    pub fn run(self) -> anyhow::Result<()> {
        let mut options = self.options();
        if let Some(ticket) = self.ticket_file.as_deref().map(load_ticket).transpose()?.flatten() {
            options = options.ticket(ticket);
        }
        let client = Arc::new(Client::join(&self.membership.network.server, options)?);
        let interrupt = Interrupt::catch()?;

        // The thread may stay blocked on its input, so its outcome comes by a channel.
        let (sender, (tell, input_outcome)) = (client.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let broadcast =
                if self.reliable { lines::broadcast_reliably } else { lines::broadcast };
            let _ = tell.send(broadcast(&sender, io::stdin().lock(), self.commands));
            sender.leave();
        });

        let mut printer = Printer::new(self.json);
        let mut output_outcome = Ok(());
        let mut missed = None;
        loop {
            let event = client.wait(interrupt::CHECK);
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
            if output_outcome.is_err() || interrupt.has_come() {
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
