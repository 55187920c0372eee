//! Moving datagrams between players, routers and the server, in the order of virtual time.

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use pinhole::internal::handoff::{Endpoint, StreamId};
use pinhole::internal::member::handle_extra;
use pinhole::internal::wire::MAX_DATAGRAM;
use pinhole::{Member, Transmit};

use super::cluster::Step;
use super::impairment::LONGEST_BURST;
use super::{Nat, NodeId, PlayerId, SERVER, SERVER_V6, World};

const LAN_DELAY: Duration = Duration::from_micros(300);

/// A datagram needs a longer time to live than this to reach another site.
const HOPS: u8 = 3;

/// One datagram on its way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Packet {
    /// `None` for the server and for strangers.
    pub sender: Option<PlayerId>,
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub bytes: Vec<u8>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SimEvent {
    /// It has crossed the internet.
    Arrival(Box<Packet>),
    /// It has crossed the LAN of this site.
    LanArrival(usize, Box<Packet>),
    StreamUp(StreamId, Vec<u8>),
    StreamDown(StreamId, Vec<u8>),
    /// To this life of a node.
    Node(NodeId, u32, Box<Step>),
    NodeStreamDown(PlayerId, Vec<u8>),
    Timer(PlayerId),
}

pub fn is_server(address: SocketAddr) -> bool {
    address == SERVER || address == SERVER_V6
}

impl World {
    pub(super) fn schedule(&mut self, at: Instant, sim_event: SimEvent) {
        self.scheduled += 1;
        self.queue.push(Reverse((at, self.scheduled, sim_event)));
    }

