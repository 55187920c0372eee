//! What both ends do: take the news of each socket and each message to the part that handles it, and count
//! what is lost.

use std::net::IpAddr;
use std::time::Instant;

use mio::{Interest, Registry, Token};

use super::announcements;
use super::drops::{DropReason, Drops};
use super::forwarding::{Forwarding, Port};
use super::guest::Guest;
use super::host::Host;
use super::packet::{HEADER, MAX_DATAGRAM, Packet, Ports};
use super::socket::ReadError;
use super::tcp::{Accepted, Connections, Dials};
use super::token::Table;
use crate::client::os::udp::MAX_UDP;
use crate::member::streams::StreamEvent;
use crate::member::{Error, Event, Member, Ticket};
use crate::wire::MemberId;

enum Side {
    Host(Host, Dials, announcements::Receiver),
    Guest(Guest, Accepted),
}

pub(super) struct End {
    side: Side,
    pub connections: Connections,
    pub drops: Drops,
    pub ticket: Option<Ticket>,
    /// A datagram is read to just behind the place of its header.
    buffer: Vec<u8>,
}

impl End {
    pub fn host(to: &Forwarding, registry: &Registry) -> Result<End, Error> {
        let host = Host::new(to, share(registry)?)?;
        let receiver = announcements::Receiver::new(to.discovery(), &host.own, share(registry)?)?;
        End::new(Side::Host(host, Dials::new(share(registry)?), receiver), registry)
    }

    pub fn guest(listen: &Forwarding, registry: &Registry) -> Result<End, Error> {
        End::new(
            Side::Guest(Guest::listen(listen, share(registry)?)?, Accepted::default()),
            registry,
        )
    }

    fn new(side: Side, registry: &Registry) -> Result<End, Error> {
        let (connections, buffer) = (Connections::new(share(registry)?), vec![0; HEADER + MAX_UDP]);
        Ok(End { side, connections, drops: Drops::default(), ticket: None, buffer })
    }

    pub fn host_ports(&self) -> Option<Ports> {
        match &self.side {
            Side::Host(host, ..) => Some(host.ports()),
            Side::Guest(guest, _) => Some(guest.host()?.1.clone()),
        }
    }

    pub fn local_ports(&self) -> Vec<Port> {
        match &self.side {
            Side::Host(host, ..) => host.local_ports().collect(),
            Side::Guest(guest, _) => guest.local_ports().collect(),
        }
    }

    pub fn guest_ip(&self, id: MemberId) -> Option<IpAddr> {
        match &self.side {
            Side::Host(host, ..) => host.ip_of(id).map(IpAddr::V4),
            Side::Guest(..) => None,
        }
    }

    pub fn handle(&mut self, member: &mut Member, now: Instant, event: &Event) {
        match event {
            &Event::Message { from, channel, ref data, .. } => {
                let handled =
                    match (&mut self.side, Packet::decode(data).filter(|_| channel.is_none())) {
                        (Side::Host(host, ..), Some(Packet::Datagram(flow, payload))) => {
                            host.deliver(now, from, flow, payload)
                        }
                        (Side::Host(host, ..), Some(Packet::Ask(flags))) => send(
                            member,
                            now,
                            &[from],
                            &Packet::Ports(host.asked_by(from, flags)).encode(),
                        ),
                        (Side::Guest(guest, _), Some(packet)) => guest.take(now, from, packet),
                        _ => Err(DropReason::NotTunnel),
                    };
                return self.drops.note(handled);
            }
            Event::Ticket { ticket } => self.ticket = Some(ticket.clone()),
            Event::MemberLeft { .. } | Event::ChannelsReset { .. } => {
                self.connections.remove_lost(member);
                self.dials().into_iter().for_each(|dials| dials.remove_lost(member));
            }
            Event::Closed { .. } => {
                self.connections.clear();
                self.dials().into_iter().for_each(Dials::clear);
            }
            _ => {}
        }
        match &mut self.side {
            Side::Host(host, ..) => host.notice(event),
            Side::Guest(guest, _) => {
                guest.notice(now, event);
                ask(guest, member, now);
            }
        }
    }

    fn dials(&mut self) -> Option<&mut Dials> {
        let Side::Host(_, dials, _) = &mut self.side else { return None };
        Some(dials)
    }

    /// Passes on what has come on the streams, and fills those that have room again.
    pub fn serve_streams(&mut self, member: &mut Member, now: Instant) {
        let End { side, connections, drops, .. } = self;
        for event in member.take_stream_events() {
            match (&mut *side, event) {
                (Side::Host(host, dials, _), StreamEvent::Opened(stream)) => {
                    let key = dials.add(member, (stream, host.ip_of(stream.member)), connections);
                    let ends = (&mut host.games[..], &mut *connections);
                    drops.note(key.and_then(|key| dials.advance(member, now, key, ends)));
                }
                // Nothing on a guest's machine is there to be connected to.
                (Side::Guest(..), StreamEvent::Opened(stream)) => {
                    super::tcp::refuse(member, stream);
                    drops.count(DropReason::NotTunnel);
                }
                (side, StreamEvent::Ready(stream)) => {
                    if let Side::Host(host, dials, _) = side
                        && let Some(key) = dials.key_of(stream)
                    {
                        drops.note(dials.advance(member, now, key, (&mut host.games, connections)));
                    }
                    connections.stream_is_ready(member, stream);
                }
            }
        }
        if let Side::Guest(guest, accepted) = side
            && let Some(host) = guest.host()
        {
            accepted.open(member, now, host, (connections, drops));
        }
    }

