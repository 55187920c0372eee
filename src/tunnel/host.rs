//! The host's end: its guests, and a socket towards the game for each of their flows.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use mio::net::UdpSocket;
use mio::{Interest, Registry};
use slab::Slab;
use socket2::SockRef;

use super::drops::DropReason;
use super::forwarding::{Forwarding, Port};
use super::game::Game;
use super::lan::{self, OwnAddresses};
use super::packet::{Flow, Ports, WANTS_ANNOUNCEMENTS};
use super::socket::{self, FLOWS_PER_GUEST, IDLE, Outbound, ReadError};
use super::source;
use super::token::Table;
use crate::member::{Error, Event};
use crate::wire::MemberId;

/// Three quarters of the files that a process may have open by default.
const MAX_SOCKETS: usize = if cfg!(target_vendor = "apple") { 192 } else { 768 };

struct KnownGuest {
    name: String,
    ip: Option<Ipv4Addr>,
    /// It has sent a tunnel's packet, so it will not take one for a line of text.
    is_tunnel: bool,
    wants_announcements: bool,
    /// Keys of `Host::flow_sockets`.
    flows: HashMap<Flow, usize>,
}

/// A socket that sends to one of the host's addresses. It is connected, unless the game is local.
struct FlowSocket {
    socket: UdpSocket,
    to: SocketAddr,
    source_port: u16,
    guest: MemberId,
    flow: Flow,
    used: Instant,
}

pub(super) struct Host {
    /// By position: the ports, and then the multicast groups.
    pub games: Vec<Game>,
    pub own: OwnAddresses,
    /// As in `Ports`, as of the last check.
    closed: u64,
    registry: Registry,
    guests: HashMap<MemberId, KnownGuest>,
    /// A socket's token holds its key.
    flow_sockets: Slab<FlowSocket>,
    max_sockets: usize,
}

impl Host {
    pub fn new(to: &Forwarding, registry: Registry) -> Result<Host, Error> {
        let (own, now) = (OwnAddresses::new(), crate::client::platform::now());
        let ports = to.ports.iter().map(|(protocol, to)| Game::new(now, *protocol, to, own.ips()));
        let games = ports.chain(to.groups().map(|group| Ok(Game::in_group(now, group))));
        Ok(Host {
            games: games.collect::<Result<_, _>>()?,
            own,
            closed: 0,
            registry,
            guests: HashMap::new(),
            flow_sockets: Slab::new(),
            max_sockets: MAX_SOCKETS,
        })
    }

    /// Each with its first address.
    pub fn local_ports(&self) -> impl Iterator<Item = Port> {
        self.games.iter().filter(|game| game.group.is_none()).map(|game| {
            let (protocol, address) = (game.protocol, game.addresses()[0]);
            Port {
                protocol,
                address,
                host_protocol: Some(protocol),
                host_port: Some(address.port()),
            }
        })
    }

    pub fn ports(&self) -> Ports {
        let described =
            Vec::from_iter(self.local_ports().map(|it| (it.protocol, it.address.port())));
        let groups = self.games.iter().filter_map(|game| game.group).collect();
        Ports { count: described.len() as u8, closed: self.closed, described, groups }
    }

    pub fn asked_by(&mut self, guest: MemberId, flags: u8) -> Ports {
        if let Some(known) = self.guests.get_mut(&guest) {
            (known.is_tunnel, known.wants_announcements) = (true, flags & WANTS_ANNOUNCEMENTS != 0);
        }
        self.ports()
    }

    /// The guests who want announcements.
    pub fn audience(&self) -> Vec<MemberId> {
        self.guests.iter().filter(|(_, it)| it.wants_announcements).map(|(&id, _)| id).collect()
    }

    /// Due about once a second. Gives the guests, if they are to be told of the ports.
    pub fn check_games(&mut self, now: Instant) -> Option<Vec<MemberId>> {
        let before = std::mem::take(&mut self.closed);
        for (port, game) in self.games.iter_mut().enumerate() {
            game.tick(now);
            self.closed |= u64::from(game.is_closed(now)) << port;
        }
        let tunnels = self.guests.iter().filter(|(_, known)| known.is_tunnel);
        (before | self.closed != 0).then(|| tunnels.map(|(&id, _)| id).collect())
    }

    pub fn ip_of(&self, guest: MemberId) -> Option<Ipv4Addr> {
        self.games.iter().find(|game| is_ipv4_loopback(&game.address()))?;
        self.guests.get(&guest)?.ip
    }

    pub fn notice(&mut self, event: &Event) {
        match event {
            Event::MemberJoined { id, name } => {
                let (name, ip) = (name.clone(), self.choose_ip(name));
                let known = KnownGuest {
                    name,
                    ip,
                    is_tunnel: false,
                    wants_announcements: false,
                    flows: HashMap::new(),
                };
                self.guests.entry(*id).or_insert(known);
            }
            Event::MemberLeft { id, .. } => {
                self.close_all(|flow_socket| flow_socket.guest == *id);
                self.guests.remove(id);
            }
            Event::Closed { .. } => {
                self.close_all(|_| true);
                self.guests.clear();
            }
            _ => {}
        }
    }

