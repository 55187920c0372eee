//! The member's link to the server, from the first handshake to the leave.
//!
//! [`Uplink`] is a state machine, whose states are in `state` and whose decisions are in `dialling`.
//!
//! - `join_request` is what it asks for, and `dial` is one handshake.
//! - `link` is an established link. `link_monitor` checks that its transport works and picks
//!   another if not, by the timers in `unanswered`, and `throttling` notices UDP that is too lossy.
//! - `former_link` is the one to the node that the room is leaving.
//! - `reporter` times the reports of whom this member hears, and `leaving` times the leave.
//! - `server_addrs` holds the addresses of one node, `fallback_nodes` says which node is tried next,
//!   and `dns_refresh` says when the server's name is looked up again.

mod dial;
mod dialling;
mod dns_refresh;
mod fallback_nodes;
mod former_link;
mod join_request;
mod leaving;
mod link;
mod link_monitor;
mod reporter;
mod server_addrs;
mod state;
mod throttling;
mod unanswered;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use self::dial::{Dial, DialMode};
use self::fallback_nodes::FallbackNodes;
use self::former_link::FormerLink;
pub(super) use self::join_request::JoinRequest;
use self::leaving::Leaving;
pub(super) use self::leaving::{LEAVE, MAX_SETTLE};
pub(super) use self::link::Link;
pub(super) use self::link_monitor::Arrival;
use self::reporter::Reporter;
pub(super) use self::server_addrs::ServerAddrs;
use self::state::State;
use crate::crypto::Random;
use crate::member::error::Error;
use crate::member::event::Event;
use crate::member::output::Output;
use crate::member::server_key::ServerKey;
use crate::member::ticket::Ticket;
use crate::member::transport::{Transport, TransportAddr};
use crate::wire::drops::Dropped;
use crate::wire::listing::decode_page;
use crate::wire::{
    Features, Frame, Header, Heard, Join, LinkId, PageState, Report, Welcome, frames, millis,
};

/// The others are told of a new round-trip time to the server when it is off by a quarter and this.
const RTT_CHANGE_MS: u16 = 10;

/// Everything between a member and its server. A link stays in use until another has replaced it.
///
/// | From | When | To |
/// |---|---|---|
/// | `Dialling` | The server redirects, puts the join off, or stops answering | `Dialling`, by `Stalled` |
/// | any with a handshake | The handshake ends in a link | `Linked` |
/// | `Linked` | The keys are old, a reset comes, or a lone server lets go | `Redialling` |
/// | `Redialling` | The handshake is given up | `Linked` |
/// | `Linked` | Pings go unanswered, and other nodes are known | `FallingBack` |
/// | `Redialling` | The node cannot serve just now | `FallingBack` |
/// | `FallingBack` | The link is answered on before a join request has gone | `Linked` |
/// | `FallingBack` | The link's own node sends a reset | `Redialling` |
/// | any with a link | The server says that the room is on another node | `Moving` |
/// | `FallingBack`, `Moving` | A node is silent or cannot serve | the same, with the next node |
/// | any | A final refusal, the join's timeout, or the end of a leave | `Closing`, then `Closed` |
pub(super) struct Uplink {
    state: State,
    pub former: Option<FormerLink>,
    request: JoinRequest,
    nodes: FallbackNodes,
    reporter: Reporter,
    page: PageState,
    /// A leave runs beside the states, since it may need a new link in order to be told.
    leaving: Option<Leaving>,
    /// What the game was last told of the link; `None` if that the server is lost.
    announced: Option<Transport>,
    /// What the last server to send a welcome can do.
    pub server_features: Features,
    /// For the handshakes. The member's other parts take their seeds from it when they are made.
    pub random: Random,
}

/// An authentic datagram from the server, decrypted.
pub(super) struct LinkDatagram<'a> {
    pub frames: &'a [u8],
    /// The one before it is missing.
    pub after_gap: bool,
    /// It is the first of a new link, whose server numbers the seats anew.
    pub is_new_link: bool,
}

