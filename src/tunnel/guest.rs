//! A guest's end: the addresses that it listens on, and the game's sockets that have written to them.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use mio::Registry;
use mio::net::TcpStream;

use super::announcements::Repeater;
use super::drops::DropReason;
use super::forwarding::{Forwarding, Port};
use super::lan::OwnAddresses;
use super::listeners::{Listeners, cannot_listen};
use super::packet::{Flow, Packet, Ports, Protocol, WANTS_ANNOUNCEMENTS};
use super::socket::{FLOWS_PER_GUEST, IDLE, Outbound, ReadError};
use super::source;
use crate::member::{Error, Event, RoomInfo};
use crate::wire::MemberId;

/// A host that has not answered this many questions is taken to be no tunnel, until its path changes.
const MAX_ASKS: u8 = 10;
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// A host that has answered is still asked, since it may be started again without leaving the room.
const REFRESH_AFTER: Duration = Duration::from_secs(5);

/// A host repeats each second which ports are closed, for as long as any is.
const CLOSED_FOR: Duration = Duration::from_secs(5);

struct KnownHost {
    id: MemberId,
    /// With the time at which it has said so.
    ports: Option<(Ports, Instant)>,
    asks: u8,
    ask_at: Instant,
}

/// A socket of the game, and the way in which it has last sent.
#[derive(Clone, Copy)]
struct Sender {
    address: SocketAddr,
    /// An index of `Listeners::udp`.
    listener: usize,
    sent_to: Option<IpAddr>,
}

struct Peer {
    sender: Sender,
    used: Instant,
    /// The port from which the host would send this flow's datagrams.
    source_port: Option<u16>,
    /// Its address has the `source_port` of another flow.
    may_be_host: bool,
}

pub(super) struct Guest {
    listeners: Listeners,
    /// It has named no ports, and takes as many free ones as the host has.
    follows_host: bool,
    /// Set if it is to find the game on the LAN. It then listens on all addresses.
    lan: Option<(OwnAddresses, Repeater)>,
    peers: HashMap<Flow, Peer>,
    host: Option<KnownHost>,
    name: String,
    /// From where a host on this very machine would send this guest's datagrams.
    own_ip: Option<IpAddr>,
}

impl Guest {
    pub fn listen(forwarding: &Forwarding, registry: Registry) -> Result<Guest, Error> {
        let mut listeners = Listeners::bind(forwarding, registry)?;
        let repeater = forwarding.lan.as_deref().map(Repeater::new).transpose();
        let repeater =
            repeater.map_err(|error| cannot_listen((Ipv4Addr::LOCALHOST, 0).into(), &error))?;
        let lan = repeater.map(|repeater| (OwnAddresses::new(), repeater));
        listeners.maintain(lan.as_ref().map(|(own, _)| own));
        Ok(Guest {
            listeners,
            follows_host: forwarding.ports.is_empty(),
            lan,
            peers: HashMap::new(),
            host: None,
            name: String::new(),
            own_ip: None,
        })
    }

    /// The host, once it has told its ports.
    pub fn host(&self) -> Option<(MemberId, &Ports)> {
        let host = self.host.as_ref()?;
        Some((host.id, &host.ports.as_ref()?.0))
    }

    pub fn local_ports(&self) -> impl Iterator<Item = Port> {
        let ports = self.host().map(|(_, ports)| ports);
        self.listeners.ports.iter().zip(0..).map(move |(&(protocol, address), position)| {
            let host_protocol = ports.and_then(|ports| ports.protocol(position));
            let described = ports.and_then(|ports| ports.described.get(usize::from(position)));
            let protocol = host_protocol.filter(|_| self.follows_host).unwrap_or(protocol);
            Port { protocol, address, host_protocol, host_port: described.map(|&(_, port)| port) }
        })
    }

