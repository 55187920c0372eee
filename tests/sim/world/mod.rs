//! The simulator: a server, players behind routers, and the internet between them.

mod bottleneck;
mod checks;
mod cluster;
mod faults;
mod impairment;
mod lobby;
mod nat;
mod network;
mod operator;
mod player;
mod reliable;
mod rng;
mod rogue;
mod sockets;
mod tcp;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;
use std::time::{Duration, Instant};

pub use bottleneck::Bottleneck;
use cluster::Cluster;
pub use cluster::{GOOD_LINE, Line, NodeId, node_address};
pub use impairment::Impairment;
use nat::Router;
pub use nat::{Nat, WhenFull};
use network::SimEvent;
pub use network::{Packet, is_server};
pub use operator::{EPOCH, TOKEN_SECRET, limited, with_tokens};
use pinhole::internal::handoff::StreamId;
use pinhole::internal::member::seeded_member;
use pinhole::internal::rendezvous::Rules;
pub use pinhole::internal::simulated::Server;
use pinhole::internal::simulated::Stored;
use pinhole::{Event, Member, MemberId, Options};
pub use player::{MIN_MESSAGE, Player, PlayerId};
pub use reliable::text;
pub use rng::{Rng, for_seeds, seeds};

pub const SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1)), 7840);
pub const SERVER_V6: SocketAddr =
    SocketAddr::new(IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1)), 7840);
/// The byte that makes up the server's private key.
pub const SERVER_KEY: u8 = 9;
pub const ROOM: &str = "room";

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The IP versions that a host has. IPv6 is behind a firewall that lets in only answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    V4,
    V6,
    Both,
}

pub struct World {
    pub now: Instant,
    pub rng: Rng,
    pub server: Option<Server>,
    /// The server's addresses, as new players are given them.
    pub dialled: Vec<SocketAddr>,
    cluster: Option<Cluster>,
    pub players: Vec<Player>,
    pub sites: Vec<Router>,
    /// Between the server and anyone.
    pub link_impairment: Impairment,
    /// What a WebSocket takes longer than UDP on the way to the server.
    pub proxy_delay: Duration,
    /// Between sites.
    pub path_impairment: Impairment,
    /// Between sites by IPv6, if that differs.
    pub ipv6_impairment: Option<Impairment>,
    /// The share of datagrams lost from one player directly to another.
    pub path_loss: BTreeMap<(PlayerId, PlayerId), f64>,
    /// The longest datagram that gets from one player directly to another; 0 cuts the path.
    pub size_limits: BTreeMap<(PlayerId, PlayerId), usize>,
    /// Slow lines from players to the internet.
    pub uplinks: BTreeMap<PlayerId, Bottleneck>,
    /// Players whose datagrams go nowhere, and who get none.
    pub offline: BTreeSet<PlayerId>,
    /// Players who reach, and are reached by, everyone but the server.
    pub without_server: BTreeSet<PlayerId>,
    /// Players who are offline and whose timers do not run either, until [`wake`](Self::wake).
    pub suspended: BTreeSet<PlayerId>,
    /// While this is set, it collects everything that enters the internet.
    pub tap: Option<Vec<(Instant, Packet)>>,
    /// The lone server does nothing until then, and loses nothing.
    pub stalled_until: Instant,
    /// WebSockets that carry nothing any more, and do not say so.
    swallowed: BTreeSet<StreamId>,
    /// What the last server stored.
    stored: Stored,
    names: Vec<String>,
    ids: BTreeMap<MemberId, Vec<PlayerId>>,
    started: Instant,
    /// Until when a burst of loss lasts between two addresses.
    outages: BTreeMap<(IpAddr, IpAddr), Range<Instant>>,
    sites_by_ip: BTreeMap<IpAddr, usize>,
    sockets: BTreeMap<(usize, SocketAddr), PlayerId>,
    queue: BinaryHeap<Reverse<(Instant, u64, SimEvent)>>,
    scheduled: u64,
}

impl World {
    /// A server with two shards, and a lossless internet with 20 ms of delay.
    pub fn new(seed: u64) -> World {
        World::with_rules(seed, Rules::default())
    }

    pub fn with_rules(seed: u64, rules: Rules) -> World {
        let now = Instant::now();
        let mut world = World {
            now,
            started: now,
            server: None,
            dialled: vec![SERVER, SERVER_V6],
            cluster: None,
            rng: Rng::new(seed),
            ipv6_impairment: None,
            proxy_delay: Duration::ZERO,
            path_loss: BTreeMap::new(),
            suspended: BTreeSet::new(),
            outages: BTreeMap::new(),
            players: Vec::new(),
            sites: Vec::new(),
            link_impairment: Impairment::delay_only(20),
            path_impairment: Impairment::delay_only(20),
            size_limits: BTreeMap::new(),
            uplinks: BTreeMap::new(),
            offline: BTreeSet::new(),
            without_server: BTreeSet::new(),
            tap: None,
            stalled_until: now,
            swallowed: BTreeSet::new(),
            stored: Stored::default(),
            names: Vec::new(),
            ids: BTreeMap::new(),
            sites_by_ip: BTreeMap::new(),
            sockets: BTreeMap::new(),
            queue: BinaryHeap::new(),
            scheduled: 0,
        };
        world.start_server(2, rules);
        world
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().expect("the server is running")
    }

