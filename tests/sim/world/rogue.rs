//! A client that joins honestly, and then says whatever a test wants under its real keys.

use std::net::SocketAddr;
use std::time::Duration;

use pinhole::internal::crypto::{Initiator, KeyPair, Opener, Sealer};
use pinhole::internal::wire::*;

use super::{Packet, SERVER, World, ms, node_address};

pub struct Rogue {
    pub address: SocketAddr,
    pub link: u32,
    /// The last update, which it has acknowledged.
    pub applied: u32,
    pub records: Vec<Record>,
    pub pongs: usize,
    pub limits: Vec<Limit>,
    pub challenge: Option<u32>,
    reports: u32,
    sealer: Sealer,
    opener: Opener,
}

impl World {
    /// Sends the server, or a cluster's first node, a datagram from outside, and gives its answers.
    pub fn ask_server(&mut self, from: SocketAddr, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        let to = if self.cluster.is_some() { node_address(0) } else { SERVER };
        let traffic = self.record(|world| {
            world.inject(Packet { sender: None, from, to, bytes });
            world.run(world.link_impairment.delay);
        });
        traffic
            .into_iter()
            .filter(|(_, packet)| (packet.from, packet.to) == (to, from))
            .map(|(_, packet)| packet.bytes)
            .collect()
    }

    /// A hello with a good cookie.
    pub fn proven_hello(
        &mut self,
        from: SocketAddr,
        attempt: Attempt,
        ephemeral: PublicKey,
    ) -> Vec<u8> {
        let hello = |cookie| Handshake::Hello { cookie, ephemeral, nonce: 0 }.encode(attempt);
        match Handshake::decode(&self.ask_server(from, hello([0; 16]))[0]) {
            Ok((_, Handshake::Retry { cookie, .. })) => hello(cookie),
            other => panic!("{other:?}"),
        }
    }

    pub fn rogue(&mut self, room: &str, name: &str) -> Rogue {
        let address = SocketAddr::from(([203, 0, 113, 66], 1000 + self.names.len() as u16));
        let (key, attempt) = (KeyPair::new(self.rng.0.bytes()), self.rng.0.u64());
        let (mut initiator, ephemeral) = Initiator::start(&key, &mut self.rng.0);
        let hello = self.proven_hello(address, attempt, ephemeral);
        initiator.read_reply(&self.ask_server(address, hello)[0][10..]).unwrap();
        let join = Join::new(Name::new(room).unwrap(), Name::new(name).unwrap(), *key.public());
        let (noise, keys) = initiator.finish(&join.encode());
        let mut rogue = Rogue {
            address,
            link: 0,
            applied: 0,
            records: Vec::new(),
            pongs: 0,
            limits: Vec::new(),
            challenge: None,
            reports: 0,
            sealer: Sealer::new(keys.up, 0),
            opener: Opener::new(keys.down),
        };
        // It is a player to the checks, though one that never runs.
        let stand_in = self.players.len();
        self.suspended.insert(stand_in);
        let site = self.site(super::Nat::Public);
        self.join_at(site, name, pinhole::Options::room(room));
        self.crash(stand_in);

        let bytes = Handshake::Finish { noise: &noise }.encode(attempt);
        self.inject(Packet { sender: None, from: address, to: SERVER, bytes });
        rogue.listen(self, ms(100));
        rogue
    }
}

impl Rogue {
    pub fn send(&mut self, world: &mut World, frames: &[Frame<'_>]) {
        self.send_on(self.link, world, frames);
    }

    pub fn send_on(&mut self, link: u32, world: &mut World, frames: &[Frame<'_>]) {
        let bytes = self.sealer.datagram(Kind::Link, link, frames);
        world.inject(Packet { sender: None, from: self.address, to: SERVER, bytes });
    }

    pub fn report(&mut self, world: &mut World, offered: Vec<SocketAddr>, heard: Heard) {
        self.reports += 1;
        let report = Report {
            number: self.reports,
            applied: self.applied,
            rtt_ms: 40,
            offered,
            heard,
            quality: Default::default(),
            page: Default::default(),
        };
        self.send(world, &[Frame::Report(&report.encode())]);
    }

    /// Runs the world, takes in what the server sends meanwhile, and gives all the traffic.
    pub fn listen(&mut self, world: &mut World, duration: Duration) -> Vec<Packet> {
        let traffic = world.record(|world| world.run(duration));
        let traffic: Vec<_> = traffic.into_iter().map(|(_, packet)| packet).collect();
        self.read(world, &traffic);
        traffic
    }

    pub fn read(&mut self, world: &mut World, traffic: &[Packet]) {
        let address = self.address;
        for packet in traffic.iter().filter(|packet| (packet.from, packet.to) == (SERVER, address))
        {
            let mut bytes = packet.bytes.clone();
            let Ok(header) = Header::decode(&bytes) else { continue };
            self.link = header.id;
            for frame in frames(self.opener.open(header, &mut bytes).unwrap().frames) {
                match frame.unwrap() {
                    Frame::Update { number, part, last, bytes } => {
                        self.records.extend(records(bytes).flatten().filter(|_| part == 0));
                        self.applied = number;
                        self.send(
                            world,
                            &[Frame::UpdateAck { number, parts: (0..=last).collect() }],
                        );
                    }
                    Frame::Pong(_) => self.pongs += 1,
                    Frame::Limited(limit) => self.limits.push(limit),
                    Frame::Challenge(number) => self.challenge = Some(number),
                    _ => {}
                }
            }
        }
    }

    pub fn welcome(&self) -> &Welcome {
        let mut welcomes = self.records.iter().filter_map(|record| match record {
            Record::Welcome(welcome) => Some(welcome),
            _ => None,
        });
        welcomes.next_back().expect("it has joined")
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.records.iter().filter_map(|record| match record {
            Record::Member(profile) => Some(profile),
            _ => None,
        })
    }
}
