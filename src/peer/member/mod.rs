//! The member itself: joining, sending, leaving and its timers. `inbound` handles what arrives.

mod inbound;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::candidates::{Whereabouts, offers};
use super::dial::Dial;
use super::link::Link;
use super::output::Output;
use super::remote::Own;
use super::reporter::Reporter;
use super::roster::Roster;
use super::way::Ways;
use super::{Error, Event, MemberInfo, Options, ServerKey, Ticket, Transmit, Transport};
use crate::crypto::{KeyPair, Random};
use crate::drops::Dropped;
use crate::wire::{
    Claim, CloseCode, Frame, Join, MAX_MESSAGE, MAX_TOKEN, MemberId, Name, Parcel, ROUTE_TABLES,
    Report, Seats, canonical,
};

/// News of a leave must not overtake the last message, so it waits for the slowest path and this
/// margin for jitter, up to a limit that a quitting game can bear.
const SETTLE_MARGIN: Duration = Duration::from_millis(50);
const MAX_SETTLE: Duration = Duration::from_millis(500);

/// How long a leave is repeated before the server is left to notice by itself.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

const LEAVE: Frame<'_> = Frame::Close { code: CloseCode::LEFT, text: b"" };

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
    ways: Ways,
    identity: KeyPair,
    /// The pinned keys, and from the first link on only the key of its server.
    trusted: Vec<ServerKey>,
    /// The server has put a hello off, which is a better reason for a failed join than silence.
    put_off: bool,
    /// What the next handshake would ask for, which is also what reports say.
    join: Join,
    /// When to give up; `None` once joined.
    join_by: Option<Instant>,
    /// A handshake under way: the first, or one that is to replace the link.
    dial: Option<Box<Dial>>,
    link: Option<Box<Link>>,
    /// What the game was last told of the link; `None` if that the server is lost.
    told: Option<Transport>,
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
        let ways = Ways::new(server.iter().copied().map(canonical), options.udp);
        let ways = ways.ok_or(Error::Address("the server has no address".into()))?;
        let name =
            options.name.clone().unwrap_or_else(|| format!("player-{:06x}", random.u32() >> 8));
        let (identity, ticket) = options.ticket.clone().map(Ticket::into_parts).unzip();
        let identity = identity.unwrap_or_else(|| KeyPair::new(random.bytes()));
        let path_key = KeyPair::new(random.bytes());
        let token = options.token.as_ref().map(|token| token.0.trim().as_bytes());
        if let Some(token) = token.filter(|token| token.len() > MAX_TOKEN) {
            return Err(Error::TokenTooLong(token.len()));
        }
        let join = Join {
            unnamed: options.name.is_none(),
            token: token.map(Box::from),
            room: Name::new(&options.room).map_err(Error::RoomName)?,
            name: Name::new(&name).map_err(Error::MemberName)?,
            path_key: *path_key.public(),
            relay_only: options.relay_only,
            rtt_ms: 0,
            offered: if options.relay_only { Vec::new() } else { offers(own) },
            claim: ticket.map(|ticket| Claim { ticket, live: false }),
        };
        // The welcome fills in the id and the observed address before any other member is known.
        let own = Own {
            id: MemberId(0),
            path_key,
            relay_only: join.relay_only,
            whereabouts: Whereabouts {
                observed: ways.first_address(),
                offered: join.offered.clone(),
            },
            server_rtt: Duration::ZERO,
        };
        let mut member = Member {
            join,
            join_by: Some(now + options.join_timeout),
            dial: Some(Box::new(Dial::new(now, &identity, None, &mut random))),
            identity,
            trusted: options.server_keys.clone(),
            put_off: false,
            link: None,
            told: Some(Transport::Udp),
            roster: Roster::new(now, own, random.fork()),
            reporter: Reporter::new(now),
            next_message: 0,
            last_message_at: None,
            leaving: None,
            closed: false,
            random,
            out: Output::new(ways.first_address()),
            ways,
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
        self.roster.members()
    }

    /// One other member, if it is in the room.
    pub fn member(&self, id: MemberId) -> Option<MemberInfo> {
        self.roster.member(id)
    }

    /// How many datagrams and messages have been dropped, for each named reason.
    pub fn drops(&self) -> Vec<(&'static str, u64)> {
        self.out.drops.named().filter(|&(_, count)| count > 0).collect()
    }

    pub(crate) fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.out.drops.add(reason, count);
    }

    /// Replaces the local addresses that are offered to the others. Call it when the host's
    /// addresses may have changed; if they have not, it does nothing.
    pub fn set_own_addresses(&mut self, now: Instant, own: &[SocketAddr]) {
        let offered = offers(own);
        if !self.join.relay_only && offered != self.join.offered {
            self.join.offered.clone_from(&offered);
            self.reporter.state_changed();
            self.roster.locate(now, Whereabouts { offered, ..self.roster.own.whereabouts });
        }
    }

    /// Sends an unreliable message to every member known now.
    pub fn broadcast(&mut self, now: Instant, message: &[u8]) -> Result<(), Error> {
        self.send_parcel(now, None, message)
    }

    /// Sends an unreliable message to these members. Those who have left are skipped.
    pub fn send(&mut self, now: Instant, to: &[MemberId], message: &[u8]) -> Result<(), Error> {
        self.send_parcel(now, Some(to), message)
    }

    /// Step 6: directly to whoever hears this member, and once to the server for the rest.
    fn send_parcel(
        &mut self,
        now: Instant,
        to: Option<&[MemberId]>,
        message: &[u8],
    ) -> Result<(), Error> {
        if message.len() > MAX_MESSAGE {
            return Err(Error::MessageTooLong(message.len()));
        }
        let in_room = self.join_by.is_none() && self.leaving.is_none();
        let link = self.link.as_mut().filter(|_| in_room).ok_or(Error::NotInRoom)?;
        let parcel = &Parcel { number: self.next_message, message }.encode();
        self.next_message += 1;
        self.last_message_at = Some(now);

        let relayed = self.roster.send_directly(now, to, parcel, &mut self.out);
        if self.roster.streams_blind(now) {
            link.watch.uploaded(now, 0);
        }
        match link.applied().filter(|_| !relayed.is_empty()) {
            Some(update) if relayed == self.roster.relay_to() => {
                let table = (update as usize % ROUTE_TABLES) as u8;
                link.upload(now, Frame::Broadcast { table, parcel }, &mut self.out);
            }
            Some(_) => Seats::in_lists(self.roster.seats(relayed), parcel.len(), |to| {
                link.upload(now, Frame::SendTo { to, parcel }, &mut self.out);
            }),
            None => {}
        }
        Ok(())
    }

    /// Leaves once the last message has had time to arrive. [`Event::Closed`] follows within 1.5 s.
    pub fn leave(&mut self, now: Instant) {
        if self.closed || self.leaving.is_some() {
            return;
        }
        let settle = self
            .roster
            .longest_flight(MAX_SETTLE)
            .map(|flight| (flight + SETTLE_MARGIN).min(MAX_SETTLE));
        let send_at =
            self.last_message_at.zip(settle).map_or(now, |(sent, settle)| now.max(sent + settle));
        // Once the join request has gone, the server may have seated this member: wait and tell it.
        let requested = self.link.is_some()
            || self.dial.as_mut().and_then(|dial| dial.pending_link()).is_some();
        let give_up_at = if requested { send_at + LEAVE_TIMEOUT } else { now };
        self.leaving = Some(Leaving { send_at, give_up_at });
        self.advance(now);
    }

    /// Ends the membership at once, and tells the server one time.
    pub(crate) fn abort(&mut self, now: Instant, error: Error) {
        if let Some(link) = &mut self.link {
            link.send(now, &[LEAVE], &mut self.out);
        }
        self.close(Some(error));
    }

    fn close(&mut self, error: Option<Error>) {
        if !std::mem::replace(&mut self.closed, true) {
            (self.dial, self.link) = (None, None);
            self.out.emit(Event::Closed { error });
        }
    }

    /// Passes on what one part of the member has noticed to the part that acts on it.
    fn spread_news(&mut self) {
        if std::mem::take(&mut self.roster.hearing_changed) {
            self.reporter.state_changed();
        }
        let Some(link) = self.link.as_mut().filter(|link| link.applied().is_some()) else { return };
        link.watch.rtt_wanted |= std::mem::take(&mut self.roster.wants_server_rtt);
        let transport = (!link.watch.is_lost()).then(|| Transport::of(link.watch.way));
        if std::mem::replace(&mut self.told, transport) != transport {
            self.out.emit(
                transport.map_or(Event::ServerLost, |transport| Event::ServerReached { transport }),
            );
        }
    }

    fn report_deadline(&self) -> Option<Instant> {
        let link = self.link.as_ref().filter(|link| link.applied().is_some())?;
        self.reporter.deadline(self.roster.len(), |resends| link.watch.resend_wait(resends))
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
            self.link.as_ref().map(|link| link.watch.deadline(&self.ways)),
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
            let silence = Error::NoAnswer(self.ways.first_address());
            self.close(Some(if self.put_off { Error::ServerFull } else { silence }));
        }
        if self.closed {
            return;
        }
        // With a link, its pings will earn another reset if another handshake is needed.
        if self.dial.take_if(|dial| dial.is_stuck(now)).is_some() && self.link.is_none() {
            self.dial = Some(Box::new(Dial::new(now, &self.identity, None, &mut self.random)));
        }
        if let Some(dial) = &mut self.dial {
            dial.advance(now, &self.ways, &mut self.out);
        }
        self.roster.advance(now, &mut self.out);
        self.spread_news();
        self.advance_link(now);
        self.spread_news();
    }

    fn advance_link(&mut self, now: Instant) {
        let report_due = self.report_deadline().is_some_and(|deadline| deadline <= now);
        let Some(link) = &mut self.link else { return };
        if let Some(applied) = link.applied().filter(|_| report_due) {
            let report = Report {
                number: self.reporter.next(now),
                applied,
                rtt_ms: self.join.rtt_ms,
                offered: self.join.offered.clone(),
                heard: self.roster.heard(),
            };
            link.upload(now, Frame::Report(&report.encode()), &mut self.out);
        }
        if let Some(leaving) = self.leaving.as_mut().filter(|leaving| leaving.send_at <= now) {
            leaving.send_at = now + link.watch.resend_wait(0);
            link.send(now, &[LEAVE], &mut self.out);
        }
        link.advance(now, &self.ways, &mut self.out);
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
