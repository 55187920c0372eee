//! A member of a room, free of I/O: datagrams and the time go in; datagrams, events and the next
//! deadline come out. [`Client`](crate::Client) runs one on a thread; use [`Member`] itself to
//! bring your own socket and loop.
//!
//! The files here hold the public types. `receive` takes every datagram and every frame from the
//! server to the part that handles it, and `send` is the path of an outgoing message. The parts are:
//!
//! | Folder | Subject |
//! |---|---|
//! | `uplink` | The link to the server: handshakes, transports, fallback nodes, reports, leaving |
//! | `roster` | The other members: their seats, whether they are silent, and the traffic to each |
//! | `paths` | Direct paths: candidates, probes, hearing and keepalives |
//! | `port_mapping` | PCP and NAT-PMP, which a client speaks to its router |
//! | `messages` | From messages to parcels and back: their types, numbers, fragments and encryption |
//! | `properties` | The shared state of the room and its members, and changing it |
//! | `channels` | Reliable ordered messages, and byte streams |

mod addresses;
pub mod browser;
mod change_id;
mod channels;
mod error;
mod event;
mod invitation;
mod messages;
mod options;
mod output;
mod paths;
mod pins;
pub(crate) mod port_mapping;
mod properties;
mod property_codec;
mod receive;
mod room_clock;
mod room_info;
mod roster;
mod send;
mod server_key;
mod shared_state;
mod simulation;
pub(crate) mod streams;
mod ticket;
mod transport;
mod uplink;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

pub use self::change_id::ChangeId;
pub use self::error::Error;
pub use self::event::{Event, LeaveReason, MemberInfo, Path, PathStats, Via};
pub use self::invitation::Invitation;
use self::messages::Messages;
pub use self::options::Options;
pub(crate) use self::options::RoomChoice;
use self::output::Output;
pub use self::output::{ExtraSocket, SocketRequest, Transmit};
use self::paths::{OwnAddresses, offers};
pub use self::pins::trusted_keys;
use self::properties::Properties;
pub use self::properties::PropertyChange;
use self::property_codec::Codec;
use self::room_clock::RoomClock;
pub use self::room_info::RoomInfo;
use self::roster::{LocalMember, RoomState, Roster};
pub use self::server_key::ServerKey;
pub use self::simulation::{Simulation, SimulationError};
pub use self::ticket::Ticket;
pub use self::transport::Transport;
pub(crate) use self::transport::TransportAddr;
use self::uplink::{JoinRequest, LEAVE, MAX_SETTLE, ServerAddrs, Uplink};
use crate::crypto::Random;
use crate::wire::drops::Dropped;
use crate::wire::{Frame, MemberId, canonical};

/// A newcomer's events wait for the room's properties, unless this many have gathered.
const MAX_HELD_EVENTS: usize = 8192;