    pub fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            let next = self.queue.peek().map(|Reverse((at, ..))| *at).filter(|&at| at <= end);
            let server_due = self
                .server
                .as_ref()
                .map(|server| server.rendezvous.deadline().max(self.stalled_until));
            let node_due =
                self.running_nodes().map(|(id, node)| (node.rendezvous.deadline(), id)).min();
            if let Some(due) = server_due.filter(|&due| due <= next.unwrap_or(end)) {
                self.now = self.now.max(due);
                self.serve();
            } else if let Some((due, node)) =
                node_due.filter(|&(due, _)| due <= next.unwrap_or(end))
            {
                self.now = self.now.max(due);
                self.serve_node(node);
            } else if next.is_some() {
                let Reverse((at, _, sim_event)) = self.queue.pop().unwrap();
                self.now = at;
                self.happen(sim_event);
            } else {
                self.now = end;
                return;
            }
        }
    }

    fn happen(&mut self, sim_event: SimEvent) {
        let is_for_server = match &sim_event {
            SimEvent::Arrival(packet) => is_server(packet.to),
            other => matches!(other, SimEvent::StreamUp(..)),
        };
        match sim_event {
            _ if is_for_server && self.now < self.stalled_until => {
                self.schedule(self.stalled_until, sim_event)
            }
            SimEvent::Timer(id) if self.players[id].timer == Some(self.now) => {
                self.players[id].timer = None;
                if !self.suspended.contains(&id) {
                    self.act(id, Member::advance);
                    let deadline = self.players[id].member.deadline();
                    assert!(
                        deadline.is_none_or(|deadline| deadline > self.now),
                        "a member would spin"
                    );
                }
            }
            SimEvent::Timer(_) => {}
            SimEvent::LanArrival(site, packet) => self.deliver(site, packet.to, *packet),
            SimEvent::Arrival(packet) if is_server(packet.to) => {
                self.reach_server(packet.from.into(), packet.bytes)
            }
            SimEvent::Node(node, life, step) => self.step(node, life, *step),
            SimEvent::NodeStreamDown(id, mut bytes) if self.is_reachable(id) => {
                self.act(id, |member, now| member.handle_websocket(now, &mut bytes))
            }
            SimEvent::NodeStreamDown(..) => {}
            SimEvent::Arrival(packet) => {
                if let Some(node) = self.node_at(packet.to) {
                    self.reach_node(node, packet.from, packet.bytes);
                } else if let Some(&site) = self.sites_by_ip.get(&packet.to.ip()) {
                    self.enter(site, packet.to, *packet);
                }
            }
            SimEvent::StreamUp(stream, bytes) => {
                if let Some(id) = self.stream_owner(stream) {
                    let remote = SocketAddr::new(self.sites[self.players[id].site].outside, 443);
                    self.reach_server(Endpoint { stream: Some(stream), ..remote.into() }, bytes);
                }
            }
            SimEvent::StreamDown(stream, mut bytes) => {
                if let Some(id) = self.stream_owner(stream) {
                    self.act(id, |member, now| member.handle_websocket(now, &mut bytes));
                }
            }
        }
    }

    fn stream_owner(&self, stream: StreamId) -> Option<PlayerId> {
        let owner = self
            .players
            .iter()
            .position(|player| player.stream.is_some_and(|(id, _)| id == stream));
        owner.filter(|&id| self.is_reachable(id) && !self.swallowed.contains(&stream))
    }

    pub(super) fn is_reachable(&self, id: PlayerId) -> bool {
        !self.offline.contains(&id) && !self.suspended.contains(&id)
    }

    fn enter(&mut self, site: usize, to: SocketAddr, mut packet: Packet) {
        let router = &mut self.sites[site];
        if packet.bytes.len() > router.udp_limit
            || !router.udp.0
            || self.rng.chance(router.udp_loss.0)
        {
            return;
        }
        let inside = if router.kind == Nat::Public {
            Some(to)
        } else {
            router.inbound(self.now, &mut packet.from, to.port())
        };
        let Some(inside) = inside else { return };
        match self
            .sites_by_ip
            .get(&inside.ip())
            .filter(|&&inner| self.sites[inner].behind == Some(site))
        {
            Some(&inner) => self.enter(inner, inside, packet),
            None => self.deliver(site, inside, packet),
        }
    }

    fn deliver(&mut self, site: usize, inside: SocketAddr, mut packet: Packet) {
        let Some(&id) = self.sockets.get(&(site, inside)) else { return };
        let path = packet.sender.map(|sender| (sender, id));
        let fits = path
            .and_then(|path| self.size_limits.get(&path))
            .is_none_or(|&most| packet.bytes.len() <= most);
        let lost = path
            .and_then(|path| self.path_loss.get(&path))
            .is_some_and(|&loss| self.rng.chance(loss));
        let is_cut = self.without_server.contains(&id) && is_server(packet.from);
        if fits && !lost && !is_cut && self.is_reachable(id) {
            let mut extras = self.players[id].extra_sockets.iter();
            let extra =
                extras.find(|it| inside.is_ipv4() && *it.1 == inside.port()).map(|it| *it.0);
            self.act(id, |member, now| match extra {
                Some(socket) => handle_extra(member, now, (packet.from, socket), &mut packet.bytes),
                None => member.handle_datagram(now, packet.from, &mut packet.bytes),
            });
        }
    }

    fn reach_server(&mut self, from: Endpoint, mut bytes: Vec<u8>) {
        if let Some(server) = &mut self.server {
            server.receive(self.now, &from, &mut bytes);
            self.serve();
        }
    }

    pub(super) fn serve(&mut self) {
        for (to, bytes) in self.server.as_mut().unwrap().settle(self.now) {
            let from = if to.remote.is_ipv4() { SERVER } else { SERVER_V6 };
            match to.stream {
                Some(stream) => {
                    let at = self.now + self.link_impairment.delay;
                    let at =
                        self.stream_owner(stream).map_or(at, |id| self.through_tcp(id, false, at));
                    self.schedule(at, SimEvent::StreamDown(stream, bytes))
                }
                None => self.inject(Packet { sender: None, from, to: to.remote, bytes }),
            }
        }
    }

    /// Puts a datagram on the internet.
    pub fn inject(&mut self, packet: Packet) {
        let is_link = |end| is_server(end) || self.node_at(end).is_some();
        let impairment = match is_link(packet.to) || is_link(packet.from) {
            true => self.link_impairment,
            false if packet.to.is_ipv6() => self.ipv6_impairment.unwrap_or(self.path_impairment),
            false => self.path_impairment,
        };
        if let Some(tap) = &mut self.tap {
            tap.push((self.now, packet.clone()));
        }
        let uplink = packet.sender.and_then(|sender| self.uplinks.get_mut(&sender));
        let admitted = uplink.map(|uplink| uplink.admit(self.now, packet.bytes.len()));
        let Some(queued) = admitted.unwrap_or(Some(Duration::ZERO)) else { return };
        let (now, path) = (self.now, (packet.from.ip(), packet.to.ip()));
        let outage = self.outages.entry(path).or_insert(now..now);
        if self.rng.chance(impairment.bursts) {
            *outage = now..now + self.rng.up_to(LONGEST_BURST);
        }
        while impairment.has_timed_bursts && outage.end <= now {
            let start = outage.end + self.rng.up_to(19 * LONGEST_BURST);
            *outage = start..start + self.rng.up_to(LONGEST_BURST);
        }
        if !outage.contains(&now) {
            for delay in impairment.arrivals(&mut self.rng) {
                self.schedule(
                    self.now + queued + delay,
                    SimEvent::Arrival(Box::new(packet.clone())),
                );
            }
        }
    }

    /// Calls a player's member, then carries out what it has produced.
    pub fn act<T>(&mut self, id: PlayerId, action: impl FnOnce(&mut Member, Instant) -> T) -> T {
        self.map_port(id);
        let result = action(&mut self.players[id].member, self.now);
        self.carry_out_requests(id);
        while let Some(transmit) = self.players[id].member.poll_transmit() {
            assert!(transmit.bytes.len() <= MAX_DATAGRAM);
            let is_cut = self.without_server.contains(&id) && is_server(transmit.to);
            match self.is_reachable(id) && !is_cut {
                true if transmit.websocket => match self.node_at(transmit.to) {
                    Some(node) => self.stream_to_node(id, node, transmit.bytes),
                    None => self.send_by_stream(id, transmit.bytes),
                },
                true => self.send_by_udp(id, transmit),
                false => {}
            }
        }
        while self.players[id].polls
            && let Some(event) = self.players[id].member.poll_event()
        {
            self.identify(id, &event);
            self.players[id].record(self.now, event, &self.ids);
        }
        let deadline = self.players[id].member.deadline().map(|deadline| deadline.max(self.now));
        if let Some(deadline) = deadline
            && self.players[id].timer.is_none_or(|timer| deadline < timer)
        {
            self.players[id].timer = Some(deadline);
            self.schedule(deadline, SimEvent::Timer(id));
        }
        result
    }

    /// A stream loses nothing, and takes two round trips to open.
    fn send_by_stream(&mut self, id: PlayerId, bytes: Vec<u8>) {
        if self.server.is_some() && self.sites[self.players[id].site].tcp {
            let (delay, fresh) =
                (self.link_impairment.delay, StreamId::new(self.scheduled as u32 + 1).unwrap());
            let (stream, open_at) =
                *self.players[id].stream.get_or_insert((fresh, self.now + 4 * delay));
            let at = self.through_tcp(id, true, open_at.max(self.now) + delay + self.proxy_delay);
            self.schedule(at, SimEvent::StreamUp(stream, bytes));
        }
    }

    fn send_by_udp(&mut self, id: PlayerId, transmit: Transmit) {
        let player = &self.players[id];
        let socket = if transmit.to.is_ipv4() {
            player.has_ipv4.then_some((player.site, player.address))
        } else {
            player.ipv6
        };
        if let Some(socket) = socket {
            self.send_from(id, socket, transmit);
        }
    }

    pub(super) fn send_from(
        &mut self,
        id: PlayerId,
        (site, from): (usize, SocketAddr),
        transmit: Transmit,
    ) {
        let mut packet = Packet { sender: Some(id), from, to: transmit.to, bytes: transmit.bytes };
        if self.sockets.contains_key(&(site, packet.to)) {
            return self
                .schedule(self.now + LAN_DELAY, SimEvent::LanArrival(site, Box::new(packet)));
        }
        let mut next = Some(site);
        while let Some(router) = next.map(|site| &mut self.sites[site]) {
            // No router here does hairpinning.
            if packet.bytes.len() > router.udp_limit
                || !router.udp.1
                || self.rng.chance(router.udp_loss.1)
                || packet.to.ip() == router.outside
            {
                return;
            }
            if router.kind != Nat::Public {
                let from = router.outbound(self.now, packet.from, &mut packet.to, &mut self.rng);
                let Some(from) = from else { return };
                packet.from = from;
            }
            next = router.behind;
        }
        match transmit.ttl {
            Some(ttl) if ttl <= HOPS => {
                self.tap.iter_mut().for_each(|tap| tap.push((self.now, packet.clone())))
            }
            _ => self.inject(packet),
        }
    }
}
