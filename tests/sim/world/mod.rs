//! The simulator: a server, players behind routers, and the internet between them.

mod checks;
mod dice;
mod nat;
mod network;
mod player;
mod server;
mod weather;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

pub use dice::{Dice, for_seeds};
pub use nat::Nat;
use nat::Router;
use network::Happening;
pub use network::Packet;
use pinhole::rendezvous::Limits;
use pinhole::{Event, Member, MemberId, Options};
pub use player::{MIN_MESSAGE, Player, PlayerId};
pub use server::Server;
pub use weather::Weather;

pub const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1)), 7840);
pub const ROOM: &str = "room";

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub struct World {
    pub now: Instant,
    pub dice: Dice,
    pub server: Option<Server>,
    pub players: Vec<Player>,
    pub sites: Vec<Router>,
    /// Between the server and anyone.
    pub link_weather: Weather,
    /// Between sites.
    pub path_weather: Weather,
    /// The longest datagram that gets from one player directly to another; 0 cuts the path.
    pub size_limits: BTreeMap<(PlayerId, PlayerId), usize>,
    /// Players whose datagrams go nowhere, and who get none.
    pub offline: BTreeSet<PlayerId>,
    /// While this is set, it collects everything that enters the internet.
    pub tap: Option<Vec<(Instant, Packet)>>,
    names: Vec<String>,
    ids: BTreeMap<MemberId, PlayerId>,
    sites_by_ip: BTreeMap<IpAddr, usize>,
    sockets: BTreeMap<(usize, SocketAddr), PlayerId>,
    queue: BinaryHeap<Reverse<(Instant, u64, Happening)>>,
    scheduled: u64,
}

impl World {
    /// A server with two shards, and a lossless internet with 20 ms of delay.
    pub fn new(seed: u64) -> World {
        World::with_limits(seed, Limits::default())
    }

    pub fn with_limits(seed: u64, limits: Limits) -> World {
        let (now, mut dice) = (Instant::now(), Dice::new(seed));
        World {
            now,
            server: Some(Server::new(now, 2, limits, dice.0.fork())),
            dice,
            players: Vec::new(),
            sites: Vec::new(),
            link_weather: Weather::calm(20),
            path_weather: Weather::calm(20),
            size_limits: BTreeMap::new(),
            offline: BTreeSet::new(),
            tap: None,
            names: Vec::new(),
            ids: BTreeMap::new(),
            sites_by_ip: BTreeMap::new(),
            sockets: BTreeMap::new(),
            queue: BinaryHeap::new(),
            scheduled: 0,
        }
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().expect("the server is running")
    }

    /// A new router with its own public address. Every LAN is 192.168.0.0/16.
    pub fn site(&mut self, kind: Nat) -> usize {
        let site = self.sites.len();
        let outside =
            Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 1).to_bits() + site as u32).into();
        self.sites.push(Router::new(kind, outside));
        self.sites_by_ip.insert(outside, site);
        site
    }

    /// A player at a site of its own starts to join [`ROOM`].
    pub fn join(&mut self, kind: Nat) -> PlayerId {
        let site = self.site(kind);
        self.join_at(site, &format!("p{}", self.players.len()), Options::room(ROOM))
    }

    pub fn join_at(&mut self, site: usize, name: &str, options: Options) -> PlayerId {
        let id = self.players.len();
        let ip = match &self.sites[site] {
            Router { kind: Nat::Public, outside, .. } => *outside,
            _ => Ipv4Addr::from_bits(Ipv4Addr::new(192, 168, 0, 2).to_bits() + id as u32).into(),
        };
        let address = SocketAddr::new(ip, (32_768 + 100 * id + self.dice.within(0..50)) as u16);
        let (options, random) = (options.name(name), self.dice.0.fork());
        self.players.push(Player {
            member: Member::with_random(self.now, &[SERVER], &[address], &options, random).unwrap(),
            site,
            address,
            events: Vec::new(),
            known: BTreeMap::new(),
            sent: Vec::new(),
            received: BTreeMap::new(),
            gone_at: None,
            timer: None,
        });
        self.names.push(name.into());
        self.sockets.insert((site, address), id);
        self.act(id, |_, _| ());
        id
    }

    /// Joins one player for each kind, and waits until their paths have settled.
    pub fn settled<const N: usize>(&mut self, kinds: [Nat; N]) -> [PlayerId; N] {
        let players = kinds.map(|kind| self.join(kind));
        self.run(secs(5));
        players
    }

    /// Others can learn of a player before it knows its own id. The latest of that name is meant.
    fn identify(&mut self, player: PlayerId, event: &Event) {
        match event {
            Event::Joined { id, .. } => drop(self.ids.insert(*id, player)),
            Event::MemberJoined { id, name, .. } => {
                let named = || self.names.iter().rposition(|other| other == name).unwrap();
                self.ids.entry(*id).or_insert_with(named);
            }
            _ => {}
        }
    }

    pub fn id(&self, player: PlayerId) -> MemberId {
        self.players[player].member.id().expect("the player has joined")
    }

    pub fn is_in_room(&self, id: PlayerId) -> bool {
        let player = &self.players[id];
        player.member.id().is_some()
            && player.gone_at.is_none()
            && player.member.deadline().is_some()
    }

    /// Broadcasts the player's next message, and gives its number.
    pub fn broadcast(&mut self, id: PlayerId, len: usize) -> usize {
        let number = self.players[id].sent.len();
        let owed = self.players[id].known.values().copied().collect();
        self.players[id].sent.push(owed);
        self.act(id, |member, now| member.broadcast(now, &Player::message(id, number, len)))
            .unwrap();
        number
    }

    pub fn send(&mut self, id: PlayerId, to: &[PlayerId], len: usize) -> usize {
        let number = self.players[id].sent.len();
        let ids: Vec<_> = to.iter().map(|&player| self.id(player)).collect();
        self.players[id].sent.push(to.to_vec());
        self.act(id, |member, now| member.send(now, &ids, &Player::message(id, number, len)))
            .unwrap();
        number
    }

    /// For a while, everyone in the room broadcasts once in each period, one after the other.
    pub fn chatter(&mut self, duration: Duration, period: Duration) {
        let (end, count) = (self.now + duration, self.players.len());
        while self.now < end {
            for id in 0..count {
                if self.is_in_room(id) {
                    self.broadcast(id, MIN_MESSAGE);
                }
                self.run(period / count as u32);
            }
        }
    }

    pub fn leave(&mut self, id: PlayerId) {
        self.players[id].gone_at.get_or_insert(self.now);
        self.act(id, Member::leave);
    }

    /// Stops datagrams from one player directly to another.
    pub fn cut(&mut self, from: PlayerId, to: PlayerId) {
        self.size_limits.insert((from, to), 0);
    }

    /// Everything that enters the internet while `action` runs.
    pub fn record(&mut self, action: impl FnOnce(&mut World)) -> Vec<(Instant, Packet)> {
        self.tap = Some(Vec::new());
        action(self);
        self.tap.take().unwrap()
    }
}
