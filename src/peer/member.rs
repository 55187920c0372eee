//! The member itself: joining, the frames of its link, sending, and leaving.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::candidates::{Whereabouts, is_unicast};
use super::dial::{Answer, Dial};
use super::link::Link;
use super::output::Output;
use super::reporter::Reporter;
use super::roster::{Own, Roster};
use super::{Error, Event, LeaveReason, MemberInfo, Options, Transmit};
use crate::crypto::{KeyPair, Random};
use crate::drops::{Dropped, screen};
use crate::wire::{
    CloseCode, Frame, Join, Kind, MAX_MESSAGE, MAX_OFFERED, MemberId, Name, Parcel, ROUTE_TABLES,
    Record, Report, Seats, SlotSet, canonical, frames, millis, records,
};

/// Addresses of the server that are tried at once.
const MAX_SERVER_ADDRESSES: usize = 8;

/// News of a leave must not overtake the last message, so it waits for the slowest path and this
/// margin for jitter, up to a limit that a quitting game can bear.
const SETTLE_MARGIN: Duration = Duration::from_millis(50);
const MAX_SETTLE: Duration = Duration::from_millis(500);

/// How long a leave is repeated before the server is left to notice by itself.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// The others are told of a new round-trip time to the server when it is off by a quarter and this.
const RTT_NEWS_MS: u16 = 10;

struct Leaving {
    send_at: Instant,
    give_up_at: Instant,
}

/// One member of a room, without sockets, threads or a clock.
///
/// Feed it every datagram that arrives, and call [`advance`](Self::advance) by its
/// [`deadline`](Self::deadline). After any call, drain [`poll_transmit`](Self::poll_transmit) and
/// [`poll_event`](Self::poll_event). `examples/four_players.rs` shows the loop.
pub struct Member {
    servers: Vec<SocketAddr>,
    identity: KeyPair,
    /// The state that the server has been told, or is being told.
    join: Join,
    /// When to give up; `None` once joined.
    join_by: Option<Instant>,
    dial: Option<Box<Dial>>,
    link: Option<Box<Link>>,
    roster: Roster,
    reporter: Reporter,
    next_message: u64,
    last_message_at: Option<Instant>,
    leaving: Option<Leaving>,
    closed: bool,
    random: Random,
    out: Output,
}

impl Member {
    /// Starts to join. `server` holds the addresses of one server, which are tried in parallel.
    /// `own` holds the local addresses of this member's socket, which are offered to the others.
    pub fn new(
        now: Instant,
        server: &[SocketAddr],
        own: &[SocketAddr],
        options: &Options,
    ) -> Result<Member, Error> {
        Member::with_random(now, server, own, options, Random::from_os())
    }

    /// Like [`new`](Self::new), with all keys and tokens drawn from `random`.
    #[doc(hidden)]
    pub fn with_random(
        now: Instant,
        server: &[SocketAddr],
        own: &[SocketAddr],
        options: &Options,
        mut random: Random,
    ) -> Result<Member, Error> {
        let servers: Vec<_> =
            server.iter().copied().map(canonical).take(MAX_SERVER_ADDRESSES).collect();
        let &first = servers.first().ok_or(Error::Address("the server has no address".into()))?;
        let name =
            options.name.clone().unwrap_or_else(|| format!("player-{:06x}", random.u32() >> 8));
        let (identity, path_key) = (KeyPair::new(random.bytes()), KeyPair::new(random.bytes()));
        let offered = own.iter().copied().map(canonical).filter(|&own| is_unicast(own));
        let join = Join {
            room: Name::new(&options.room).map_err(Error::RoomName)?,
            name: Name::new(&name).map_err(Error::MemberName)?,
            path_key: *path_key.public(),
            relay_only: options.relay_only,
            rtt_ms: 0,
            offered: offered.take(if options.relay_only { 0 } else { MAX_OFFERED }).collect(),
        };
        // The welcome fills in the id and the observed address before any other member is known.
        let own = Own {
            id: MemberId(0),
            path_key,
            relay_only: join.relay_only,
            whereabouts: Whereabouts { observed: first, offered: join.offered.clone() },
            server_rtt: Duration::ZERO,
        };
        let mut member = Member {
            servers,
            join,
            join_by: Some(now + options.join_timeout),
            dial: Some(Box::new(Dial::new(now, &identity, &mut random))),
            identity,
            link: None,
            roster: Roster::new(now, own, random.fork()),
            reporter: Reporter::new(now),
            next_message: 0,
            last_message_at: None,
            leaving: None,
            closed: false,
            random,
            out: Output::default(),
        };
        member.advance(now);
        Ok(member)
    }

    /// This member's id, once it has joined.
    pub fn id(&self) -> Option<MemberId> {
        self.join_by.is_none().then_some(self.roster.own.id)
    }

    /// The other members, with the path to each.
    pub fn members(&self) -> Vec<MemberInfo> {
        self.roster.everyone().into_iter().filter_map(|slot| self.roster.info(slot)).collect()
    }

    /// One other member, if it is in the room.
    pub fn member(&self, id: MemberId) -> Option<MemberInfo> {
        self.roster.info(self.roster.slot_of(id)?)
    }

