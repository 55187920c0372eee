//! What drives the uplink from state to state: when it starts a handshake and with which node, and
//! what it makes of the answer.

use std::time::{Duration, Instant};

use super::Uplink;
use super::dial::{Answer, Dial, DialMode};
use super::former_link::{FormerLink, MOVED};
use super::link::Link;
use super::reporter::Reporter;
use super::server_addrs::{ServerAddrs, UdpStatus};
use crate::member::error::Error;
use crate::member::output::Output;
use crate::member::server_key::ServerKey;
use crate::member::transport::TransportAddr;
use crate::wire::drops::Dropped;
use crate::wire::{CloseCode, Frame, MAX_FALLBACKS, Node, PageState};

/// Asking for a place in a named star makes the server check on its holder, and one that has crashed
/// is gone within 4 s.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A newcomer tries this often more while the cluster's directory is away, which rides out a
/// reconnection and still tells the game within a second.
const RETRIES_WITHOUT_DIRECTORY: u32 = 2;

impl Uplink {
    /// A handshake that begins at `at`, which may lie ahead.
    fn new_dial(&mut self, at: Instant, addrs: ServerAddrs, mode: DialMode) -> Box<Dial> {
        self.request.join.redirected = false;
        Box::new(Dial::new(at, &self.request.identity, addrs, mode, &mut self.random))
    }

    pub(super) fn start_dial(&mut self, at: Instant, addrs: ServerAddrs, mode: DialMode) {
        let dial = self.new_dial(at, addrs, mode);
        self.state.set_dial(dial);
    }

    /// Repeats the handshake under way or gives it up, and starts the next if one is needed.
    pub(super) fn advance_dial(&mut self, now: Instant, out: &mut Output) {
        if self.state.dial().is_some_and(|dial| dial.is_stuck(now))
            && let Some(stuck) = self.state.take_dial()
            && self.link().is_none()
        {
            if self.request.join.redirected && stuck.is_unanswered() {
                self.request.last_error = Some(Error::NodeUnreachable(stuck.addrs.first_address()));
            }
            self.start_dial(now, self.nodes.home.clone(), DialMode::AllTransports);
        }
        // On a lone server, the link's pings will earn another reset if a handshake is needed.
        if self.state.dial().is_none() && self.needs_another_node(now) {
            self.try_next_node(now);
        }
        if let Some(link) = self.link().filter(|link| link.needs_rekey() && !self.is_departing()) {
            self.redial(now, link.monitor.addr, out);
        }
        if let Some(dial) = self.state.dial_mut() {
            dial.advance(now, out);
        }
    }

    fn needs_another_node(&self, now: Instant) -> bool {
        let is_failing = self.link().is_some_and(|link| link.monitor.is_failing(now));
        self.state.is_moving()
            || is_failing && self.knows_other_nodes()
            || self.prepare_fallback_at().is_some_and(|at| at <= now)
    }

    pub(super) fn prepare_fallback_at(&self) -> Option<Instant> {
        self.link()?.monitor.prepare_fallback_at().filter(|_| self.knows_other_nodes())
    }

    /// The server as the game has named it counts too, once the member has been sent on from there.
    fn knows_other_nodes(&self) -> bool {
        !self.nodes.fallbacks.is_empty()
            || self.link().is_some_and(|link| link.addrs != self.nodes.home)
    }

    fn try_next_node(&mut self, at: Instant) {
        let addrs = self.nodes.next_try(self.state.link().is_some_and(Link::is_by_ipv6));
        let mode = self.link().map_or(DialMode::AllTransports, |link| DialMode::OtherNode {
            udp_status: link.monitor.udp_status(),
            fail_fast: self.nodes.fails_fast(),
        });
        let dial = self.new_dial(at, addrs, mode);
        self.state.fall_back(dial);
    }

    /// A member who is in a room never gives up, since its direct paths go on meanwhile.
    fn try_next_node_after_pause(&mut self, now: Instant) {
        if self.link().is_none() && self.nodes.tries() >= RETRIES_WITHOUT_DIRECTORY {
            return self.close(Some(Error::DirectoryUnavailable));
        }
        self.request.last_error = Some(Error::DirectoryUnavailable);
        self.try_next_node(now + self.nodes.pause());
    }