/// One member of a room, without sockets, threads or a clock.
///
/// Feed it every datagram that arrives, and call [`advance`](Self::advance) by its
/// [`deadline`](Self::deadline). After any call, drain [`poll_transmit`](Self::poll_transmit) and
/// [`poll_event`](Self::poll_event). `examples/four_players.rs` shows the loop.
pub struct Member {
    uplink: Uplink,
    roster: Roster,
    room: RoomState,
    messages: Messages,
    properties: Properties,
    clock: RoomClock,
    may_map_port: bool,
    /// Where the router has said that it forwards to this member's socket.
    mapped: Option<SocketAddr>,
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
    pub(crate) fn with_random(
        now: Instant,
        server: &[SocketAddr],
        own: &[SocketAddr],
        options: &Options,
        mut random: Random,
    ) -> Result<Member, Error> {
        let options = &options.with_invitation_accepted()?;
        if options.secret_is_empty {
            return Err(Error::EmptySecret);
        }
        let addrs = ServerAddrs::new(server.iter().copied().map(canonical), options.udp);
        let mut addrs = addrs.ok_or(Error::Address("the server has no address".into()))?;
        addrs.is_websocket_first = options.is_websocket_first;
        let codec = Codec::new(options.secret.as_ref());
        let offered = if options.relay_only { Vec::new() } else { offers(own) };
        let (request, path_key) =
            JoinRequest::new(now, offered.clone(), (options, &codec), &mut random)?;
        // The welcome fills in the id and the observed address before any other member is known.
        let observed = addrs.first_address();
        let mut uplink = Uplink::new(now, addrs, request, random);
        let own = LocalMember {
            id: MemberId(0),
            path_key,
            relay_only: options.relay_only,
            is_browser: options.is_browser,
            addresses: OwnAddresses { observed, offered },
            server_rtt: Duration::ZERO,
            server_jitter: Duration::ZERO,
            server_loss: 0,
        };
        let messages = Messages::new(now, options, uplink.random.bytes());
        let mut roster = Roster::new(now, own, uplink.random.fork());
        roster.birthday.is_allowed = options.birthday_probing;
        let mut member = Member {
            uplink,
            roster,
            room: RoomState::default(),
            messages,
            properties: Properties::new(codec),
            clock: RoomClock::new(now),
            may_map_port: options.port_mapping,
            mapped: None,
            out: Output::default(),
        };
        member.advance(now);
        Ok(member)
    }

    /// This member's id, once it has joined.
    pub fn id(&self) -> Option<MemberId> {
        self.uplink.has_joined().then_some(self.roster.own.id)
    }

    /// The other members, with the path to each. Their times are as of the last
    /// [`advance`](Self::advance) or datagram.
    pub fn members(&self) -> Vec<MemberInfo> {
        self.roster.members(&self.messages)
    }

    /// Brings the times in [`members`](Self::members) up to date.
    pub(crate) fn as_of(&mut self, now: Instant) -> &Member {
        self.roster.now = now;
        self
    }

    /// One other member, if it is in the room.
    pub fn member(&self, id: MemberId) -> Option<MemberInfo> {
        self.roster.member(id, &self.messages)
    }

    /// How many datagrams and messages have been dropped, for each named reason.
    pub fn drops(&self) -> Vec<(&'static str, u64)> {
        self.out.drops.named().filter(|&(_, count)| count > 0).collect()
    }

