//! Moving datagrams between players, routers and the server, in the order of virtual time.

use std::cmp::Reverse;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use pinhole::wire::MAX_DATAGRAM;

use super::{Nat, PlayerId, SERVER, World};

const LAN_DELAY: Duration = Duration::from_micros(300);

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
pub(super) enum Happening {
    /// It has crossed the internet.
    Arrival(Box<Packet>),
    /// It has crossed the LAN of this site.
    LanArrival(usize, Box<Packet>),
    Timer(PlayerId),
}

impl World {
    fn schedule(&mut self, at: Instant, happening: Happening) {
        self.scheduled += 1;
        self.queue.push(Reverse((at, self.scheduled, happening)));
    }

    pub fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            let next = self.queue.peek().map_or(
                Instant::max(end, self.now) + Duration::from_secs(1),
                |Reverse((at, ..))| *at,
            );
            let server_due = self.server.as_ref().map(|server| server.rendezvous.deadline());
            if let Some(due) = server_due.filter(|&due| due <= next.min(end)) {
                self.now = self.now.max(due);
                self.serve();
            } else if next <= end {
                let Reverse((at, _, happening)) = self.queue.pop().unwrap();
                self.now = at;
                self.happen(happening);
            } else {
                self.now = end;
                return;
            }
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Timer(id) if self.players[id].timer == Some(self.now) => {
                self.players[id].timer = None;
                self.act(id, |member, now| member.advance(now));
            }
            Happening::Timer(_) => {}
            Happening::LanArrival(site, packet) => self.deliver(site, packet.to, *packet),
            Happening::Arrival(mut packet) if packet.to == SERVER => {
                if let Some(server) = &mut self.server {
                    server.receive(self.now, packet.from, &mut packet.bytes);
                    self.serve();
                }
            }
            Happening::Arrival(packet) => {
                let Some(&site) = self.sites_by_ip.get(&packet.to.ip()) else { return };
                let router = &mut self.sites[site];
                let inside = match router.kind {
                    Nat::Public => Some(packet.to),
                    _ => router.inbound(self.now, packet.from, packet.to.port()),
                };
                if let Some(inside) = inside {
                    self.deliver(site, inside, *packet);
                }
            }
        }
    }

    fn deliver(&mut self, site: usize, inside: SocketAddr, mut packet: Packet) {
        let Some(&id) = self.sockets.get(&(site, inside)) else { return };
        let most = packet.sender.and_then(|sender| self.size_limits.get(&(sender, id)));
        if most.is_none_or(|&most| packet.bytes.len() <= most) && !self.offline.contains(&id) {
            self.act(id, |member, now| member.handle_datagram(now, packet.from, &mut packet.bytes));
        }
    }

    fn serve(&mut self) {
        for (to, bytes) in self.server.as_mut().unwrap().settle(self.now) {
            self.inject(Packet { sender: None, from: SERVER, to, bytes });
        }
    }

    /// Puts a datagram on the internet.
    pub fn inject(&mut self, packet: Packet) {
        let with_server = packet.to == SERVER || packet.from == SERVER;
        let weather = if with_server { self.link_weather } else { self.path_weather };
        if let Some(tap) = &mut self.tap {
            tap.push((self.now, packet.clone()));
        }
        for delay in weather.arrivals(&mut self.dice) {
            self.schedule(self.now + delay, Happening::Arrival(Box::new(packet.clone())));
        }
    }

    /// Calls a player's member, then carries out what it has produced.
    pub fn act<T>(
        &mut self,
        id: PlayerId,
        action: impl FnOnce(&mut pinhole::Member, Instant) -> T,
    ) -> T {
        let result = action(&mut self.players[id].member, self.now);
        while let Some(transmit) = self.players[id].member.poll_transmit() {
            assert!(transmit.bytes.len() <= MAX_DATAGRAM);
            if !self.offline.contains(&id) {
                self.send_from(id, transmit);
            }
        }
        while let Some(event) = self.players[id].member.poll_event() {
            self.identify(id, &event);
            self.players[id].record(self.now, event, &self.ids);
        }
        let deadline = self.players[id].member.deadline().map(|deadline| deadline.max(self.now));
        if let Some(deadline) = deadline
            && self.players[id].timer.is_none_or(|timer| deadline < timer)
        {
            self.players[id].timer = Some(deadline);
            self.schedule(deadline, Happening::Timer(id));
        }
        result
    }

    fn send_from(&mut self, id: PlayerId, transmit: pinhole::Transmit) {
        let (site, from) = (self.players[id].site, self.players[id].address);
        let mut packet = Packet { sender: Some(id), from, to: transmit.to, bytes: transmit.bytes };
        let router = &mut self.sites[site];
        if self.sockets.contains_key(&(site, packet.to)) {
            self.schedule(self.now + LAN_DELAY, Happening::LanArrival(site, Box::new(packet)));
        } else if router.kind == Nat::Public {
            self.inject(packet);
        } else if packet.to.ip() != router.outside {
            // No router here does hairpinning.
            packet.from = router.outbound(self.now, from, packet.to, &mut self.dice);
            self.inject(packet);
        }
    }
}
