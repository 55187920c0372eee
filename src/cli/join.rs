//! `pinhole join`

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, bail};
use pinhole::{Client, Condition, Error, Event, Invitation, MemberId, Options};
use serde_json::json;

use super::changes::Changes;
use super::interrupt::{self, Interrupt};
use super::kept_ticket::KeptTicket;
use super::lines;
use super::membership::Membership;
use super::print::Printer;
use super::ticket_file::TicketFile;

/// From an interrupt to the end of the process, even if its output is blocked. Leaving takes 3.5 s at most.
const EXIT_WITHIN: Duration = Duration::from_secs(4);

const NO_ROOM: &str = "no room is given; add <ROOM|--create|--code <CODE>|--match>, or give an invitation as the server\n";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which"))]
pub struct Join {
    #[command(flatten)]
    membership: Membership,
    /// The room's name; it is opened if need be [default: the invitation's room]
    #[arg(group = "which")]
    room: Option<String>,
    /// Create a room, own it, and print its code
    #[arg(long, group = "which")]
    create: bool,
    /// Join a created room, by its code or an invitation
    #[arg(long, group = "which")]
    code: Option<String>,
    /// Take a seat in the fullest public room that fits, or else create one
    #[arg(long = "match", group = "which")]
    quick_match: bool,
    /// Match only rooms with KEY=VALUE, KEY!=VALUE, KEY<N, KEY<=N, KEY>N or KEY>=N; may be repeated
    #[arg(long = "where", value_name = "COND", conflicts_with_all = ["room", "code", "create"])]
    conditions: Vec<Condition>,
    /// Let anyone find the created room in a list or by a match
    #[arg(long, conflicts_with_all = ["room", "code"])]
    public: bool,
    /// Take direct paths in a public room too, which shows your address to the strangers in it
    #[arg(long, conflicts_with = "relay_only")]
    share_address: bool,
    /// A property for the room if it is new, which a public room lists; may be repeated
    #[arg(long, value_name = "KEY=VALUE", conflicts_with = "code", value_parser = property)]
    set: Vec<(String, String)>,
    /// The most members of the created or matched room, you included
    #[arg(long, value_name = "N", conflicts_with_all = ["room", "code"], value_parser = clap::value_parser!(u8).range(1..))]
    limit: Option<u8>,
    /// Be the host of a star, in which guests reach only you
    #[arg(long, visible_alias = "star", conflicts_with = "guest")]
    host: bool,
    /// Join only a star, in which you reach only its host
    #[arg(long, conflicts_with = "create")]
    guest: bool,
    /// When you have gone as the host, let a volunteer take your place
    #[arg(long, requires = "host")]
    host_migration: bool,
    /// Offer to become a star's host in place of another
    #[arg(long)]
    volunteer: bool,
    /// Take lines that begin with a slash for commands, such as /set KEY VALUE, /me KEY VALUE and /lock; /help lists them
    #[arg(long)]
    commands: bool,
    /// Deliver every line, of up to 1 MiB, in order, or fail
    #[arg(long)]
    reliable: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Keep the ticket that takes the seat back after a crash in this file [default: in your state directory]
    #[arg(long, value_name = "FILE")]
    ticket_file: Option<PathBuf>,
}

impl Join {
    fn room(&self) -> Result<Options, Error> {
        let invitation = Invitation::detect(&self.membership.network.server)?;
        Ok(match (&self.room, &self.code, invitation) {
            (Some(room), ..) => Options::room(room),
            (_, Some(code), _) => Options::code(code),
            _ if self.quick_match => Options::quick_match(),
            _ if self.create => Options::create(),
            (.., Some(invitation)) => Options::invited(&invitation),
            // Clap cannot make an argument required by the value of another.
            _ => clap::Error::raw(clap::error::ErrorKind::MissingRequiredArgument, NO_ROOM).exit(),
        })
    }

    fn options(&self) -> Result<Options, Error> {
        let mut room = self.room()?;
        room = self.limit.into_iter().fold(room, Options::limit);
        room = self.conditions.iter().cloned().fold(room, Options::filter);
        room = self.set.iter().fold(room, |room, (key, value)| room.property(key, value.as_str()));
        room = room.public(self.public).share_address(self.share_address);
        room = room.host_migration(self.host_migration).volunteer(self.volunteer);
        let room = match (self.host, self.guest) {
            (true, _) => room.host(),
            (_, true) => room.guest(),
            _ => room,
        };
        Ok(self.membership.options(room).reliable_backlog(lines::BACKLOG))
    }