    /// Takes one datagram or connection from a socket of which the system has told, or copies all that a
    /// connection can.
    pub fn serve_socket(
        &mut self,
        member: Option<&mut Member>,
        now: Instant,
        token: Token,
    ) -> Result<(), ReadError> {
        let End { side, connections, drops, buffer, .. } = self;
        let (table, index) = Table::of(token);
        let (outcome, member) = match (table, side, member) {
            (Table::Datagrams, _, member) => return self.forward(member, now, index),
            (Table::Announcements, Side::Host(host, _, receiver), member) => {
                // Others on the LAN announce their games all the time, which is no loss to count.
                let Some(heard) = receiver.read(index, (&host.games, &host.own), buffer)? else {
                    return Ok(());
                };
                if heard.payload.len() > MAX_DATAGRAM {
                    drops.count(DropReason::TooLong);
                } else if let Some(member) = member {
                    drops.note(send(
                        member,
                        now,
                        &host.audience(),
                        &Packet::Announcement(heard).encode(),
                    ));
                }
                return Ok(());
            }
            (Table::NewConnections, Side::Guest(guest, accepted), member) => {
                let (socket, position) = guest.accept(index)?;
                drops.note(accepted.push(now, socket, position));
                (Ok(()), member)
            }
            (Table::NewConnections, Side::Host(host, dials, _), Some(member)) => {
                drops.note(dials.advance(member, now, index, (&mut host.games, connections)));
                (Err(ReadError::Empty), Some(member))
            }
            (Table::Connections | Table::WritableConnections, _, Some(member)) => {
                let interest = if table == Table::Connections {
                    Interest::READABLE
                } else {
                    Interest::WRITABLE
                };
                connections.socket_is_ready(member, index, interest);
                (Err(ReadError::Empty), Some(member))
            }
            // These sockets have been closed with the membership.
            _ => (Err(ReadError::Empty), None),
        };
        if let Some(member) = member {
            self.serve_streams(member, now);
            member.flush_streams(now);
        }
        outcome
    }

    /// Reads one datagram from the game, and sends it on.
    fn forward(
        &mut self,
        member: Option<&mut Member>,
        now: Instant,
        index: usize,
    ) -> Result<(), ReadError> {
        let payload = &mut self.buffer[HEADER..];
        let (len, route) = match &mut self.side {
            Side::Host(host, ..) => host.read(now, index, payload)?,
            Side::Guest(guest, _) => guest.read(now, index, payload)?,
        };
        let route = if len > MAX_DATAGRAM { Err(DropReason::TooLong) } else { route };
        let sent = route.and_then(|(to, flow)| {
            self.buffer[..HEADER].copy_from_slice(&flow.header());
            send(member.ok_or(DropReason::NotConnected)?, now, &[to], &self.buffer[..HEADER + len])
        });
        self.drops.note(sent);
        Ok(())
    }

    /// Due about once a second.
    pub fn tick(&mut self, mut member: Option<&mut Member>, now: Instant) {
        if let Some(member) = &mut member {
            self.connections.tick(member);
            self.serve_streams(member, now);
            member.flush_streams(now);
        }
        match &mut self.side {
            Side::Host(host, _, receiver) => {
                host.expire(now);
                receiver.maintain(&mut host.own);
                if let Some((guests, member)) = host.check_games(now).zip(member) {
                    // As a rule it is repeated at the next tick, and else it runs out.
                    let _ = member.send(now, &guests, &Packet::Ports(host.ports()).encode());
                }
            }
            Side::Guest(guest, accepted) => {
                guest.expire(now);
                let reason = guest
                    .host()
                    .map_or(DropReason::NotConnected, |_| DropReason::TooManyConnections);
                accepted.expire(now, reason, &mut self.drops);
                member.into_iter().for_each(|member| ask(guest, member, now));
            }
        }
    }
}

fn share(registry: &Registry) -> Result<Registry, Error> {
    registry.try_clone().map_err(cannot_start)
}

pub(super) fn cannot_start(error: std::io::Error) -> Error {
    Error::Socket(format!(
        "cannot start the tunnel ({error}); raise the limits on open files and threads"
    ))
}

fn ask(guest: &mut Guest, member: &mut Member, now: Instant) {
    if let Some((host, question)) = guest.question(now) {
        // Only a member that is leaving fails, and it needs no answer.
        let _ = send(member, now, &[host], &question.encode());
    }
}

fn send(
    member: &mut Member,
    now: Instant,
    to: &[MemberId],
    message: &[u8],
) -> Result<(), DropReason> {
    member.send(now, to, message).map_err(|_| DropReason::NotConnected)
}
