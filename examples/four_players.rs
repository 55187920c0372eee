//! Four players and a server in one process: A and B behind one NAT, C public, D behind another.
//!
//! Everything runs on loopback. A NAT here is a filter on a player's socket that lets in only the
//! server and the player's own LAN, which is why the players are I/O-free `Member`s with this
//! program's own loop. A game would hold a `Client`.
//!
//! Run it with `cargo run --example four_players`.

use std::error::Error;
use std::fmt::Write;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use pinhole::server::{Config, Server};
use pinhole::{Event, Member, Options, RelayReason, Via};

const ROOM: &str = "demo";

/// Each player's name, and the NAT that it is behind.
const PLAYERS: [(&str, Option<u8>); 4] =
    [("A", Some(1)), ("B", Some(1)), ("C", None), ("D", Some(2))];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Player {
    name: &'static str,
    socket: UdpSocket,
    /// The only sources that get in; `None` for a public player.
    let_in: Option<Vec<SocketAddr>>,
    member: Member,
    inbox: Vec<String>,
}

impl Player {
    /// One turn of the loop that every user of `Member` runs.
    fn turn(&mut self) -> Result<()> {
        let mut buffer = [0; 1500];
        while let Ok((len, from)) = self.socket.recv_from(&mut buffer) {
            if self.let_in.as_ref().is_none_or(|sources| sources.contains(&from)) {
                self.member.handle_datagram(Instant::now(), from, &mut buffer[..len]);
            }
        }
        self.member.advance(Instant::now());
        while let Some(transmit) = self.member.poll_transmit() {
            self.socket.send_to(&transmit.bytes, transmit.to)?;
        }
        while let Some(event) = self.member.poll_event() {
            match event {
                Event::Message { via, data, .. } => {
                    self.inbox.push(format!("{} ({via})", String::from_utf8_lossy(&data)));
                }
                Event::Closed { error: Some(error), .. } => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    fn has_finished_probing(&self) -> bool {
        let others = self.member.members();
        others.len() == 3
            && others.iter().all(|other| other.path.reason != Some(RelayReason::Probing))
    }

    fn sends_directly_to(&self) -> Vec<String> {
        let others = self.member.members().into_iter();
        let mut names: Vec<_> =
            others.filter(|m| m.path.via == Via::Direct).map(|m| m.name).collect();
        names.sort();
        names
    }
}

fn join_all(server: SocketAddr) -> Result<Vec<Player>> {
    let mut sockets = Vec::new();
    for _ in PLAYERS {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        sockets.push((socket.local_addr()?, socket));
    }
    let addresses: Vec<_> = sockets.iter().map(|&(address, _)| address).collect();

    let mut players = Vec::new();
    for ((name, nat), (address, socket)) in PLAYERS.into_iter().zip(sockets) {
        let lan = PLAYERS.iter().zip(&addresses).filter(|((_, other), _)| *other == nat);
        let let_in = nat.map(|_| lan.map(|(_, &address)| address).chain([server]).collect());
        let member =
            Member::new(Instant::now(), &[server], &[address], &Options::room(ROOM).name(name))?;
        players.push(Player { name, socket, let_in, member, inbox: Vec::new() });
    }
    Ok(players)
}

fn run_until(players: &mut [Player], done: impl Fn(&Player) -> bool) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !players.iter().all(&done) {
        if Instant::now() > deadline {
            return Err("the players did not finish in 20 seconds".into());
        }
        players.iter_mut().try_for_each(Player::turn)?;
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn play() -> Result<String> {
    let state_dir = tempfile::tempdir()?;
    let mut config = Config::new(state_dir.path());
    config.listen = vec!["127.0.0.1:0".parse()?];
    let server = Server::start(&config)?;

    let mut players = join_all(server.addresses()[0])?;
    run_until(&mut players, Player::has_finished_probing)?;
    for player in &mut players {
        player.member.broadcast(Instant::now(), format!("hi from {}", player.name).as_bytes())?;
    }
    run_until(&mut players, |player| player.inbox.len() == 3)?;

    let mut story = String::from("   hears   unheard  relay_to  sends directly to\n");
    let list = |names: &[String]| if names.is_empty() { "-".into() } else { names.join(" ") };
    for (player, view) in players.iter().zip(server.room(ROOM).ok_or("the room is gone")?.members) {
        let others = PLAYERS.iter().map(|&(name, _)| name.to_owned());
        let hears: Vec<_> =
            others.filter(|name| *name != view.name && !view.unheard.contains(name)).collect();
        let [hears, unheard, relay_to, direct] =
            [hears, view.unheard, view.relay_to, player.sends_directly_to()]
                .map(|names| list(&names));
        writeln!(story, "{}  {hears:7} {unheard:8} {relay_to:9} {direct}", player.name)?;
    }
    writeln!(story)?;
    for player in &mut players {
        player.inbox.sort();
        writeln!(story, "{} got: {}", player.name, player.inbox.join(", "))?;
    }
    Ok(story)
}

fn main() -> Result<()> {
    println!("A and B are behind one NAT, C is public, D is behind another. Probing for 2 s...\n");
    print!("{}", play()?);
    Ok(())
}

#[test]
fn prints_the_routes_and_how_each_message_came() {
    let expected = "   hears   unheard  relay_to  sends directly to
A  B       C D      D         B C
B  A       C D      D         A C
C  A B D   -        A B D     -
D  -       A B C    A B       C

A got: hi from B (direct), hi from C (relay), hi from D (relay)
B got: hi from A (direct), hi from C (relay), hi from D (relay)
C got: hi from A (direct), hi from B (direct), hi from D (direct)
D got: hi from A (relay), hi from B (relay), hi from C (relay)
";
    assert_eq!(play().unwrap(), expected);
}
