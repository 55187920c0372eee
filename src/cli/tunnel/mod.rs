//! `pinhole tunnel`

mod console;
mod invitation;
mod report;

use std::net::{Ipv4Addr, SocketAddr};

use pinhole::tunnel::Tunnel;
use pinhole::{Event, Options};

use self::invitation::Invitation;
use self::report::Report;
use super::interrupt::{self, Interrupt};
use super::local_address;
use super::membership::Membership;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let guests reach a game's server, and print the command that they need
    Host(Host),
    /// Reach a host's game through a local address
    Join(Join),
}

#[derive(clap::Args)]
pub struct Host {
    #[command(flatten)]
    membership: Membership,
    /// A room's name, with which either side may start first or restart [default: a new room with a code]
    room: Option<String>,
    /// Where the game listens: PORT on 127.0.0.1, or HOST:PORT; several are matched with --listen by position
    #[arg(long, value_name = "ADDR", required = true, num_args = 1.., value_parser = game_address)]
    to: Vec<SocketAddr>,
    /// The most members of the new room, you included
    #[arg(long, value_name = "N", conflicts_with = "room", value_parser = clap::value_parser!(u8).range(1..))]
    limit: Option<u8>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Join {
    #[command(flatten)]
    membership: Membership,
    /// The room's name, as the host gave it
    #[arg(group = "which")]
    room: Option<String>,
    /// The code that the host was given
    #[arg(long, group = "which")]
    code: Option<String>,
    /// Where to point the game: PORT on 127.0.0.1, or HOST:PORT; several are matched with --to by position
    #[arg(long, value_name = "ADDR", required = true, num_args = 1.., value_parser = game_address)]
    listen: Vec<SocketAddr>,
    /// Take any free port in place of one that cannot be had, as on the host's own machine
    #[arg(long)]
    or_any_port: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        let interrupt = Interrupt::catch()?;
        let (tunnel, mut report) = match self {
            Command::Host(host) => host.start()?,
            Command::Join(join) => join.start()?,
        };
        loop {
            match tunnel.wait(interrupt::CHECK) {
                Some(Event::Closed { error, .. }) => {
                    report.finish(&tunnel);
                    return error.map_or(Ok(()), |error| Err(error.into()));
                }
                Some(event) => report.event(&tunnel, &event),
                None => {}
            }
            report.warn(&tunnel);
            if interrupt.has_come() {
                tunnel.leave();
            }
        }
    }
}

impl Host {
    fn start(self) -> anyhow::Result<(Tunnel, Report)> {
        let room = self.room.map_or_else(Options::create, Options::room);
        let options = self.membership.options(self.limit.into_iter().fold(room, Options::limit));
        let tunnel = Tunnel::host(&self.membership.network.server, options, &self.to)?;
        Ok((tunnel, Report::new(self.json, Some(Invitation::new(&self.membership, &self.to)))))
    }
}

impl Join {
    fn start(self) -> anyhow::Result<(Tunnel, Report)> {
        let room = self.room.map(Options::room).or(self.code.map(Options::code));
        let options = self.membership.options(room.expect("clap demands one"));
        let listen = if self.or_any_port { with_free_ports(self.listen) } else { self.listen };
        let tunnel = Tunnel::join(&self.membership.network.server, options, &listen)?;
        Ok((tunnel, Report::new(self.json, None)))
    }
}

fn with_free_ports(mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    // They are held to the end, since a port may be named twice.
    let mut held = Vec::new();
    for address in &mut addresses {
        match pinhole::tunnel::listen(*address) {
            Ok(socket) => held.push(socket),
            Err(_) => address.set_port(0),
        }
    }
    addresses
}

fn game_address(text: &str) -> Result<SocketAddr, String> {
    // An address without a port would take the default's.
    let with_default = |port| local_address(text, (Ipv4Addr::LOCALHOST, port).into()).ok();
    let address =
        with_default(0).filter(|address| address.port() != 0 || with_default(1) == Some(*address));
    address.ok_or_else(|| "write it as PORT, HOST:PORT or [IPV6]:PORT".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_games_address_needs_a_port_and_is_on_loopback_unless_told() {
        for (typed, meant) in [
            ("27960", Some("127.0.0.1:27960")),
            (":0", Some("127.0.0.1:0")),
            ("localhost:9", Some("127.0.0.1:9")),
            ("0.0.0.0:9", Some("0.0.0.0:9")),
            ("[::1]:9", Some("[::1]:9")),
            ("127.0.0.1", None),
            ("::1", None),
            ("70000", None),
        ] {
            assert_eq!(game_address(typed).ok(), meant.map(|meant| meant.parse().unwrap()));
        }
    }
}
