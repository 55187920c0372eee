//! What a member does with the datagrams that arrive. A new frame from the server gets an arm in
//! `handle_frame`, and a new record of an update one in `apply_update`.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::Member;
use super::error::Error;
use super::event::{Event, LeaveReason};
use super::output::ExtraSocket;
use super::transport::TransportAddr;
use super::uplink::Arrival;
use crate::wire::drops::{Dropped, screen};
use crate::wire::{
    CloseCode, Frame, Kind, MAX_DATAGRAM, Node, Record, Welcome, canonical, frames, records,
};

impl Member {
    /// Handles a datagram from the member's UDP socket, decrypting it in place. Anything at all may
    /// be passed; what is not authentic is counted and dropped.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        self.handle(now, TransportAddr::Udp(from), datagram);
    }

    /// Handles a binary message from a WebSocket to the server or to any of its nodes, in the same way.
    pub fn handle_websocket(&mut self, now: Instant, message: &mut [u8]) {
        self.handle(now, TransportAddr::WebSocket, message);
    }

    /// Handles a datagram that has come by any transport.
    pub(crate) fn handle(&mut self, now: Instant, by: TransportAddr, datagram: &mut [u8]) {
        if self.uplink.is_closed() {
            return;
        }
        let by = match by {
            TransportAddr::Udp(from) => TransportAddr::Udp(canonical(from)),
            other => other,
        };
        self.roster.now = now;
        let out = &mut self.out;
        let handled = match (screen(datagram), by) {
            (Ok(Kind::Direct), TransportAddr::Udp(from)) => {
                self.roster.handle_direct(now, (from, None), datagram, &mut self.messages, out)
            }
            (Ok(Kind::Link), _) => self.handle_link(now, by, datagram),
            (Ok(Kind::Reset), _) => self.uplink.handle_reset(now, by, datagram, out),
            (Ok(_), _) => {
                self.uplink.set_carried(self.properties.is_used, self.clock.claim(now));
                self.uplink.handle_handshake(now, by, datagram, out)
            }
            // A refusal of this version comes in the server's own.
            (Err(Dropped::WrongVersion), _) => {
                self.uplink.handle_handshake(now, by, datagram, out).or(Err(Dropped::WrongVersion))
            }
            (Err(reason), _) => Err(reason),
        };
        self.finish_handling(now, handled);
    }

    /// Handles a datagram from an extra socket, which only other members know of.
    pub(crate) fn handle_extra(
        &mut self,
        now: Instant,
        (from, socket): (SocketAddr, ExtraSocket),
        datagram: &mut [u8],
    ) {
        if self.uplink.is_closed() {
            return;
        }
        self.roster.now = now;
        let (arrival, out) = ((canonical(from), Some(socket)), &mut self.out);
        let handled = screen(datagram).and_then(|kind| match kind {
            Kind::Direct => {
                self.roster.handle_direct(now, arrival, datagram, &mut self.messages, out)
            }
            _ => Err(Dropped::Unexpected),
        });
        self.finish_handling(now, handled);
    }

    #[inline]
    fn finish_handling(&mut self, now: Instant, handled: Result<(), Dropped>) {
        if let Err(reason) = handled {
            self.out.drops.count(reason);
        }
        self.announce_close();
        if !self.messages.channels.is_batching {
            self.send_segments(now);
        }
        self.propagate_changes(now);
    }

    /// The new link has taken over all else.
    fn handle_former_link(&mut self, now: Instant, opened: &[u8]) -> Result<(), Dropped> {
        let Member { uplink, roster, messages, out, .. } = self;
        for frame in frames(opened) {
            match frame? {
                Frame::Relayed { from, parcel } => {
                    roster.handle_formerly_relayed(now, from, parcel, messages, out)
                }
                Frame::Resume(_) => {
                    uplink.former.iter_mut().for_each(|it| it.answer_again(now, out))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn handle_link(
        &mut self,
        now: Instant,
        by: TransportAddr,
        datagram: &mut [u8],
    ) -> Result<(), Dropped> {
        if let Some(opened) = self.uplink.open_former(datagram) {
            return self.handle_former_link(now, opened?);
        }
        let full_size = datagram.len() == MAX_DATAGRAM;
        let Some(opened) = self.uplink.open(now, datagram, &mut self.out)? else { return Ok(()) };
        if opened.is_new_link {
            self.roster.forget_seats(self.uplink.former.is_some());
            self.messages.held.clear();
            self.clock.start_over();
            if self.uplink.has_joined() {
                self.properties.start_over();
            }
        }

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
        // A member that comes back from its WebSocket has the same UDP port as ever.
        let has_moved =
            challenge.is_some() && self.uplink.link().is_some_and(|link| link.is_by_udp());
        if self.uplink.heard(now, by, (arrival, challenge), &mut self.out) {
            self.roster.server_has_answered(now);
            if has_moved {
                self.roster.doubt_all_paths(now);
            }
        }
        Ok(())
    }

    fn handle_frame(&mut self, now: Instant, frame: Frame<'_>) -> Result<(), Dropped> {
        let Member { uplink, roster, messages, out, .. } = self;
        let Some(link) = uplink.link_mut() else { return Ok(()) };
        match frame {
            Frame::Relayed { from, parcel } => {
                roster.handle_relayed(now, from, parcel, messages, out)
            }
            Frame::Update { number, part, last, bytes } => {
                if let Some(update) =
                    link.receive_update_part(now, (number, part, last), bytes, out)
                {
                    roster.own.server_rtt = link.rtt();
                    let applied = self.apply_update(now, &update);
                    self.properties.finish_update(&mut self.out);
                    self.send_requests(now);
                    applied?;
                }
            }
            Frame::ReportAck(number) => uplink.report_acknowledged(number),
            Frame::Pong(stamp) => {
                link.pong(now, stamp);
                let own = &mut roster.own;
                (own.server_rtt, own.server_jitter, own.server_loss) =
                    (link.rtt(), link.jitter(), link.quality().loss_percent);
                uplink.report_rtt(own.server_rtt);
                // It describes only relayed paths.
                if !roster.relay_to().is_empty() {
                    uplink.report_quality(now);
                }
            }
            Frame::Time { stamp, uptime } => self.clock.answered(now, stamp, uptime),
            Frame::Inquiry => link.send_status(now, roster.statuses(), out),
            Frame::Limited(limit) if uplink.has_joined() => out.emit(Event::Limited { limit }),
            Frame::Resume([]) | Frame::Close { code: CloseCode::MOVED, .. } => {
                uplink.server_has_gone(now, out)
            }
            Frame::Close { .. } if uplink.is_departing() => uplink.close(None),
            // Without its ticket it would be another member there. The frame is repeated.
            Frame::Resume([_, ..]) if uplink.is_departing() || !uplink.has_joined() => {}
            Frame::Resume(node) => uplink.room_is_moving(now, &Node::decode(node)?, out),
            Frame::Close { code, text } => uplink.close(Some(Error::from_close(code, text))),
            Frame::Challenge(_) | Frame::Padding(_) => {}
            _ => out.drops.count(Dropped::Unexpected),
        }
        Ok(())
    }

    fn apply_update(&mut self, now: Instant, update: &[u8]) -> Result<(), Dropped> {
        // These come last, so that the game knows the members whom they name.
        let mut events = [None, None];
        self.properties.retain(|id| self.roster.contains(id));
        for record in records(update) {
            match record? {
                Record::Welcome(welcome) => events = self.welcome(now, welcome),
                _ if !self.uplink.has_joined() => return Err(Dropped::Unexpected),
                Record::Member(profile) => {
                    self.room.seated(now, profile.id);
                    // It may have lost its properties, or left in between. Any that it has will follow.
                    if self.roster.has_restarted_while_absent(&profile) {
                        self.properties.clear(profile.id, &mut self.out);
                    }
                    self.roster.introduce(now, profile, &mut self.messages, &mut self.out)
                }
                Record::Left { id, code } => {
                    self.room.left(id);
                    self.properties.retain(|other| other != id);
                    self.roster.remove(
                        id,
                        LeaveReason::from_code(code),
                        &mut self.messages,
                        &mut self.out,
                    )
                }
                Record::Properties(news) => self.properties.take_in(
                    news,
                    self.roster.own.id,
                    |id| self.roster.contains(id),
                    &mut self.out,
                ),
                Record::Route { slot, echo } => self.roster.route(now, slot, echo, &mut self.out),
            }
        }
        self.out.events.extend(events.into_iter().flatten());
        Ok(())
    }

    /// Gives the events for a changed room and a new ticket.
    fn welcome(&mut self, now: Instant, welcome: Welcome) -> [Option<Event>; 2] {
        let is_first = !self.uplink.has_joined();
        let ticket = self.uplink.welcome(&welcome);
        let changed = self.room.update(now, &welcome);
        let Welcome { id, observed, relay_only, grace_ms, name, room, clock, .. } = welcome;
        clock
            .into_iter()
            .for_each(|clock| self.clock.welcome(now, clock, self.roster.own.server_rtt));
        if is_first {
            self.roster.own.id = id;
            self.out.emit(Event::Joined {
                id,
                room: room.as_str().into(),
                code: room.is_code().then(|| room.as_str().into()),
                name: name.as_str().into(),
            });
        }
        // The server can impose it, and can never lift the member's own wish.
        self.roster.own.relay_only = relay_only || self.uplink.join().relay_only;
        self.set_observed_address(now, observed);
        self.roster.await_absent(now, now + Duration::from_millis(grace_ms.into()));
        [changed.map(|room| Event::Room { room }), ticket.map(|ticket| Event::Ticket { ticket })]
    }
}