impl Uplink {
    /// Starts in `Dialling`. The first hello leaves with the first [`advance`](Self::advance).
    pub fn new(now: Instant, server: ServerAddrs, request: JoinRequest, random: Random) -> Uplink {
        let mut uplink = Uplink {
            state: State::Stalled,
            former: None,
            request,
            nodes: FallbackNodes::new(server.clone()),
            reporter: Reporter::new(now),
            page: PageState::Visible,
            leaving: None,
            announced: Some(Transport::Udp),
            server_features: Features::default(),
            random,
        };
        uplink.start_dial(now, server, DialMode::AllTransports);
        uplink
    }

    #[inline]
    pub fn link(&self) -> Option<&Link> {
        self.state.link()
    }

    #[inline]
    pub fn link_mut(&mut self) -> Option<&mut Link> {
        self.state.link_mut()
    }

    /// What this member says of itself.
    pub fn join(&self) -> &Join {
        &self.request.join
    }

    /// Whether a welcome has ever come.
    pub fn has_joined(&self) -> bool {
        self.request.deadline.is_none()
    }

    pub fn server_key(&self) -> Option<ServerKey> {
        self.request.trusted.first().copied().filter(|_| self.has_joined())
    }

    /// Whether the member has joined and has not begun to leave. It then has a link.
    pub fn is_in_room(&self) -> bool {
        self.has_joined() && self.leaving.is_none() && !self.is_closed()
    }