    fn choose_ip(&self, name: &str) -> Option<Ipv4Addr> {
        self.games.iter().flat_map(Game::addresses).find(|to| is_ipv4_loopback(to))?;
        let is_free = |ip: &Ipv4Addr| self.guests.values().all(|other| other.ip != Some(*ip));
        source::ips(name).find(is_free).filter(|&ip| {
            // macOS has only 127.0.0.1.
            let bound = std::net::UdpSocket::bind((ip, 0));
            !bound.is_err_and(|error| error.kind() == io::ErrorKind::AddrNotAvailable)
        })
    }

    pub fn deliver(
        &mut self,
        now: Instant,
        guest: MemberId,
        flow: Flow,
        payload: &[u8],
    ) -> Result<(), DropReason> {
        let known = self.guests.get_mut(&guest).ok_or(DropReason::NotConnected)?;
        known.is_tunnel = true;
        let port = usize::from(flow.port);
        let to = self
            .games
            .get_mut(port)
            .filter(|game| game.protocol.has_udp())
            .ok_or(DropReason::NoSuchPort)?
            .aim(now);
        let key = match known.flows.get(&flow).copied() {
            Some(key) if self.flow_sockets[key].to == to => key,
            outdated => {
                outdated.into_iter().for_each(|key| self.close(key));
                self.open(now, guest, flow)?
            }
        };
        let (flow_socket, game) = (&mut self.flow_sockets[key], &mut self.games[port]);
        flow_socket.used = now;
        let sent = match game.group {
            Some(group) => lan::repeat(SockRef::from(&flow_socket.socket), payload, group),
            None if game.is_local() => flow_socket.socket.send_to(payload, to),
            // The first try may only report that the game was not listening for an earlier datagram.
            None => flow_socket.socket.send(payload).or_else(|error| {
                if matches!(error.into(), ReadError::Refused) {
                    game.refuses(now, to);
                }
                flow_socket.socket.send(payload)
            }),
        };
        if sent.as_ref().is_err_and(crate::client::os::udp::is_fatal) {
            self.close(key);
        }
        sent.map(drop).map_err(|_| DropReason::SendFailed)
    }

    pub fn read(
        &mut self,
        now: Instant,
        key: usize,
        into: &mut [u8],
    ) -> Result<Outbound, ReadError> {
        let flow_socket = self.flow_sockets.get_mut(key).ok_or(ReadError::Empty)?;
        let game = &mut self.games[usize::from(flow_socket.flow.port)];
        let received = flow_socket.socket.recv_from(into).map_err(ReadError::from);
        match received {
            Err(ReadError::Refused) => game.refuses(now, flow_socket.to),
            // The guest's next datagram opens another, on the same port.
            Err(ReadError::Killed) => {
                self.close(key);
                return Err(ReadError::Empty);
            }
            _ => {}
        }
        let (len, from) = received?;
        if !game.answers(now, flow_socket.to, from, self.own.ips()) {
            return Ok((len, Err(DropReason::Stranger)));
        }
        flow_socket.used = now;
        Ok((len, Ok((flow_socket.guest, flow_socket.flow))))
    }

    pub fn expire(&mut self, now: Instant) {
        self.close_all(|flow_socket| flow_socket.used + IDLE <= now);
    }

    fn open(&mut self, now: Instant, guest: MemberId, flow: Flow) -> Result<usize, DropReason> {
        let game = &self.games[usize::from(flow.port)];
        let to = game.address();
        let open = if game.is_local() { socket::open } else { socket::open_with_icmp };
        if self.guests[&guest].flows.len() == FLOWS_PER_GUEST {
            self.close_quietest_of(guest)?;
        } else if self.flow_sockets.len() == self.max_sockets {
            self.make_way_for(guest)?;
        }
        // The process may be out of files before the table is full.
        let socket = open(to).or_else(|_| {
            self.make_way_for(guest)?;
            open(to).map_err(|_| DropReason::NoSocket)
        })?;
        let (socket, source_port) =
            self.connect(socket, &self.guests[&guest], flow).map_err(|_| DropReason::NoSocket)?;
        let key = self.flow_sockets.insert(FlowSocket {
            socket,
            to,
            source_port,
            guest,
            flow,
            used: now,
        });
        self.guests.entry(guest).and_modify(|known| _ = known.flows.insert(flow, key));
        Ok(key)
    }

    /// Readies the socket to be the next `FlowSocket`, and gives its port too.
    fn connect(
        &self,
        socket: socket2::Socket,
        known: &KnownGuest,
        flow: Flow,
    ) -> io::Result<(UdpSocket, u16)> {
        let game = &self.games[usize::from(flow.port)];
        let (to, mut source) = (game.address(), game.address());
        source.set_ip(match to {
            _ if is_ipv4_loopback(&to) => known.ip.unwrap_or(Ipv4Addr::LOCALHOST).into(),
            _ if game.is_local() || to.ip().is_loopback() => to.ip(),
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        });
        // A game that is not listening yet must find its ports free.
        let is_the_games = |port| self.games.iter().any(|game| game.address().port() == port);
        let is_taken =
            |port| self.flow_sockets.iter().any(|(_, flow_socket)| flow_socket.source_port == port);
        let mut bind = |port| {
            source.set_port(port);
            socket.bind(&source.into())
        };
        let mut preferred = source::ports(&known.name, flow);
        if !preferred.any(|port| !is_the_games(port) && !is_taken(port) && bind(port).is_ok()) {
            bind(0)?;
        }
        if !game.is_local() {
            socket.connect(&to.into())?;
        }
        let mut socket = UdpSocket::from_std(socket.into());
        let port = socket.local_addr()?.port();
        if is_the_games(port) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        self.registry.register(
            &mut socket,
            Table::Datagrams.token(self.flow_sockets.vacant_key()),
            Interest::READABLE,
        )?;
        Ok((socket, port))
    }