    /// Starts a handshake with the link's own node, unless one is under way with any.
    fn redial(&mut self, now: Instant, by: TransportAddr, out: &mut Output) {
        if let Some(link) = self.link().filter(|_| self.state.dial().is_none()) {
            let dial = self.new_dial(now, link.addrs.clone(), DialMode::Known(by));
            self.state.redial(dial);
            self.advance_dial(now, out);
        }
    }

    /// `udp_status` and `by_ipv6` describe the link that has brought the redirect.
    fn follow_redirect(
        &mut self,
        now: Instant,
        node: &Node,
        (udp_status, by_ipv6): (UdpStatus, bool),
        out: &mut Output,
    ) {
        let fail_fast = self.link().is_some() && self.nodes.fails_fast();
        let addrs = self.nodes.home.to_node(node, by_ipv6);
        self.start_dial(now, addrs, DialMode::OtherNode { udp_status, fail_fast });
        self.request.join.redirected = true;
        self.advance_dial(now, out);
    }

    pub fn handle_handshake(
        &mut self,
        now: Instant,
        by: TransportAddr,
        datagram: &[u8],
        out: &mut Output,
    ) -> Result<(), Dropped> {
        let is_guess = self.state.is_falling_back() && !self.request.join.redirected;
        let (link, dial) = self.state.link_and_dial_mut();
        let dial = dial.filter(|dial| dial.addrs.contains(by)).ok_or(Dropped::Unexpected)?;
        let is_first_answer_to_guess = is_guess && dial.is_unanswered();
        match dial.handle(now, by, datagram, &mut self.request, &mut self.random)? {
            Answer::Progress => {
                // It may have been this member's own network that failed, so its node gets a last
                // chance. If that only stalls, the other node is spared the rest of the handshake.
                if let Some(link) = link.filter(|_| is_first_answer_to_guess) {
                    let stall = link.monitor.stall_ends().map_or(Duration::ZERO, |end| end - now);
                    dial.pause(link.ping_now(now, out).max(stall));
                }
                dial.advance(now, out)
            }
            Answer::Versions { .. } if link.is_some() => return Err(Dropped::Unexpected),
            Answer::Versions { lowest, highest } => {
                self.close(Some(Error::Version { lowest, highest }))
            }
            Answer::Busy(CloseCode::ADDRESS_LIMIT) if link.is_none() => {
                self.close(Some(Error::AddressLimit))
            }
            Answer::Busy(_) => self.request.last_error = Some(Error::ServerFull),
            Answer::UntrustedKey(key) => self.handle_untrusted_key(now, key),
            Answer::Failed(error) => self.close(Some(error)),
        }
        Ok(())
    }

    fn handle_untrusted_key(&mut self, now: Instant, key: ServerKey) {
        match self.link() {
            None => self.close(Some(Error::WrongServer(key))),
            // The address of one node may have passed to somebody else, but not those of all.
            Some(_) if self.knows_other_nodes() && self.nodes.wrong_keys <= MAX_FALLBACKS => {
                self.nodes.wrong_keys += 1;
                self.try_next_node_after_pause(now)
            }
            Some(link) if link.monitor.is_lost() => self.close(Some(Error::TicketRefused)),
            // The real server may yet answer, so this may be an impostor who forged a reset.
            Some(_) => drop(self.state.take_dial()),
        }
    }

    /// Anyone who has seen the link's id can send a reset, so the link stays in use until the new
    /// handshake has replaced it.
    pub fn handle_reset(
        &mut self,
        now: Instant,
        by: TransportAddr,
        datagram: &[u8],
        out: &mut Output,
    ) -> Result<(), Dropped> {
        let link = self.link().filter(|link| link.addrs.contains(by));
        if !datagram.starts_with(&link.ok_or(Dropped::Unexpected)?.id.reset()) {
            return Err(Dropped::UnknownId);
        }
        // A node that answers is a better bet than one that has yet to.
        if self.state.is_falling_back()
            && self.state.dial().is_some_and(Dial::is_unanswered)
            && !std::mem::replace(&mut self.nodes.was_reset, true)
        {
            self.state.take_dial();
        }
        self.redial(now, by, out);
        Ok(())
    }