    pub(crate) fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.out.drops.add(reason, count);
    }

    /// Whether to look up the server's name again, because it does not answer. Ask about once a
    /// second, and pass what the lookup finds to [`set_server_addresses`](Self::set_server_addresses).
    pub fn poll_lookup(&mut self, now: Instant) -> bool {
        self.uplink.poll_lookup(now)
    }

    /// Replaces the addresses that [`new`](Self::new) was given, unless there are none. The one in
    /// use stays until another answers, so a wrong answer from a name server ends nothing.
    pub fn set_server_addresses(&mut self, server: &[SocketAddr]) {
        self.uplink.set_server_addresses(server);
    }

    /// The room, once this member has joined.
    pub fn room(&self) -> Option<RoomInfo> {
        self.room.info().cloned()
    }

    /// The key that the server has proven, once this member has joined.
    pub fn server_key(&self) -> Option<ServerKey> {
        self.uplink.server_key()
    }

    /// An invitation to this member's room, which pins the server's key and names the room's game.
    /// `server` is the address as a guest would give it.
    pub fn invitation(&self, server: &str) -> Result<Invitation, Error> {
        let (room, key) = self.room.info().zip(self.server_key()).ok_or(Error::NotInRoom)?;
        let invitation = Invitation::new(server, &room.name)?.with_key(key);
        room.game.iter().try_fold(invitation, |it, game| it.with_game(game))
    }

    /// Lets no newcomer in while the room has this many members, or as many as a token allows if
    /// that is fewer. Nobody is removed. Only the owner may; [`Event::Room`]
    /// tells everyone of the change.
    pub fn set_limit(&mut self, now: Instant, limit: u8) -> Result<(), Error> {
        self.order(now, |room, own| room.change(now, own, |settings| settings.limit = limit.max(1)))
    }

    /// Lets no newcomer in, or lets them in again. Members can still take their own places back.
    /// Only the owner may.
    pub fn set_locked(&mut self, now: Instant, locked: bool) -> Result<(), Error> {
        self.order(now, |room, own| room.change(now, own, |settings| settings.locked = locked))
    }

    /// Removes another member, if it is still there. It can join anew unless the room is locked.
    /// Only the owner may.
    pub fn remove(&mut self, now: Instant, id: MemberId) -> Result<(), Error> {
        let present = self.member(id).map(|_| id);
        self.order(now, |room, own| room.remove(now, own, present))
    }

    /// Makes another member the owner. In a created star, or one with host migration, that member also
    /// becomes the host, so it must have [volunteered](Options::volunteer), and this one becomes a guest.
    /// Only the owner may.
    pub fn hand_over(&mut self, now: Instant, id: MemberId) -> Result<(), Error> {
        self.check_server_has_lobby()?;
        let heir = self.member(id);
        self.order(now, |room, own| room.hand_over(now, own, heir))
    }

    /// Notes an order of the owner's, and sends it.
    fn order(
        &mut self,
        now: Instant,
        note: impl FnOnce(&mut RoomState, MemberId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let own = self.id().filter(|_| self.uplink.is_in_room()).ok_or(Error::NotInRoom)?;
        note(&mut self.room, own)?;
        self.send_orders(now);
        Ok(())
    }

    fn send_orders(&mut self, now: Instant) {
        let Some(link) = self.uplink.link_mut() else { return };
        let (own, wait) = (self.roster.own.id, link.resend_wait(1));
        for order in self.room.orders(now, own, wait, |id| self.roster.contains(id)) {
            link.upload(now, Frame::Order(order), &mut self.out);
        }
    }

    /// Leaves once the last message has had time to arrive. [`Event::Closed`] follows within 1.5 s.
    ///
    /// Reliable messages, changes of properties and a hand-over that are under way get up to 2 s more.
    /// If that is not enough for the messages, the event holds [`Error::Undelivered`].
    pub fn leave(&mut self, now: Instant) {
        if self.uplink.start_leaving(now) {
            self.messages.channels.send_final_receipts(now);
            self.advance(now);
        }
    }

    /// Ends the membership at once, and tells the server one time.
    pub(crate) fn abort(&mut self, now: Instant, error: Error) {
        if let Some(link) = self.uplink.link_mut() {
            link.send(now, &[LEAVE], &mut self.out);
        }
        self.uplink.close(Some(error));
        self.announce_close();
    }

    fn leave_deadline(&self) -> Option<Instant> {
        self.uplink.leave_deadline(|| {
            self.messages.channels.is_settled()
                && self.properties.is_settled()
                && !self.room.is_handing_over()
        })
    }

    fn advance_leave(&mut self, now: Instant) {
        if !self.uplink.is_departing() && self.leave_deadline().is_some_and(|due| due <= now) {
            let flight = self.roster.longest_flight(MAX_SETTLE);
            self.uplink.depart(now, self.messages.last_sent_at.zip(flight));
        }
        // A leave that has to be repeated may never reach the server, so the others are told too.
        if self.uplink.send_leave(now, &mut self.out) {
            self.roster.say_goodbye(now, LEAVE, &mut self.out);
        }
    }

    /// Gives the game its last event, if the uplink has just closed.
    fn announce_close(&mut self) {
        if let Some(error) = self.uplink.finish_closing() {
            let error = error.or(self.awaiting_receipt_from().map(Error::Undelivered));
            self.properties.give_up(&Error::NotInRoom, &mut self.out);
            self.roster.close_extra_sockets(self.roster.now, &mut self.out);
            self.out.emit(Event::Closed { error });
        }
    }

    /// Passes on to the uplink what the roster has noticed, and to the game what the uplink has.
    fn propagate_changes(&mut self, now: Instant) {
        if !self.messages.signals.is_empty() || !self.roster.signals.is_empty() {
            self.exchange_signals(now);
        }
        let Member { uplink, roster, out, .. } = self;
        if std::mem::take(&mut roster.hearing_changed) {
            uplink.report_hearing();
        }
        if std::mem::take(&mut roster.wants_link_check) {
            uplink.link_mut().into_iter().for_each(|link| link.stream_has_stopped(now));
        }
        if std::mem::take(&mut roster.wants_link_refresh) {
            uplink
                .link_mut()
                .into_iter()
                .for_each(|link| link.send(now, &[Frame::Padding(0)], out));
        }
        if uplink.advance_former_link(now, || roster.needs_former_link(), out) {
            roster.forget_former_seats();
        }
        self.uplink.announce(&mut self.roster.wants_server_rtt, &mut self.out);
    }

    /// When [`advance`](Self::advance) is next due, which any other call may change. It may be in
    /// the past. `None` after [`Event::Closed`].
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.uplink.deadline(self.roster.len()),
            self.roster.deadline(),
            self.roster.missed_deadline(),
            self.messages.channels.deadline(),
            self.leave_deadline(),
            self.room.deadline(),
            self.properties.deadline(),
            self.clock.deadline(),
        ];
        deadlines.into_iter().flatten().min().filter(|_| !self.uplink.is_closed())
    }

    /// Does what is due: handshake, probes, reports, keepalives and repeats. Calling it early is
    /// harmless.
    pub fn advance(&mut self, now: Instant) {
        self.roster.now = now;
        // A leave may be waiting for these.
        self.send_orders(now);
        self.send_requests(now);
        self.advance_leave(now);
        self.uplink.check_join_timeout(now);
        if self.uplink.is_closed() {
            return self.announce_close();
        }
        // Sending comes first, since it can make a probe due.
        self.messages.advance(now, &mut self.out);
        self.send_segments(now);
        self.roster.advance(now, &mut self.messages, &mut self.out);
        self.propagate_changes(now);
        self.uplink.send_report(now, self.roster.len(), || self.roster.heard(), &mut self.out);
        if let Some(link) = self.uplink.link_mut()
            && let Some(seats) = self.roster.take_missed(now)
        {
            link.send_missed(now, seats, &mut self.out);
        }
        self.uplink.advance(now, &mut self.out);
        self.propagate_changes(now);
    }

    /// The next datagram to send.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        self.out.transmits.pop_front()
    }

    /// Says that the driver carries out [`poll_socket_request`](Self::poll_socket_request). A member
    /// whose driver does not opens no extra sockets.
    pub(crate) fn allow_socket_requests(&mut self) {
        self.out.requests.get_or_insert_default();
    }

    pub(crate) fn poll_socket_request(&mut self) -> Option<SocketRequest> {
        self.out.requests.as_mut()?.pop_front()
    }

    /// The next event for the game. While 4 MiB of reliable messages wait here, their senders have to
    /// wait too.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.next_event().inspect(|event| self.taken(event))
    }

    /// The next event, which counts as waiting until it is [`taken`](Self::taken).
    pub(crate) fn next_event(&mut self) -> Option<Event> {
        let is_held = !self.properties.is_loaded && !self.uplink.is_closed();
        if is_held && self.out.events.len() < MAX_HELD_EVENTS {
            return None;
        }
        self.out.events.pop_front()
    }

    pub(crate) fn taken(&mut self, event: &Event) {
        if let Event::Message { channel: Some(_), data, .. } = event {
            self.messages.channels.taken(data.len());
        }
    }
}

impl std::fmt::Debug for Member {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let join = self.uplink.join();
        let mut member = formatter.debug_struct("Member");
        member.field("room", &join.room).field("name", &join.name).finish_non_exhaustive()
    }
}