    /// How many datagrams and messages have been dropped, for each named reason.
    pub fn drops(&self) -> Vec<(&'static str, u64)> {
        self.out.drops.named().filter(|&(_, count)| count > 0).collect()
    }

    pub(crate) fn count_drop(&mut self, reason: Dropped) {
        self.out.drops.count(reason);
    }

    /// Sends an unreliable message to every member known now.
    pub fn broadcast(&mut self, now: Instant, message: &[u8]) -> Result<(), Error> {
        self.send_to_slots(now, self.roster.everyone(), message)
    }

    /// Sends an unreliable message to these members. Those who have left are skipped.
    pub fn send(&mut self, now: Instant, to: &[MemberId], message: &[u8]) -> Result<(), Error> {
        let mut slots = SlotSet::default();
        for &id in to {
            match self.roster.slot_of(id) {
                Some(slot) => slots.insert(slot),
                None => self.out.drops.count(Dropped::RecipientGone),
            }
        }
        self.send_to_slots(now, slots, message)
    }

    /// Step 6: directly to whoever hears this member, and once to the server for the rest.
    fn send_to_slots(&mut self, now: Instant, to: SlotSet, message: &[u8]) -> Result<(), Error> {
        if message.len() > MAX_MESSAGE {
            return Err(Error::MessageTooLong(message.len()));
        }
        let in_room = self.join_by.is_none() && self.leaving.is_none();
        let link = self.link.as_mut().filter(|_| in_room).ok_or(Error::NotInRoom)?;
        let parcel = &Parcel { number: self.next_message, message }.encode();
        self.next_message += 1;
        self.last_message_at = Some(now);

        let relayed = self.roster.send_directly(now, to, parcel, &mut self.out);
        if !relayed.is_empty() && relayed == self.roster.relay_to() {
            let table = (link.applied() as usize % ROUTE_TABLES) as u8;
            link.send(now, &[Frame::Broadcast { table, parcel }], &mut self.out);
        } else if !relayed.is_empty() {
            Seats::in_lists(self.roster.seats(relayed), parcel.len(), |to| {
                link.send(now, &[Frame::SendTo { to, parcel }], &mut self.out);
            });
        }
        Ok(())
    }

    /// Leaves once the last message has had time to arrive. [`Event::Closed`] follows within 1.5 s.
    pub fn leave(&mut self, now: Instant) {
        if self.closed || self.leaving.is_some() {
            return;
        }
        let settle = self.roster.longest_flight(MAX_SETTLE) + SETTLE_MARGIN;
        let settle = if self.roster.len() == 0 { Duration::ZERO } else { settle.min(MAX_SETTLE) };
        let send_at = self.last_message_at.map_or(now, |sent| now.max(sent + settle));
        // Once the join request has gone, the server may have seated this member: wait and tell it.
        let requested = self.dial.as_mut().is_none_or(|dial| dial.pending_link().is_some());
        let give_up_at = if requested { send_at + LEAVE_TIMEOUT } else { now };
        self.leaving = Some(Leaving { send_at, give_up_at });
        self.advance(now);
    }

    pub(crate) fn close(&mut self, error: Option<Error>) {
        if !std::mem::replace(&mut self.closed, true) {
            (self.dial, self.link) = (None, None);
            self.out.emit(Event::Closed { error });
        }
    }