    /// Whoever has the most sockets gives one up, so that nobody is pushed below an equal share.
    fn make_way_for(&mut self, guest: MemberId) -> Result<(), DropReason> {
        let share = |(&id, known): (&MemberId, &KnownGuest)| {
            (known.flows.len() + usize::from(id == guest), id == guest, id)
        };
        let (.., greediest) = self.guests.iter().map(share).max().ok_or(DropReason::NoSocket)?;
        self.close_quietest_of(greediest)
    }

    fn close_quietest_of(&mut self, guest: MemberId) -> Result<(), DropReason> {
        let keys = self.guests[&guest].flows.values().copied();
        self.close(
            keys.min_by_key(|&key| self.flow_sockets[key].used).ok_or(DropReason::NoSocket)?,
        );
        Ok(())
    }

    fn close_all(&mut self, is_done: impl Fn(&FlowSocket) -> bool) {
        let done = self.flow_sockets.iter().filter(|(_, flow_socket)| is_done(flow_socket));
        for key in Vec::from_iter(done.map(|(key, _)| key)) {
            self.close(key);
        }
    }

    fn close(&mut self, key: usize) {
        let FlowSocket { mut socket, guest, flow, .. } = self.flow_sockets.remove(key);
        // At worst the key's next holder is read once in vain.
        let _ = self.registry.deregister(&mut socket);
        self.guests.entry(guest).and_modify(|known| _ = known.flows.remove(&flow));
    }
}

fn is_ipv4_loopback(address: &SocketAddr) -> bool {
    address.is_ipv4() && address.ip().is_loopback()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::LeaveReason;

    /// A host of four guests, and its game.
    fn host() -> (Host, std::net::UdpSocket) {
        let game = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let registry = mio::Poll::new().unwrap().registry().try_clone().unwrap();
        let mut host =
            Host::new(&Forwarding::udp(&[game.local_addr().unwrap()]), registry).unwrap();
        for id in 0..4 {
            host.notice(&Event::MemberJoined { id: MemberId(id), name: id.to_string() });
        }
        (host, game)
    }

    fn send(host: &mut Host, now: Instant, guest: u64, sockets: std::ops::Range<u16>) {
        for socket in sockets {
            host.deliver(now, MemberId(guest), Flow { port: 0, socket }, b"").unwrap();
        }
    }

    fn shares(host: &Host) -> [usize; 4] {
        [0, 1, 2, 3]
            .map(|id| host.flow_sockets.iter().filter(|(_, o)| o.guest == MemberId(id)).count())
    }

    #[test]
    fn sockets_are_bounded_and_no_guest_takes_anothers_share() {
        let ((mut host, _game), now) = (host(), Instant::now());
        host.max_sockets = 150;
        send(&mut host, now, 0, 0..2);
        send(&mut host, now, 1, 0..500);
        assert_eq!(shares(&host), [2, FLOWS_PER_GUEST, 0, 0]);
        send(&mut host, now, 2, 0..500);
        assert_eq!(shares(&host), [2, 74, 74, 0]);
        send(&mut host, now, 3, 0..2);
        send(&mut host, now, 1, 500..1000);
        assert_eq!(shares(&host), [2, 73, 73, 2]);
    }

    #[test]
    fn sockets_go_when_idle_and_when_their_guest_leaves() {
        let ((mut host, _game), start) = (host(), Instant::now());
        (0..3).for_each(|guest| send(&mut host, start, guest, 0..3));
        send(&mut host, start + Duration::from_secs(1), 0, 0..1);
        let (name, reason) = ("1".into(), LeaveReason::Left);
        host.notice(&Event::MemberLeft { id: MemberId(1), name, reason, unacknowledged: 0 });
        assert_eq!(shares(&host), [3, 0, 3, 0]);
        host.expire(start + IDLE);
        assert_eq!(shares(&host), [1, 0, 0, 0]);
        send(&mut host, start + IDLE, 2, 0..1);
        assert_eq!(shares(&host), [1, 0, 1, 0]);
    }

    #[test]
    fn a_guest_whose_address_is_taken_gets_another() {
        let (mut host, _game) = host();
        host.notice(&Event::MemberJoined { id: MemberId(9), name: "0".into() });
        let ips = [0, 9].map(|id| host.ip_of(MemberId(id)).unwrap());
        assert_eq!(Vec::from_iter(source::ips("0").take(2)), ips);
    }
}