    /// Whether the server may have been told of a leave.
    pub fn is_departing(&self) -> bool {
        matches!(self.leaving, Some(Leaving::Telling { .. }))
    }

    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
    }

    /// Decrypts a link datagram in place. Gives `None` if it was the refusal of a handshake, which
    /// has then been acted on.
    pub fn open<'a>(
        &mut self,
        now: Instant,
        datagram: &'a mut [u8],
        out: &mut Output,
    ) -> Result<Option<LinkDatagram<'a>>, Dropped> {
        let header = Header::decode(datagram)?;
        if let Some(link) = self.link_mut().filter(|link| link.id.0 == header.id) {
            let opened = link.opener.open(header, datagram)?;
            let (frames, after_gap) = (opened.frames, opened.after_gap);
            return Ok(Some(LinkDatagram { frames, after_gap, is_new_link: false }));
        }
        if let Some(error) =
            self.state.dial_mut().and_then(|dial| dial.refusal_of_password(header, datagram))
        {
            self.close(Some(error).filter(|_| !self.is_departing()));
            return Ok(None);
        }
        // The first datagram under the keys of a handshake tells the new link its id.
        let pending =
            self.state.dial_mut().and_then(Dial::pending_link).ok_or(Dropped::UnknownId)?;
        // What those do not open is likely a straggler of an earlier link or handshake.
        let opened = pending.opener.open(header, datagram).or(Err(Dropped::UnknownId))?;
        if self.request.join.lobby.query().is_some()
            && let Some(Ok(Frame::Update { part, last, bytes, .. })) = frames(opened.frames).next()
        {
            if let Some(page) = pending.receive_page_part(part, last, bytes) {
                out.emit(Event::Rooms { page: decode_page(&page)? });
                self.close(None);
            }
            return Ok(None);
        }
        pending.id = LinkId(header.id);
        let dial = self.state.take_dial().expect("it is under way");
        self.request.trusted = Vec::from_iter(dial.server);
        let link = dial.into_link().expect("it has the pending link");
        if link.id == LinkId::NONE {
            frames(opened.frames)
                .try_for_each(|frame| self.handle_refusal(now, &link, frame?, out))?;
            return Ok(None);
        }
        self.adopt(now, link, out);
        Ok(Some(LinkDatagram {
            frames: opened.frames,
            after_gap: opened.after_gap,
            is_new_link: true,
        }))
    }

    /// Decrypts a datagram of the former link in place, and gives its frames; `None` if it is another's.
    #[inline]
    pub fn open_former<'a>(&mut self, datagram: &'a mut [u8]) -> Option<Result<&'a [u8], Dropped>> {
        let (former, header) = (self.former.as_mut()?, Header::decode(datagram).ok()?);
        let is_present = self.state.link().is_some_and(|link| link.id.0 == header.id);
        (former.link.id.0 == header.id && !is_present)
            .then(|| Ok(former.link.opener.open(header, datagram)?.frames))
    }

    /// Lets go of the former link when it has served, and says whether that was now.
    #[inline]
    pub fn advance_former_link(
        &mut self,
        now: Instant,
        is_needed: impl FnOnce() -> bool,
        out: &mut Output,
    ) -> bool {
        let is_departing = self.is_departing();
        self.former
            .take_if(|former| !former.advance(now, || !is_departing && is_needed(), out))
            .is_some()
    }

    /// Notes a datagram whose frames have been handled, and answers its challenge if it had one.
    /// Says whether it shows that the link works in both directions.
    pub fn heard(
        &mut self,
        now: Instant,
        by: TransportAddr,
        (arrival, challenge): (Arrival, Option<u32>),
        out: &mut Output,
    ) -> bool {
        let Some(link) = self.state.link_mut() else { return false };
        // The usual address is tried first, since the list is a cache miss away.
        let is_its_node = by == link.monitor.addr || link.addrs.contains(by);
        if !is_its_node || !link.monitor.heard(now, by, arrival) {
            return false;
        }
        if let Some(number) = challenge {
            link.send(now, &[Frame::Response(number)], out);
            link.monitor.check_full_size();
            // A report from the new address is what tells the others of it.
            self.reporter.state_changed();
        }
        if arrival.answer && self.state.cancel_fallback() {
            self.nodes.reset_tries();
        }
        arrival.answer
    }

    /// Takes in a welcome, and gives its ticket if that is new.
    pub fn welcome(&mut self, welcome: &Welcome) -> Option<Ticket> {
        self.link_mut().into_iter().for_each(|link| link.set_server(welcome.features));
        self.server_features = welcome.features;
        self.nodes.fallbacks.clone_from(&welcome.fallbacks);
        self.request.granted(welcome)
    }

    /// Has the round-trip time to the server reported, if it has changed by much.
    pub fn report_rtt(&mut self, rtt: Duration) {
        let (rtt_ms, reported) = (millis(rtt), self.request.join.rtt_ms);
        if rtt_ms.abs_diff(reported) > RTT_CHANGE_MS + reported / 4 {
            self.request.join.rtt_ms = rtt_ms;
            self.reporter.state_changed();
        }
    }

    /// Likewise for the link's loss and jitter.
    pub fn report_quality(&mut self, now: Instant) {
        let has_lobby = self.server_features.has(Features::LOBBY);
        if self.state.link_mut().is_some_and(|link| has_lobby && link.take_news_of_quality(now)) {
            self.reporter.state_changed();
        }
    }

    /// What the next join request says of the state that this member would bring back.
    pub fn set_carried(&mut self, has_properties: bool, clock: Option<u64>) {
        let lobby = &mut self.request.join.lobby;
        (lobby.has_properties, lobby.clock) = (has_properties, clock);
    }

    /// Has these addresses reported, if they are a change.
    pub fn report_offered(&mut self, offered: Vec<SocketAddr>) {
        if offered != self.request.join.offered {
            self.request.join.offered = offered;
            self.reporter.state_changed();
        }
    }

    /// Has this reported without the usual spacing, since a page that is closing has no later chance.
    pub fn report_page(&mut self, page: PageState) {
        if std::mem::replace(&mut self.page, page) != page {
            self.reporter.hurry();
        }
    }

    /// Has a report sent, because whom this member hears has changed.
    pub fn report_hearing(&mut self) {
        self.reporter.state_changed();
    }

    pub fn report_acknowledged(&mut self, number: u32) {
        self.reporter.acknowledged(number);
    }

    /// `others` is the number of other members.
    fn report_deadline(&self, others: usize) -> Option<Instant> {
        let link = self.link().filter(|link| link.applied().is_some())?;
        self.reporter.deadline(others, |resends| link.resend_wait(resends))
    }

    /// Step 4: sends a report if one is due.
    pub fn send_report(
        &mut self,
        now: Instant,
        others: usize,
        heard: impl FnOnce() -> Heard,
        out: &mut Output,
    ) {
        if self.report_deadline(others).is_some_and(|deadline| deadline <= now)
            && let Some(link) = self.state.link_mut()
            && let Some(applied) = link.applied()
        {
            let report = Report {
                number: self.reporter.next(now),
                applied,
                rtt_ms: self.request.join.rtt_ms,
                offered: self.request.join.offered.clone(),
                heard: heard(),
                quality: link.reported,
                page: self.page,
            };
            link.upload(now, Frame::Report(&report.encode()), out);
        }
    }

    /// Tells the game if the server has been lost or reached, and takes over a wish for a fresh
    /// round-trip time. Both wait until the link has brought its first update.
    pub fn announce(&mut self, wants_rtt: &mut bool, out: &mut Output) {
        let has_joined = self.has_joined();
        let link = self.state.link_mut().filter(|link| link.applied().is_some() && has_joined);
        let Some(Link { monitor, .. }) = link else { return };
        monitor.rtt_wanted |= std::mem::take(wants_rtt);
        let transport = (!monitor.is_lost()).then(|| monitor.addr.transport());
        if std::mem::replace(&mut self.announced, transport) != transport {
            out.emit(
                transport.map_or(Event::ServerLost, |transport| Event::ServerReached { transport }),
            );
        }
    }

    /// The earliest of its timers, except the [leave's](Self::leave_deadline).
    pub fn deadline(&self, others: usize) -> Option<Instant> {
        let (dial, link) = (self.state.dial().map(Dial::deadline), self.link().map(Link::deadline));
        let fallback = self.prepare_fallback_at().filter(|_| dial.is_none());
        let former = self.former.as_ref().map(|former| former.deadline);
        [self.request.deadline, dial, link, fallback, former, self.report_deadline(others)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Closes if the join has taken too long.
    pub fn check_join_timeout(&mut self, now: Instant) {
        if self.request.deadline.is_some_and(|deadline| deadline <= now) {
            let silence = Error::NoAnswer(self.nodes.home.first_address());
            let error = self.request.last_error.take().unwrap_or(silence);
            self.close(Some(error));
        }
    }

    /// Sends the pings and the handshake messages that are due.
    pub fn advance(&mut self, now: Instant, out: &mut Output) {
        if let Some(link) = self.link_mut() {
            link.advance(now, out);
        }
        self.advance_dial(now, out);
    }

    pub fn poll_lookup(&mut self, now: Instant) -> bool {
        dns_refresh::poll_lookup(now, &self.state, &mut self.nodes)
    }

    pub fn set_server_addresses(&mut self, server: &[SocketAddr]) {
        dns_refresh::set_home_addresses(server, &mut self.state, &mut self.nodes);
    }

    /// Begins to leave. Says whether it had neither begun nor closed before.
    pub fn start_leaving(&mut self, now: Instant) -> bool {
        let starts = !self.is_closed() && self.leaving.is_none();
        if starts {
            self.leaving = Some(Leaving::linger(now));
        }
        starts
    }

    pub fn leave_deadline(&self, channels_are_settled: impl FnOnce() -> bool) -> Option<Instant> {
        Some(self.leaving?.deadline(self.link().is_some(), channels_are_settled))
    }

    /// Stops lingering. `last_message` is as for [`Leaving::tell`].
    pub fn depart(&mut self, now: Instant, last_message: Option<(Instant, Duration)>) {
        let may_be_seated = self.link().is_some() || self.state.has_sent_request();
        self.leaving = Some(Leaving::tell(now, last_message, may_be_seated));
    }

    /// Tells the server of the leave if that is due, or gives up. Says whether it has had to repeat
    /// it.
    pub fn send_leave(&mut self, now: Instant, out: &mut Output) -> bool {
        let Some(Leaving::Telling { send_at, give_up_at, is_repeat }) = &mut self.leaving else {
            return false;
        };
        if *give_up_at <= now {
            self.close(None);
        } else if let Some(link) = self.state.link_mut().filter(|_| *send_at <= now) {
            *send_at = now + link.resend_wait(0);
            link.send(now, &[LEAVE], out);
            return std::mem::replace(is_repeat, true);
        }
        false
    }

    /// Drops the link and any handshake for good. Only the first call counts.
    pub fn close(&mut self, error: Option<Error>) {
        self.state.close(error);
    }

    /// Gives how the membership has ended, once.
    pub fn finish_closing(&mut self) -> Option<Option<Error>> {
        self.state.finish_closing()
    }
}