    /// A new router with its own public address. Every LAN is 192.168.0.0/16.
    pub fn site(&mut self, kind: Nat) -> usize {
        self.add_router(kind, nth([198, 18, 0, 1], self.sites.len()))
    }

    /// A new router behind a carrier's.
    pub fn site_behind(&mut self, carrier: usize, kind: Nat) -> usize {
        let site = self.add_router(kind, nth([100, 64, 0, 1], self.sites.len()));
        self.sites[site].behind = Some(carrier);
        site
    }

    fn add_router(&mut self, kind: Nat, outside: IpAddr) -> usize {
        self.sites.push(Router::new(kind, outside));
        self.sites_by_ip.insert(outside, self.sites.len() - 1);
        self.sites.len() - 1
    }

    /// Gives the player's host an address at this site.
    fn plug_in(&mut self, id: PlayerId, site: usize, port: u16) -> SocketAddr {
        let router = &self.sites[site];
        let has_outside_address = router.kind == Nat::Public || router.outside.is_ipv6();
        let ip =
            if has_outside_address { router.outside } else { nth([192, 168, 0, 2], id + 7 * site) };
        self.sockets.insert((site, SocketAddr::new(ip, port)), id);
        SocketAddr::new(ip, port)
    }

    /// A player at a site of its own starts to join [`ROOM`].
    pub fn join(&mut self, kind: Nat) -> PlayerId {
        let site = self.site(kind);
        self.join_at(site, &format!("p{}", self.players.len()), Options::room(ROOM))
    }

    pub fn join_at(&mut self, site: usize, name: &str, options: Options) -> PlayerId {
        self.join_with(site, Stack::V4, name, options)
    }

    pub fn join_with(
        &mut self,
        site: usize,
        stack: Stack,
        name: &str,
        options: Options,
    ) -> PlayerId {
        let id = self.players.len();
        let port = (2000 + 100 * (id % 600) + self.rng.within(0..50)) as u16;
        let address = self.plug_in(id, site, port);
        let ipv6 = (stack != Stack::V4).then(|| {
            let firewall = self.add_router(
                Nat::PortRestricted,
                [0x2001, 0xdb8, 1 + id as u16, 0, 0, 0, 0, 2].into(),
            );
            (firewall, self.plug_in(id, firewall, port))
        });
        let has_ipv4 = stack != Stack::V6;
        let own: Vec<_> = has_ipv4
            .then_some(address)
            .into_iter()
            .chain(ipv6.map(|(_, address)| address))
            .collect();
        let (options, random) = (options.name(name), self.rng.0.fork());
        self.players.push(Player {
            member: seeded_member(self.now, &self.dialled, &own, &options, random).unwrap(),
            has_ipv4,
            extra_sockets: BTreeMap::new(),
            mapped: None,
            dialled: self.dialled.clone(),
            ipv6,
            stream: None,
            site,
            address,
            events: Vec::new(),
            known: BTreeSet::new(),
            silent: BTreeSet::new(),
            sent: Vec::new(),
            received: BTreeMap::new(),
            reliable_messages: Vec::new(),
            properties_before_first_message: None,
            polls: true,
            is_bystander: false,
            gone_at: None,
            timer: None,
        });
        self.names.push(name.into());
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
            Event::Joined { id, .. } => self.ids.entry(*id).or_default().push(player),
            Event::MemberJoined { id, name, .. } => {
                // In a public room it may have been given a number.
                let name = name.split('#').next().unwrap();
                let named = || vec![self.names.iter().rposition(|other| other == name).unwrap()];
                self.ids.entry(*id).or_insert_with(named);
            }
            _ => {}
        }
    }

    /// The latest player to have this id.
    fn player_with(&self, id: &MemberId) -> PlayerId {
        *self.ids[id].last().unwrap()
    }

    pub fn id(&self, player: PlayerId) -> MemberId {
        self.players[player].member.id().expect("the player has joined")
    }

    pub fn name(&self, player: PlayerId) -> String {
        self.names[player].clone()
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
        let owed = self.players[id].known.iter().map(|known| self.player_with(known)).collect();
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
        let is_bystander = |&id: &PlayerId| self.players[id].is_bystander;
        let players: Vec<_> = (0..self.players.len()).filter(|id| !is_bystander(id)).collect();
        let (end, count) = (self.now + duration, players.len());
        while self.now < end {
            for &id in &players {
                if self.is_in_room(id) && !self.suspended.contains(&id) {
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

    /// Everything that enters the internet while `action` runs.
    pub fn record(&mut self, action: impl FnOnce(&mut World)) -> Vec<(Instant, Packet)> {
        self.tap = Some(Vec::new());
        action(self);
        self.tap.take().unwrap()
    }
}

fn nth(first: [u8; 4], index: usize) -> IpAddr {
    Ipv4Addr::from_bits(u32::from_be_bytes(first) + index as u32).into()
}
