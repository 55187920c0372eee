//! pinhole's own client: a real [`Member`], with its handshake and encryption.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::bail;
use pinhole::internal::member::without_udp;
use pinhole::internal::wire::Kind;
use pinhole::{Error, Event, Limit, Member, MemberId, Options, Via};

use super::{Arrival, Client, Protocol, Rejected, Stage};
use crate::generator::{Layout, Network, Port};

/// Joins are windowed, so even a busy server answers well within this.
const JOIN_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Pinhole {
    server: SocketAddr,
    /// Part of every room's name, so that runs can share a server.
    run: u64,
    by_stream: bool,
}

impl Pinhole {
    pub fn new(server: SocketAddr, network: &Network) -> Pinhole {
        Pinhole {
            server,
            run: fastrand::u64(..),
            by_stream: matches!(network, Network::WebSocket | Network::WebRtc),
        }
    }
}

impl Protocol for Pinhole {
    fn server(&self) -> SocketAddr {
        self.server
    }

    fn server_only(&self, layout: Layout) -> bool {
        !layout.mixed
    }

    fn client(
        &self,
        layout: Layout,
        index: usize,
        addresses: &[SocketAddr],
    ) -> anyhow::Result<Box<dyn Client>> {
        let options = Options::room(format!("load-{:016x}-{}", self.run, index / layout.room_size))
            .relay_only(!layout.mixed);
        let options = if self.by_stream { without_udp(options) } else { options };
        player(self.server, options, layout, index, addresses[index])
    }
}

/// Client `index`, whose socket has the address `own`, on its way into the room of these options.
pub fn player(
    server: SocketAddr,
    options: Options,
    layout: Layout,
    index: usize,
    own: SocketAddr,
) -> anyhow::Result<Box<dyn Client>> {
    let options = options.name(index.to_string()).join_timeout(JOIN_TIMEOUT);
    let member = Member::new(Instant::now(), &[server], &[own], &options)?;
    let mates = Vec::with_capacity(layout.room_size);
    Ok(Box::new(Player { member, layout, index, mates, limit: None, gone: false }))
}

struct Player {
    member: Member,
    layout: Layout,
    index: usize,
    /// Each room-mate's id and, from its name, its index.
    mates: Vec<(MemberId, usize)>,
    limit: Option<Limit>,
    gone: bool,
}

impl Player {
    fn drain(&mut self, port: &Port, deliver: &mut dyn FnMut(Arrival<'_>)) -> anyhow::Result<()> {
        while let Some(transmit) = self.member.poll_transmit() {
            port.send(transmit.to, &transmit.bytes);
        }
        while let Some(event) = self.member.poll_event() {
            match event {
                Event::Message { from, via, data, .. } => {
                    let sender = self.index_of(from);
                    deliver(Arrival { sender, relayed: via == Via::Relay, message: &data });
                }
                Event::MemberJoined { id, name, .. } => {
                    self.mates.extend(name.parse().ok().map(|index| (id, index)));
                }
                Event::Closed { error, .. } => {
                    self.gone = true;
                    if error == Some(Error::AddressLimit) {
                        bail!(
                            "client {} is past the server's limits for one address; use fewer \
                             clients, raise those limits, or run this on its host against 127.0.0.1",
                            self.index + 1
                        );
                    }
                    error.map_or(Ok(()), Err)?;
                }
                Event::Limited { limit, .. } => self.limit = Some(limit),
                _ => {}
            }
        }
        Ok(())
    }

    fn index_of(&self, id: MemberId) -> Option<usize> {
        self.mates.iter().find(|mate| mate.0 == id).map(|mate| mate.1)
    }

    fn has_its_direct_paths(&self) -> bool {
        let mut reachable = self.mates.iter().filter(|mate| !self.layout.is_relayed_to(mate.1));
        reachable.all(|&(id, _)| self.member.member(id).is_some_and(|m| m.path.via == Via::Direct))
    }
}

impl Client for Player {
    fn stage(&self) -> Stage {
        if self.gone {
            Stage::Gone
        } else if self.member.id().is_none()
            || self.mates.len() + 1 < self.layout.room_of(self.index).len()
        {
            Stage::Joining
        } else if self.has_its_direct_paths() {
            Stage::Ready
        } else {
            Stage::Probing
        }
    }

    fn tend(&mut self, now: Instant, port: &Port) -> anyhow::Result<()> {
        if self.member.deadline().is_some_and(|deadline| deadline <= now) {
            self.member.advance(now);
        }
        self.drain(port, &mut |_| {})
    }

    fn broadcast(&mut self, now: Instant, port: &Port, message: &[u8]) -> anyhow::Result<()> {
        self.member.broadcast(now, message)?;
        self.drain(port, &mut |_| {})
    }

    fn receive(
        &mut self,
        now: Instant,
        port: &Port,
        from: SocketAddr,
        datagram: &mut [u8],
        deliver: &mut dyn FnMut(Arrival<'_>),
    ) -> anyhow::Result<()> {
        // This stands in for a NAT that lets in nothing but the server.
        if datagram.first() == Some(&Kind::Direct.first_byte())
            && self.layout.is_relayed_to(self.index)
        {
            return Ok(());
        }
        match port.is_stream() {
            true => self.member.handle_websocket(now, datagram),
            false => self.member.handle_datagram(now, from, datagram),
        }
        self.drain(port, deliver)
    }

    fn leave(&mut self, now: Instant) {
        self.member.leave(now);
    }

    fn take_limit(&mut self) -> Option<Limit> {
        self.limit.take()
    }

    fn rejected(&self) -> Rejected {
        let mut rejected = Rejected::default();
        for (reason, count) in self.member.drops() {
            match reason {
                "forged" | "malformed" | "oversized" => rejected.corrupt += count,
                // While a path changes, a message rightly travels both ways.
                "duplicate" | "replayed" if !self.layout.mixed => rejected.duplicates += count,
                _ => {}
            }
        }
        rejected
    }
}