    pub fn notice(&mut self, now: Instant, event: &Event) {
        match *event {
            Event::Joined { ref name, .. } => {
                (self.name, self.own_ip) = (name.clone(), source::ips(name).next().map(IpAddr::V4))
            }
            // A guest is told of nobody but the host, though around a server's restart it may know two.
            Event::MemberJoined { id, .. }
            | Event::Room { room: RoomInfo { host: Some(id), .. } }
                if self.host.as_ref().is_none_or(|host| host.id != id) =>
            {
                self.host = Some(KnownHost { id, ports: None, asks: 0, ask_at: now })
            }
            Event::MemberBack { .. } | Event::Path { .. } => {
                self.host.iter_mut().for_each(|host| host.asks = 0)
            }
            Event::MemberLeft { id, .. } => drop(self.host.take_if(|host| host.id == id)),
            Event::Closed { .. } => self.host = None,
            _ => {}
        }
    }

    /// The host and the question, if it is time to ask for its ports.
    pub fn question(&mut self, now: Instant) -> Option<(MemberId, Packet<'static>)> {
        let host = self.host.as_mut()?;
        (host.asks < MAX_ASKS && host.ask_at <= now).then(|| {
            host.asks += u8::from(host.ports.is_none());
            host.ask_at = now + if host.ports.is_none() { ASK_AGAIN_AFTER } else { REFRESH_AFTER };
            (host.id, Packet::Ask(if self.lan.is_some() { WANTS_ANNOUNCEMENTS } else { 0 }))
        })
    }

    pub fn take(
        &mut self,
        now: Instant,
        from: MemberId,
        packet: Packet<'_>,
    ) -> Result<(), DropReason> {
        let host =
            self.host.as_mut().filter(|host| host.id == from).ok_or(DropReason::NotTunnel)?;
        match packet {
            Packet::Datagram(flow, payload) => {
                let peer = self.peers.get_mut(&flow).ok_or(DropReason::UnknownFlow)?;
                peer.used = now;
                let Sender { address, listener, sent_to } = peer.sender;
                let sent = self.listeners.udp[listener].1.send(payload, address, sent_to);
                sent.map_err(|_| DropReason::SendFailed)?;
            }
            Packet::Ports(ports) => {
                let count = if self.follows_host { ports.count.into() } else { 0 };
                (host.ports, host.asks) = (Some((ports, now)), 0);
                self.listeners.extend_to(count).map_err(|_| DropReason::NoSocket)?;
            }
            Packet::Announcement(announcement) => {
                let (_, repeater) = self.lan.as_ref().ok_or(DropReason::NotTunnel)?;
                repeater.repeat(announcement, &self.listeners)?;
            }
            Packet::Ask(_) => return Err(DropReason::NotTunnel),
        }
        Ok(())
    }