    fn kept_ticket(&self) -> KeptTicket {
        let Join { membership, room, code, limit, host, guest, public, set, .. } = self;
        let search = self.quick_match.then(|| format!("{:?}", self.conditions));
        let which = json!([room, code, limit, host, guest, public, set, search]);
        KeptTicket::recover(&json!(["join", membership.identity(), which]))
    }

    /// Gives the client with its first events, or `None` if it was interrupted before it got in.
    fn enter(
        &self,
        options: &Options,
        kept: &mut KeptTicket,
    ) -> anyhow::Result<Option<(Client, VecDeque<Event>, Interrupt)>> {
        let server = &self.membership.network.server;
        let mut client = Client::start(server, kept.offer(options))?;
        let interrupt = Interrupt::catch()?;
        loop {
            let events = first_events(&client, interrupt);
            let owner = client.room().and_then(|room| room.owner);
            match events {
                Err(error) if kept.discard_after(&error) => {}
                // The room of a creator who has timed out goes on under another owner.
                Ok(Some(_)) if self.create && owner != client.id() && kept.discard() => {}
                events => return Ok(events?.map(|events| (client, events, interrupt))),
            }
            drop(client);
            client = Client::start(server, options.clone())?;
        }
    }

    pub fn run(self) -> anyhow::Result<()> {
        let options = self.options()?;
        let mut file = self.ticket_file.clone().map(TicketFile::new);
        let mut kept = if file.is_some() { KeptTicket::default() } else { self.kept_ticket() };
        let saved = file.as_ref().map(TicketFile::load).transpose()?.flatten();
        let options = saved.into_iter().fold(options, Options::ticket);
        let Some((client, mut first, interrupt)) = self.enter(&options, &mut kept)? else {
            return Ok(());
        };
        let client = Arc::new(client);

        // This thread may be stuck in printing when the interrupt comes.
        let leaver = client.clone();
        std::thread::spawn(move || {
            interrupt.wait(None);
            leaver.leave();
            std::thread::sleep(EXIT_WITHIN);
            std::process::exit(if leaver.flush(Duration::ZERO) { 0 } else { 1 });
        });

        let (changes, refusals) = Changes::new();
        let changes = Arc::new(changes);
        let commanded = self.commands.then(|| changes.clone());

        // The thread may stay blocked on its input, so its outcome comes by a channel.
        let (sender, (tell, input_outcome)) = (client.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let broadcast =
                if self.reliable { lines::broadcast_reliably } else { lines::broadcast };
            let _ = tell.send(broadcast(&sender, io::stdin().lock(), commanded.as_deref()));
            sender.leave();
        });

        let mut printer = Printer::new(self.json);
        // A person who has been invited has no use for it.
        printer.invitation = client.invitation().filter(|_| self.json || self.create || self.host);
        let mut output_outcome = Ok(());
        let mut missed = None;
        loop {
            let has_printed_joining = first.is_empty();
            let event = first.pop_front().or_else(|| client.wait(interrupt::CHECK));
            if has_printed_joining {
                for refusal in refusals.try_iter() {
                    output_outcome = output_outcome.and_then(|()| printer.print_refusal(&refusal));
                }
            }
            event.iter().for_each(|event| kept.notice(event));
            let loser = event.as_ref().and_then(who_missed_lines);
            missed =
                missed.or(loser.map(|id| printer.name(id).map_or(id.to_string(), str::to_owned)));
            match event {
                Some(Event::Closed { error: Some(Error::Undelivered(_)), .. }) => break,
                Some(Event::Closed { error: Some(error), .. }) => return Err(error.into()),
                Some(Event::Closed { .. }) => break,
                Some(Event::Ticket { ticket, .. }) => match &mut file {
                    Some(file) => file.save(&ticket),
                    None => kept.save(ticket),
                },
                Some(Event::ChangeDone { change, error, .. }) => {
                    if let Some(refusal) = changes.conclude(change, error) {
                        output_outcome =
                            output_outcome.and_then(|()| printer.print_refusal(&refusal));
                    }
                }
                Some(event) => output_outcome = output_outcome.and_then(|()| printer.print(&event)),
                None => {}
            }
            if output_outcome.is_err() {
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

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as map=dust")?;
    Ok((key.trim().into(), value.trim().into()))
}

/// The events of joining. The ticket is put first, so that whoever has read "joined" can rely on it.
fn first_events(client: &Client, interrupt: Interrupt) -> Result<Option<VecDeque<Event>>, Error> {
    let mut events = VecDeque::new();
    loop {
        match client.wait(interrupt::CHECK) {
            Some(Event::Closed { error, .. }) => return error.map_or(Ok(None), Err),
            Some(ticket @ Event::Ticket { .. }) => {
                events.push_front(ticket);
                return Ok(Some(events));
            }
            event => events.extend(event),
        }
        if interrupt.has_come() {
            client.leave();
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