    /// The server has let go of the link, and has named no node to take the ticket to.
    pub fn server_has_gone(&mut self, now: Instant, out: &mut Output) {
        let Some(link) = self.state.link_mut() else { return };
        link.monitor.lose(now);
        let addr = link.monitor.addr;
        match self.knows_other_nodes() {
            true => self.advance_dial(now, out),
            false => self.redial(now, addr, out),
        }
    }

    /// The room is moving to this node. The link carries on until one there has replaced it.
    pub fn room_is_moving(&mut self, now: Instant, to: &Node, out: &mut Output) {
        let Some(link) = self.link().filter(|_| !self.state.is_moving()) else { return };
        let network = (link.monitor.udp_status(), link.is_by_ipv6());
        self.state.start_moving();
        if !self.state.has_sent_request() {
            self.follow_redirect(now, to, network, out);
        }
    }

    /// The handshake has ended in this frame, and in no link.
    pub(super) fn handle_refusal(
        &mut self,
        now: Instant,
        refused: &Link,
        frame: Frame<'_>,
        out: &mut Output,
    ) -> Result<(), Dropped> {
        self.nodes.wrong_keys = 0;
        let link_will_do = self.link().is_some() && !self.needs_another_node(now);
        match frame {
            Frame::Close { .. } | Frame::Resume(_)
                if self.is_departing() && self.link().is_none() =>
            {
                self.close(None)
            }
            Frame::Resume(_) | Frame::Close { code: CloseCode::UNAVAILABLE, .. }
                if self.state.is_falling_back() && link_will_do => {}
            Frame::Resume(node) => {
                let node = Node::decode(node)?;
                let network = (refused.monitor.udp_status(), refused.is_by_ipv6());
                match self.nodes.hop() {
                    true => self.follow_redirect(now, &node, network, out),
                    false => self.try_next_node_after_pause(now),
                }
            }
            Frame::Close { code: CloseCode::UNAVAILABLE, .. } => {
                self.try_next_node_after_pause(now)
            }
            Frame::Close { .. } if self.is_departing() => self.close(None),
            Frame::Close { .. } if self.request.ask_for_new_match() => {
                self.start_dial(now, self.nodes.home.clone(), DialMode::AllTransports)
            }
            Frame::Close { code: code @ (CloseCode::HOST_TAKEN | CloseCode::NAME_TAKEN), text }
                if self.request.may_ask_again() =>
            {
                self.request.last_error = Some(Error::from_close(code, text));
                self.request.refusals += 1;
                self.start_dial(
                    now + ASK_AGAIN_AFTER,
                    refused.addrs.clone(),
                    DialMode::AllTransports,
                );
            }
            Frame::Close { code, text } => self.close(Some(Error::from_close(code, text))),
            Frame::Padding(_) => {}
            _ => return Err(Dropped::Unexpected),
        }
        Ok(())
    }

    /// The handshake has ended in this link, which takes the place of any earlier one.
    pub(super) fn adopt(&mut self, now: Instant, link: Box<Link>, out: &mut Output) {
        self.advance_former_link(now, || false, out);
        let (addrs, was_moving) = (link.addrs.clone(), self.state.is_moving());
        self.former = match self.state.adopt(link).filter(|earlier| earlier.addrs != addrs) {
            Some(earlier) if was_moving => Some(FormerLink::new(now, earlier)),
            Some(mut earlier) => {
                earlier.send(now, &[MOVED], out);
                None
            }
            None => None,
        };
        self.nodes.reset_tries();
        // The join request may be older than what this member has learnt since.
        if std::mem::replace(&mut self.reporter, Reporter::new(now)).is_pending()
            || self.page != PageState::Visible
        {
            self.reporter.state_changed();
        }
    }
}
