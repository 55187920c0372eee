//! A guest's end: the addresses that it listens on, and the game's sockets that have written to them.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};

use super::end::{Lost, Outbound};
use super::packet::{Flow, Packet};
use super::socket::{self, FLOWS_PER_GUEST, IDLE, Unread};
use super::source;
use crate::{Error, Event, MemberId, RoomInfo};

/// A host that has not answered this many questions is taken to be no tunnel.
const MAX_ASKS: u8 = 10;
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

struct KnownHost {
    id: MemberId,
    ports: Option<u8>,
    asks: u8,
    ask_at: Instant,
}

struct Peer {
    address: SocketAddr,
    used: Instant,
}

pub(super) struct Guest {
    /// A socket's token is its position.
    sockets: Vec<UdpSocket>,
    peers: HashMap<Flow, Peer>,
    host: Option<KnownHost>,
    /// From where a host on this very machine would send this guest's datagrams.
    own_ip: Option<IpAddr>,
}

impl Guest {
    /// Also gives the addresses as they were bound.
    pub fn listen(
        addresses: &[SocketAddr],
        registry: &Registry,
    ) -> Result<(Guest, Vec<SocketAddr>), Error> {
        let bind = |position, address: SocketAddr| -> io::Result<_> {
            let mut socket = UdpSocket::from_std(socket::listen(address)?.into());
            registry.register(&mut socket, Token(position), Interest::READABLE)?;
            Ok((socket.local_addr()?, socket))
        };
        let bound = addresses.iter().enumerate().map(|(position, &address)| {
            bind(position, address).map_err(|error| {
                Error::Socket(format!(
                    "cannot listen on {address} ({error}); choose a free port on one of this host's addresses"
                ))
            })
        });
        let (bound, sockets) = bound.collect::<Result<_, _>>()?;
        Ok((Guest { sockets, peers: HashMap::new(), host: None, own_ip: None }, bound))
    }

    pub fn host_ports(&self) -> Option<u8> {
        self.host.as_ref()?.ports
    }

    pub fn notice(&mut self, now: Instant, event: &Event) {
        match *event {
            Event::Joined { ref name, .. } => {
                self.own_ip = source::ips(name).next().map(IpAddr::V4)
            }
            // A guest is told of nobody but the host, though around a server's restart it may know two.
            Event::MemberJoined { id, .. }
            | Event::Room { room: RoomInfo { host: Some(id), .. } }
                if self.host.as_ref().is_none_or(|host| host.id != id) =>
            {
                self.host = Some(KnownHost { id, ports: None, asks: 0, ask_at: now })
            }
            Event::MemberLeft { id, .. } => drop(self.host.take_if(|host| host.id == id)),
            Event::Closed { .. } => self.host = None,
            _ => {}
        }
    }

    /// The host, if it is time to ask it how many ports it has.
    pub fn whom_to_ask(&mut self, now: Instant) -> Option<MemberId> {
        let host = self.host.as_mut()?;
        (host.ports.is_none() && host.asks < MAX_ASKS && host.ask_at <= now).then(|| {
            (host.asks, host.ask_at) = (host.asks + 1, now + ASK_AGAIN_AFTER);
            host.id
        })
    }

    pub fn take(&mut self, now: Instant, from: MemberId, packet: Packet<'_>) -> Result<(), Lost> {
        let host = self.host.as_mut().filter(|host| host.id == from).ok_or(Lost::NotTunnel)?;
        match packet {
            Packet::Datagram(flow, payload) => {
                let peer = self.peers.get_mut(&flow).ok_or(Lost::UnknownFlow)?;
                peer.used = now;
                let socket = &self.sockets[usize::from(flow.port)];
                socket.send_to(payload, peer.address).map_err(|_| Lost::SendFailed)?;
            }
            Packet::Ports(count) => host.ports = Some(count),
            Packet::Ask => return Err(Lost::NotTunnel),
        }
        Ok(())
    }

    pub fn read(
        &mut self,
        now: Instant,
        token: Token,
        into: &mut [u8],
    ) -> Result<Outbound, Unread> {
        let (len, from) = socket::receive(&self.sockets[token.0], into)?;
        Ok((len, self.route(now, token.0 as u8, from)))
    }

    fn route(
        &mut self,
        now: Instant,
        port: u8,
        from: SocketAddr,
    ) -> Result<(MemberId, Flow), Lost> {
        let host = self.host.as_ref().ok_or(Lost::NotConnected)?;
        if host.ports.is_some_and(|count| port >= count) {
            return Err(Lost::NoSuchPort);
        }
        if self.own_ip == Some(from.ip().to_canonical()) {
            return Err(Lost::Looped);
        }
        Ok((host.id, self.flow_of(now, port, from)))
    }

    /// A socket's number is its own port if that is free, and so outlasts this table and this process.
    fn flow_of(&mut self, now: Instant, port: u8, address: SocketAddr) -> Flow {
        let is_it = |flow: &Flow, peer: &Peer| flow.port == port && peer.address == address;
        let mut flow = Flow { port, socket: address.port() };
        if !self.peers.get(&flow).is_some_and(|peer| is_it(&flow, peer)) {
            match self.peers.iter().find(|(flow, peer)| is_it(flow, peer)) {
                Some((&known, _)) => flow = known,
                None => {
                    while self.peers.contains_key(&flow) {
                        flow.socket = flow.socket.wrapping_add(1);
                    }
                    self.make_way();
                }
            }
        }
        self.peers.insert(flow, Peer { address, used: now });
        flow
    }

    fn make_way(&mut self) {
        if self.peers.len() == FLOWS_PER_GUEST
            && let Some((&quietest, _)) = self.peers.iter().min_by_key(|(_, peer)| peer.used)
        {
            self.peers.remove(&quietest);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.peers.retain(|_, peer| now < peer.used + IDLE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_are_told_apart_bounded_and_forgotten() {
        let mut guest = Guest::listen(&[], mio::Poll::new().unwrap().registry()).unwrap().0;
        let (start, at) = (Instant::now(), |ip, port| SocketAddr::from(([127, 0, 0, ip], port)));
        let [first, twin] = [1, 2].map(|ip| guest.flow_of(start, 0, at(ip, u16::MAX)));
        assert_ne!(first, twin);

        for port in 1..1000 {
            let now = start + Duration::from_millis(port.into());
            guest.flow_of(now, 0, at(1, port));
            assert_eq!(guest.flow_of(now, 0, at(2, u16::MAX)), twin);
        }
        assert_eq!((guest.peers.len(), guest.peers.contains_key(&first)), (FLOWS_PER_GUEST, false));
        guest.expire(start + Duration::from_millis(998) + IDLE);
        assert_eq!(guest.peers.len(), 2);
    }
}
