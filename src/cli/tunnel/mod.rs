//! `pinhole tunnel`

mod address;
mod commands;
mod console;
mod invitation;
mod ports;
mod report;
mod service;

use std::net::SocketAddrV4;

use anyhow::bail;
use pinhole::tunnel::Tunnel;
use pinhole::{Invitation, Options, check_name, normalize_code};
use serde_json::json;

use self::address::Address;
use self::commands::Commands;
use self::invitation::{Hosting, NAME_PLACEHOLDER};
use self::ports::{Ports, Range, parse_discovery};
use self::report::Report;
use self::service::Service;
use super::kept_ticket::KeptTicket;
use super::membership::Membership;

/// Above all that a tunnel's bounds allow together.
#[cfg(unix)]
const OPEN_FILES: u64 = 4096;

// The usage lines are written out, since clap's own put SERVER where an ADDR or the ROOM is read.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Let guests reach a game's server, and print the command that they need
    #[command(override_usage = "pinhole tunnel host <SERVER> [ROOM] --to <ADDR>... [OPTIONS]")]
    Host(Host),
    /// Reach a host's game through a local address
    #[command(
        override_usage = "pinhole tunnel join <SERVER> <ROOM|--code <CODE>> [OPTIONS]\n       pinhole tunnel join <INVITATION> [OPTIONS]"
    )]
    Join(Join),
}

#[derive(clap::Args)]
pub struct Host {
    #[command(flatten)]
    membership: Membership,
    /// A room's name, with which either side may start first or restart [default: a new room with a code]
    room: Option<String>,
    /// Where the game listens: PORT, FIRST-LAST or HOST:PORT, for UDP unless it starts with tcp: or both:
    #[arg(long, value_name = "ADDR", required = true, num_args = 1.., value_parser = Range::parse)]
    to: Vec<Range>,
    /// Show the game in guests' lists of LAN games; add each multicast GROUP:PORT that it uses, and each PORT to which it broadcasts
    #[arg(long, value_name = "DISCOVERY", num_args = 0.., value_parser = parse_discovery)]
    lan: Option<Vec<SocketAddrV4>>,
    /// The most members of the new room, you included
    #[arg(long, value_name = "N", conflicts_with = "room", value_parser = clap::value_parser!(u8).range(1..))]
    limit: Option<u8>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Join {
    #[command(flatten)]
    membership: Membership,
    /// The room's name, as the host gave it
    #[arg(group = "which")]
    room: Option<String>,
    /// The code that the host was given
    #[arg(long, group = "which")]
    code: Option<String>,
    /// Where to point the game, written like the host's --to and matched with it by position [default: the invitation's ports, or free ones]
    #[arg(long, value_name = "ADDR", num_args = 1.., value_parser = Range::parse)]
    listen: Vec<Range>,
    /// Show the host's game in this machine's lists of LAN games; written like the host's --lan [default: as the invitation says]
    #[arg(long, value_name = "DISCOVERY", num_args = 0.., value_parser = parse_discovery)]
    lan: Option<Vec<SocketAddrV4>>,
    /// Take any free port in place of one that cannot be had, as on the host's own machine
    #[arg(long)]
    or_any_port: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        // Each flow and each connection takes a file. Those for which there is none are counted.
        #[cfg(unix)]
        let _ = rlimit::increase_nofile_limit(OPEN_FILES);
        match self {
            Command::Host(host) => host.run(),
            Command::Join(join) => join.run(),
        }
    }
}

impl Host {
    fn run(self) -> anyhow::Result<()> {
        let Host { membership, room, to, lan, limit, json } = self;
        let to = Ports { ranges: to, lan, or_any_port: false };
        let options = room.as_ref().map_or_else(Options::create, Options::room);
        let command = json!(["tunnel host", membership.identity(), room, limit, to.identity()]);
        let service = Service {
            options: membership.options(limit.into_iter().fold(options, Options::limit)),
            is_named: is_named(room.as_deref()),
            binds: Vec::from_iter(membership.network.bind.map(Address::Literal)),
            kept: KeptTicket::recover(&command),
            report: Report::new(json, Some(Hosting::new(&membership, &to)), to.lan.is_some()),
            commands: Some(Commands::read_stdin()),
        };
        service
            .run(|options| Tunnel::host_with(&membership.network.server, options, &to.resolve()?))
    }
}

impl Join {
    fn run(self) -> anyhow::Result<()> {
        let Join { mut membership, room, code, listen, lan, or_any_port, json } = self;
        // Many guests paste the command as it is, and must not all ask for one name.
        membership.name.take_if(|name| name == NAME_PLACEHOLDER);
        let server = &membership.network.server;
        let (options, invitation) = match (&room, &code) {
            (Some(room), _) => (Options::room(room), None),
            (_, Some(code)) => (Options::code(code), Invitation::detect(code)?),
            _ => match Invitation::detect(server)? {
                Some(invitation) => (Options::invited(&invitation), Some(invitation)),
                None => bail!(
                    "say which room: give the host's invitation in place of SERVER, or add --code CODE or a ROOM"
                ),
            },
        };
        let mut ports = invitation.as_ref().map(Ports::of).transpose()?.unwrap_or_default();
        if !listen.is_empty() {
            (ports.ranges, ports.or_any_port) = (listen, or_any_port);
        }
        ports.lan = lan.or(ports.lan);
        let command = json!(["tunnel join", membership.identity(), room, code, ports.identity()]);
        let bind = membership.network.bind.map(Address::Literal);
        let service = Service {
            options: membership.options(options),
            is_named: is_named(room.as_deref().or(invitation.as_ref().map(Invitation::room))),
            binds: ports.addresses().map(|(_, address)| address.clone()).chain(bind).collect(),
            kept: KeptTicket::recover(&command),
            report: Report::new(json, None, ports.lan.is_some()),
            commands: None,
        };
        service.run(|options| Tunnel::join_with(server, options, &ports.resolve()?))
    }
}

fn is_named(room: Option<&str>) -> bool {
    room.is_some_and(|room| {
        check_name(room).is_ok() && normalize_code(room).as_deref() != Some(room)
    })
}
