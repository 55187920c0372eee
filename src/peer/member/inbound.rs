//! What a member does with the datagrams that arrive.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::Member;
use crate::drops::{Dropped, screen};
use crate::peer::candidates::Whereabouts;
use crate::peer::dial::{Answer, Dial};
use crate::peer::reporter::Reporter;
use crate::peer::watch::Arrival;
use crate::peer::way::Way;
use crate::peer::{Error, Event, LeaveReason, Ticket};
use crate::wire::{
    Claim, CloseCode, Frame, Header, Kind, LinkId, MAX_DATAGRAM, Record, Status, Welcome,
    canonical, frames, millis, records,
};

/// The others are told of a new round-trip time to the server when it is off by a quarter and this.
const RTT_NEWS_MS: u16 = 10;

/// Asking for a place in a named star makes the server check on its holder, and one that has crashed
/// is gone within 4 s.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);
const MAX_REFUSALS: u8 = 5;

impl Member {
    /// Handles a datagram from the member's UDP socket, decrypting it in place. Anything at all may
    /// be passed; what is not authentic is counted and dropped.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        self.handle(now, Way::Udp(canonical(from)), datagram);
    }

    /// Handles a binary message from the WebSocket to the server, in the same way.
    pub fn handle_websocket(&mut self, now: Instant, message: &mut [u8]) {
        self.handle(now, Way::Stream, message);
    }

    fn handle(&mut self, now: Instant, by: Way, datagram: &mut [u8]) {
        if self.closed {
            return;
        }
        let handled = match (screen(datagram), by) {
            (Ok(Kind::Direct), Way::Udp(from)) => {
                self.roster.handle_direct(now, from, datagram, &mut self.out)
            }
            (Ok(Kind::Link), _) => self.handle_link(now, by, datagram),
            (Ok(_), _) if !self.ways.contains(by) => Err(Dropped::Unexpected),
            (Ok(Kind::Reset), _) => self.handle_reset(now, by, datagram),
            (Ok(_), _) => self.handle_handshake(now, by, datagram),
            // A refusal of this version comes in the server's own.
            (Err(Dropped::WrongVersion), _) => {
                self.handle_handshake(now, by, datagram).or(Err(Dropped::WrongVersion))
            }
            (Err(reason), _) => Err(reason),
        };
        if let Err(reason) = handled {
            self.out.drops.count(reason);
        }
        self.send_segments(now);
        self.spread_news();
    }

    fn handle_handshake(&mut self, now: Instant, by: Way, datagram: &[u8]) -> Result<(), Dropped> {
        let dial = self.dial.as_mut().ok_or(Dropped::Unexpected)?;
        match dial.handle(now, by, datagram, &mut self.join, &self.trusted)? {
            Answer::Progress => dial.advance(now, &self.ways, &mut self.out),
            Answer::Versions { .. } if self.link.is_some() => return Err(Dropped::Unexpected),
            Answer::Versions { lowest, highest } => {
                self.close(Some(Error::Version { lowest, highest }))
            }
            Answer::Busy(CloseCode::ADDRESS_LIMIT) if self.link.is_none() => {
                self.close(Some(Error::AddressLimit))
            }
            Answer::Busy(_) => self.put_off = Some(Error::ServerFull),
            Answer::Stranger(key) => match &self.link {
                None => self.close(Some(Error::WrongServer(key))),
                Some(link) if link.watch.is_lost() => self.close(Some(Error::TicketRefused)),
                // The real server may yet answer, so this may be an impostor who forged a reset.
                Some(_) => self.dial = None,
            },
        }
        Ok(())
    }

    /// Anyone who has seen the link's id can send a reset, so the link stays in use until the new
    /// handshake has replaced it.
    fn handle_reset(&mut self, now: Instant, by: Way, datagram: &[u8]) -> Result<(), Dropped> {
        if !self.link.as_ref().is_some_and(|link| datagram.starts_with(&link.id.reset())) {
            return Err(Dropped::UnknownId);
        }
        if self.is_departing() {
            self.close(None);
        } else {
            self.dial_again(now, by);
        }
        Ok(())
    }

    fn dial_again(&mut self, now: Instant, by: Way) {
        if self.dial.is_none() {
            let dial = Dial::new(now, &self.identity, Some(by), &mut self.random);
            self.dial.insert(Box::new(dial)).advance(now, &self.ways, &mut self.out);
        }
    }

    fn handle_link(&mut self, now: Instant, by: Way, datagram: &mut [u8]) -> Result<(), Dropped> {
        let (header, full_size) = (Header::decode(datagram)?, datagram.len() == MAX_DATAGRAM);
        let opened = match self.link.as_mut().filter(|link| link.id.0 == header.id) {
            Some(link) => link.opener.open(header, datagram)?,
            None => {
                // The first datagram under the keys of a handshake tells the new link its id.
                let pending = self
                    .dial
                    .as_mut()
                    .and_then(|dial| dial.pending_link())
                    .ok_or(Dropped::UnknownId)?;
                let opened = pending.opener.open(header, datagram)?;
                pending.id = LinkId(header.id);
                let dial = self.dial.take().expect("it has the pending link");
                self.trusted = Vec::from_iter(dial.server);
                self.link = dial.into_link();
                self.roster.forget_seats();
                // The join request may be older than what this member has learnt since.
                let outdated = self.reporter.is_pending();
                self.reporter = Reporter::new(now);
                self.roster.hearing_changed |= outdated;
                opened
            }
        };

        let mut arrival = Arrival { full_size, after_gap: opened.after_gap, ..Arrival::default() };
        let mut challenge = None;
        for frame in frames(opened.frames) {
            let frame = frame?;
            match frame {
                Frame::Relayed { .. } => arrival.relayed = true,
                Frame::Pong(_) => arrival.answer = true,
                Frame::Challenge(number) => (arrival.answer, challenge) = (true, Some(number)),
                _ => {}
            }
            self.handle_frame(now, frame)?;
        }
        let Some(link) = &mut self.link else { return Ok(()) };
        if (by == link.watch.way || self.ways.contains(by))
            && link.watch.heard(now, by, arrival)
            && let Some(number) = challenge
        {
            link.send(now, &[Frame::Response(number)], &mut self.out);
            link.watch.doubt_size();
            // A report from the new address is what tells the others of it.
            self.reporter.state_changed();
        }
        Ok(())
    }

    fn handle_frame(&mut self, now: Instant, frame: Frame<'_>) -> Result<(), Dropped> {
        let departing = self.is_departing();
        let Some(link) = &mut self.link else { return Ok(()) };
        match frame {
            Frame::Relayed { from, parcel } => {
                self.roster.handle_relayed(now, from, parcel, &mut self.out)
            }
            Frame::Update { number, part, last, bytes } => {
                if let Some(update) = link.gather(now, (number, part, last), bytes, &mut self.out) {
                    self.roster.own.server_rtt = link.watch.rtt;
                    self.apply(now, &update)?;
                }
            }
            Frame::ReportAck(number) => self.reporter.acknowledged(number),
            Frame::Pong(stamp) => {
                link.pong(now, stamp);
                self.roster.own.server_rtt = link.watch.rtt;
                let (rtt_ms, told) = (millis(link.watch.rtt), self.join.rtt_ms);
                if rtt_ms.abs_diff(told) > RTT_NEWS_MS + told / 4 {
                    self.join.rtt_ms = rtt_ms;
                    self.reporter.state_changed();
                }
            }
            Frame::Limited(limit) if self.join_by.is_none() => {
                self.out.emit(Event::Limited { limit })
            }
            Frame::Inquiry => {
                let status = Status { loss: link.opener.loss(), paths: self.roster.statuses() };
                link.send(now, &[Frame::Status(&status.encode())], &mut self.out);
            }
            Frame::Close { .. } | Frame::Resume if departing => self.close(None),
            Frame::Resume => {
                link.watch.lose(now);
                let way = link.watch.way;
                self.dial_again(now, way);
            }
            Frame::Close { code: code @ (CloseCode::HOST_TAKEN | CloseCode::NAME_TAKEN), text }
                if self.may_ask_again() =>
            {
                (self.link, self.put_off, self.refusals) =
                    (None, Some(Error::from_close(code, text)), self.refusals + 1);
                self.dial = Some(Box::new(Dial::new(
                    now + ASK_AGAIN_AFTER,
                    &self.identity,
                    None,
                    &mut self.random,
                )));
            }
            Frame::Close { code, text } => self.close(Some(Error::from_close(code, text))),
            Frame::Challenge(_) | Frame::Padding(_) => {}
            _ => self.out.drops.count(Dropped::Unexpected),
        }
        Ok(())
    }

    fn may_ask_again(&self) -> bool {
        let is_named_star =
            self.join.role.is_some() && self.join.room.as_ref().is_some_and(|room| !room.is_code());
        is_named_star && self.join_by.is_some() && self.refusals < MAX_REFUSALS
    }

    fn apply(&mut self, now: Instant, update: &[u8]) -> Result<(), Dropped> {
        // These come last, so that the game knows the members whom they name.
        let mut news = [None, None];
        for record in records(update) {
            match record? {
                Record::Welcome(welcome) => news = self.welcome(now, welcome),
                _ if self.join_by.is_some() => return Err(Dropped::Unexpected),
                Record::Member(profile) => {
                    self.room.seated(now, profile.id);
                    self.roster.introduce(now, profile, &mut self.out)
                }
                Record::Left { id, code } => {
                    self.room.left(id);
                    self.roster.remove(id, LeaveReason::from_code(code), &mut self.out)
                }
                Record::Route { slot, echo } => self.roster.route(now, slot, echo, &mut self.out),
            }
        }
        self.out.events.extend(news.into_iter().flatten());
        Ok(())
    }

    /// Gives the events for a changed room and a new ticket.
    fn welcome(&mut self, now: Instant, welcome: Welcome) -> [Option<Event>; 2] {
        let Welcome {
            id, observed, relay_only, grace_ms, ticket, name, room, settings, host, ..
        } = welcome;
        // From here on the ticket stands for the token, and leads to this room or none.
        (self.join.name, self.join.unnamed, self.join.token) = (name.clone(), false, None);
        (self.join.room, self.join.create) = (Some(room.clone()), None);
        if self.join_by.take().is_some() {
            self.roster.own.id = id;
            self.out.emit(Event::Joined {
                id,
                room: room.as_str().into(),
                code: room.is_code().then(|| room.as_str().into()),
                name: name.as_str().into(),
            });
        }
        // The server can impose it, and can never lift the member's own wish.
        self.roster.own.relay_only = relay_only || self.join.relay_only;
        self.roster.locate(now, Whereabouts { observed, offered: self.join.offered.clone() });
        self.roster.await_absent(now + Duration::from_millis(grace_ms.into()));
        let claim = Some(Claim { ticket: ticket.clone(), live: true });
        let is_new = std::mem::replace(&mut self.join.claim, claim) != self.join.claim;
        [
            self.room.update(now, &room, settings, host).map(|room| Event::Room { room }),
            is_new
                .then(|| Event::Ticket { ticket: Ticket::new(&self.identity, room, name, ticket) }),
        ]
    }
}