    /// Handles a datagram from the member's socket, decrypting it in place. Anything at all may be
    /// passed; what is not authentic is counted and dropped.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        if self.closed {
            return;
        }
        let from = canonical(from);
        let handled = match screen(datagram) {
            Ok(Kind::Link) => self.handle_link(now, datagram),
            Ok(Kind::Direct) => self.roster.handle_direct(now, from, datagram, &mut self.out),
            Ok(_) => self.handle_handshake(now, from, datagram),
            // A refusal of this version comes in the server's own.
            Err(Dropped::WrongVersion) => {
                self.handle_handshake(now, from, datagram).map_err(|_| Dropped::WrongVersion)
            }
            Err(reason) => Err(reason),
        };
        if let Err(reason) = handled {
            self.out.drops.count(reason);
        }
        self.notice_changes();
    }

    fn handle_handshake(
        &mut self,
        now: Instant,
        from: SocketAddr,
        datagram: &[u8],
    ) -> Result<(), Dropped> {
        let dial = self.dial.as_mut().ok_or(Dropped::Unexpected)?;
        match dial.handle(now, from, datagram, &mut self.join)? {
            Answer::Progress => dial.advance(now, &self.servers, &mut self.out),
            Answer::Versions { lowest, highest } => {
                self.close(Some(Error::Version { lowest, highest }))
            }
        }
        Ok(())
    }

    fn handle_link(&mut self, now: Instant, datagram: &mut [u8]) -> Result<(), Dropped> {
        let pending = self.dial.as_mut().and_then(|dial| dial.pending_link());
        let link = pending.or(self.link.as_deref_mut()).ok_or(Dropped::UnknownId)?;
        let plaintext = link.open(now, datagram, &mut self.out)?;
        if let Some(dial) = self.dial.take() {
            self.link = dial.into_link();
        }

        for frame in frames(plaintext) {
            let Some(link) = &mut self.link else { break };
            match frame? {
                Frame::Relayed { from, parcel } => {
                    self.roster.handle_relayed(now, from, parcel, &mut self.out);
                }
                Frame::Update { number, part, last, bytes } => {
                    if let Some(update) =
                        link.gather(now, (number, part, last), bytes, &mut self.out)
                    {
                        self.roster.own.server_rtt = link.rtt;
                        self.apply(now, &update)?;
                    }
                }
                Frame::ReportAck(number) => self.reporter.acknowledged(number),
                Frame::Pong(stamp) => {
                    link.pong(now, stamp);
                    self.roster.own.server_rtt = link.rtt;
                    let (rtt_ms, told) = (millis(link.rtt), self.join.rtt_ms);
                    if rtt_ms.abs_diff(told) > RTT_NEWS_MS + told / 4 {
                        self.join.rtt_ms = rtt_ms;
                        self.reporter.state_changed();
                    }
                }
                Frame::Close { .. } if self.leaving.is_some() => self.close(None),
                Frame::Close { code, text } => self.close(Some(Error::from_close(code, text))),
                Frame::Padding(_) => {}
                _ => self.out.drops.count(Dropped::Unexpected),
            }
        }
        Ok(())
    }

    fn apply(&mut self, now: Instant, update: &[u8]) -> Result<(), Dropped> {
        for record in records(update) {
            match record? {
                Record::Welcome { id, observed, .. } => {
                    self.roster.own.whereabouts.observed = observed;
                    if self.join_by.take().is_some() {
                        self.roster.own.id = id;
                        let (room, name) = (self.join.room.as_str(), self.join.name.as_str());
                        self.out.emit(Event::Joined { id, room: room.into(), name: name.into() });
                    }
                }
                _ if self.join_by.is_some() => return Err(Dropped::Unexpected),
                Record::Member(profile) => self.roster.introduce(now, profile, &mut self.out),
                Record::Left { id, code } => {
                    self.roster.remove(id, LeaveReason::from_code(code), &mut self.out);
                }
                Record::Route { slot, echo } => self.roster.route(now, slot, echo, &mut self.out),
            }
        }
        Ok(())
    }

    fn notice_changes(&mut self) {
        if std::mem::take(&mut self.roster.hearing_changed) {
            self.reporter.state_changed();
        }
    }

    fn report_deadline(&self) -> Option<Instant> {
        let link = self.link.as_ref()?;
        self.reporter.deadline(self.roster.len(), |resends| link.resend_wait(resends))
    }

    /// When [`advance`](Self::advance) is next due, which any other call may change. It may be in
    /// the past. `None` after [`Event::Closed`].
    pub fn deadline(&self) -> Option<Instant> {
        let leaving = self.leaving.as_ref().map(|leaving| match self.link {
            Some(_) => leaving.send_at.min(leaving.give_up_at),
            None => leaving.give_up_at,
        });
        let deadlines = [
            self.join_by,
            self.dial.as_ref().map(|dial| dial.deadline()),
            self.link.as_ref().map(|link| link.deadline()),
            self.roster.deadline(),
            self.report_deadline(),
            leaving,
        ];
        deadlines.into_iter().flatten().min().filter(|_| !self.closed)
    }

    /// Does what is due: handshake, probes, reports and keepalives. Calling it early is harmless.
    pub fn advance(&mut self, now: Instant) {
        if self.leaving.as_ref().is_some_and(|leaving| leaving.give_up_at <= now) {
            self.close(None);
        } else if self.join_by.is_some_and(|join_by| join_by <= now) {
            self.close(Some(Error::NoAnswer(self.servers[0])));
        }
        if self.closed {
            return;
        }
        if let Some(dial) = &mut self.dial {
            if dial.is_stuck(now) {
                **dial = Dial::new(now, &self.identity, &mut self.random);
            }
            dial.advance(now, &self.servers, &mut self.out);
        }
        self.roster.advance(now, &mut self.out);
        self.notice_changes();

        let report_due = self.report_deadline().is_some_and(|deadline| deadline <= now);
        let Some(link) = &mut self.link else { return };
        if report_due {
            let report = Report {
                number: self.reporter.next(now),
                applied: link.applied(),
                rtt_ms: self.join.rtt_ms,
                offered: self.join.offered.clone(),
                heard: self.roster.heard(),
            };
            link.send(now, &[Frame::Report(&report.encode())], &mut self.out);
        }
        if let Some(leaving) = self.leaving.as_mut().filter(|leaving| leaving.send_at <= now) {
            leaving.send_at = now + link.resend_wait(0);
            link.send(now, &[Frame::Close { code: CloseCode::LEFT, text: b"" }], &mut self.out);
        }
        link.advance(now, &mut self.out);
    }

    /// The next datagram to send.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.out.transmits.pop_front()
    }

    /// The next event for the game.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.events.pop_front()
    }
}

impl std::fmt::Debug for Member {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut member = formatter.debug_struct("Member");
        member.field("room", &self.join.room).field("name", &self.join.name).finish_non_exhaustive()
    }
}