    /// The next connection at this listener, with its position if it may pass.
    pub fn accept(&self, index: usize) -> Result<(TcpStream, Result<u8, DropReason>), ReadError> {
        let (position, listener) = &self.listeners.tcp[index];
        let (socket, from) = listener.accept().map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => ReadError::Empty,
            _ => ReadError::Failed,
        })?;
        Ok((socket, self.admit(from.ip()).map(|()| *position)))
    }

    fn admit(&self, from: IpAddr) -> Result<(), DropReason> {
        if self.lan.as_ref().is_some_and(|(own, _)| !own.contains(from)) {
            return Err(DropReason::Stranger);
        }
        if self.own_ip == Some(from.to_canonical()) { Err(DropReason::Looped) } else { Ok(()) }
    }

    pub fn read(
        &mut self,
        now: Instant,
        index: usize,
        into: &mut [u8],
    ) -> Result<Outbound, ReadError> {
        loop {
            let (_, listener) = &mut self.listeners.udp[index];
            let (len, address, sent_to) = listener.receive(into)?;
            // In a group it also hears what tunnels repeat, which is no loss to count.
            if listener.discovery.is_none() || !address.ip().is_loopback() {
                return Ok((len, self.route(now, Sender { address, listener: index, sent_to })));
            }
        }
    }

    fn route(&mut self, now: Instant, from: Sender) -> Result<(MemberId, Flow), DropReason> {
        self.admit(from.address.ip())?;
        let host = self.host.as_ref().ok_or(DropReason::NotConnected)?;
        let (position, listener) = &self.listeners.udp[from.listener];
        let port = match (&host.ports, listener.discovery) {
            (None, None) => Some(*position),
            (None, Some(_)) => return Err(DropReason::NotConnected),
            (Some((ports, _)), None) => {
                ports.protocol(*position).is_some_and(Protocol::has_udp).then_some(*position)
            }
            (Some((ports, _)), Some(group)) => ports.position_of(group),
        };
        Ok((host.id, self.flow_of(now, port.ok_or(DropReason::NoSuchPort)?, from)?))
    }

    /// A socket's number is its own port if that is free, and so outlasts this table and this process.
    fn flow_of(&mut self, now: Instant, port: u8, sender: Sender) -> Result<Flow, DropReason> {
        let is_it =
            |flow: &Flow, peer: &Peer| flow.port == port && peer.sender.address == sender.address;
        let mut flow = Flow { port, socket: sender.address.port() };
        if !self.peers.get(&flow).is_some_and(|peer| is_it(&flow, peer)) {
            match self.peers.iter().find(|(flow, peer)| is_it(flow, peer)) {
                Some((&known, _)) => flow = known,
                None => {
                    let may_be_host = self.may_be_host(sender.address)?;
                    while self.peers.contains_key(&flow) {
                        flow.socket = flow.socket.wrapping_add(1);
                    }
                    self.make_way();
                    let source_port = source::ports(&self.name, flow).next();
                    self.peers.insert(flow, Peer { sender, used: now, source_port, may_be_host });
                }
            }
        }
        self.peers.entry(flow).and_modify(|peer| (peer.sender, peer.used) = (sender, now));
        Ok(flow)
    }

    /// On `::1` only its ports give a host away. One such port may be chance, but not two in a chain.
    fn may_be_host(&self, new: SocketAddr) -> Result<bool, DropReason> {
        let is_cause = |peer: &&Peer| peer.source_port == Some(new.port());
        match self.peers.values().find(is_cause).filter(|_| new.ip() == Ipv6Addr::LOCALHOST) {
            Some(cause) if cause.may_be_host => Err(DropReason::Looped),
            cause => Ok(cause.is_some()),
        }
    }

    fn make_way(&mut self) {
        if self.peers.len() == FLOWS_PER_GUEST
            && let Some((&quietest, _)) = self.peers.iter().min_by_key(|(_, peer)| peer.used)
        {
            self.peers.remove(&quietest);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.lan.iter_mut().for_each(|(own, _)| own.refresh());
        self.listeners.maintain(self.lan.as_ref().map(|(own, _)| own));
        self.peers.retain(|_, peer| now < peer.used + IDLE);
        if let Some((ports, told_at)) = self.host.as_mut().and_then(|host| host.ports.as_mut())
            && *told_at + CLOSED_FOR <= now
        {
            ports.closed = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_are_told_apart_bounded_and_forgotten() {
        let registry = mio::Poll::new().unwrap().registry().try_clone().unwrap();
        let mut guest = Guest::listen(&Forwarding::new(), registry).unwrap();
        let start = Instant::now();
        let at = |ip, port| Sender {
            address: ([127, 0, 0, ip], port).into(),
            listener: 0,
            sent_to: None,
        };
        let [first, twin] = [1, 2].map(|ip| guest.flow_of(start, 0, at(ip, u16::MAX)).unwrap());
        assert_ne!(first, twin);

        for port in 1..1000 {
            let now = start + Duration::from_millis(port.into());
            guest.flow_of(now, 0, at(1, port)).unwrap();
            assert_eq!(guest.flow_of(now, 0, at(2, u16::MAX)), Ok(twin));
        }
        assert_eq!((guest.peers.len(), guest.peers.contains_key(&first)), (FLOWS_PER_GUEST, false));
        guest.expire(start + Duration::from_millis(998) + IDLE);
        assert_eq!(guest.peers.len(), 2);
    }
}
