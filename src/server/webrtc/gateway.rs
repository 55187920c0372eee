//! One thread's share of the WebRTC connections, and its answers to strangers.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::admission::{Admission, Refusal, Refusals};
use super::certificate::Certificate;
use super::connection::{Connection, Context, State};
use super::dtls::Session;
use super::hello::{ClientHello, DtlsCookie, verify_request};
use super::output::Output;
use super::shared::Shared;
use super::stun::Request;
use crate::crypto::Random;
use crate::server::auth::CookieJar;
use crate::server::handoff::{Endpoint, MAX_WEBRTC_DATAGRAM, StreamId, webrtc_stream};
use crate::server::limits::is_reached;
use crate::server::unlinked::{SWEEP, Unlinked};
use crate::wire::COOKIE_LEN;
use crate::wire::drops::{Dropped, Drops};

/// How long an acknowledgement waits for a message to take it along, which is a little over a frame at
/// 60 Hz. Handshakes are looked after as often.
const TIMER: Duration = Duration::from_millis(25);

/// Handshakes that may be under way. The oldest makes way, which leaves each half a second at least.
const MAX_UNFINISHED: usize = 256;

/// What a gateway has counted.
#[derive(Clone, Copy, Default)]
pub struct GatewayStats {
    /// Those that it has now, open or in their handshake.
    pub connections: usize,
    /// DTLS handshakes started.
    pub handshakes: u64,
    /// Plain binding requests answered.
    pub bindings: u64,
    /// Hellos refused, and connections closed.
    pub refusals: Refusals,
    /// Drops by reason.
    pub drops: Drops,
}

/// Datagrams, messages and the time go in, and [`output`](Self::output) holds what results.
pub struct Gateway {
    index: u8,
    shared: Arc<Shared>,
    started: Instant,
    cookies: CookieJar,
    certificate: Certificate,
    admission: Admission,
    /// The server chooses the ids, and strangers the addresses.
    connections: HashMap<StreamId, Box<Connection>, hashbrown::DefaultHashBuilder>,
    ids: HashMap<Endpoint, StreamId>,
    serial: u32,
    /// Those whose handshake may be under way, oldest first.
    unfinished: VecDeque<StreamId>,
    /// Holds a connection from its hello on.
    unlinked: Unlinked,
    sweep_at: Instant,
    /// In the order in which they are due, and at most one for each connection.
    timers: VecDeque<(Instant, StreamId)>,
    cx: Context,
    stats: GatewayStats,
}

impl Gateway {
    /// The gateway with this index, counted from 0. All of a server's must start at the same `now`.
    pub fn new(
        now: Instant,
        index: u8,
        certificate: Certificate,
        shared: Arc<Shared>,
        mut random: Random,
    ) -> Gateway {
        Gateway {
            index,
            shared,
            started: now,
            cookies: CookieJar::new(random.bytes()),
            certificate,
            admission: Admission::default(),
            connections: HashMap::default(),
            ids: HashMap::new(),
            serial: 0,
            unfinished: VecDeque::new(),
            unlinked: Unlinked::default(),
            sweep_at: now + SWEEP,
            timers: VecDeque::new(),
            cx: Context::new(),
            stats: GatewayStats::default(),
        }
    }

    /// Handles a datagram from the UDP port.
    pub fn handle_datagram(&mut self, now: Instant, from: &Endpoint, datagram: &[u8]) {
        let outcome = match datagram {
            _ if datagram.len() > MAX_WEBRTC_DATAGRAM => Err(Dropped::Oversized),
            [] => Err(Dropped::Empty),
            [0, ..] => self.handle_stun(now, from, datagram),
            _ => self.handle_dtls(now, from, datagram),
        };
        outcome.unwrap_or_else(|reason| self.cx.drops.count(reason));
    }

    fn handle_stun(&mut self, now: Instant, from: &Endpoint, bytes: &[u8]) -> Result<(), Dropped> {
        let request = Request::decode(bytes)?;
        let Some(username) = request.username else {
            self.shared.tables().allow_binding(self.uptime_nanos(now), from.remote.ip())?;
            self.stats.bindings += 1;
            self.cx.output.send(from, &request.answer(from.remote));
            return Ok(());
        };
        let answer = request.answer(from.remote);
        // A browser's check is always the longer.
        if answer.len() > bytes.len() {
            return Err(Dropped::Malformed);
        }
        if !self.shared.pairs.is_first(username, from) {
            return Err(Dropped::IceOtherPair);
        }
        self.cx.output.send(from, &answer);
        Ok(())
    }

    fn handle_dtls(&mut self, now: Instant, from: &Endpoint, bytes: &[u8]) -> Result<(), Dropped> {
        let known = self.ids.get(from).copied();
        let id = match ClientHello::decode(bytes) {
            None => known.ok_or(Dropped::UnknownId)?,
            Some(ClientHello { attempt, cookie: [] }) => {
                let cookie = self.cookies.make(now - self.started, from.remote, attempt);
                self.cx.output.send(from, &verify_request(&padded(&cookie)));
                return Ok(());
            }
            Some(hello) => match known.filter(|id| self.connections[id].cookie() == hello.cookie) {
                Some(id) => id,
                None => self.open(now, from, hello)?,
            },
        };
        // A new link must not wait for the next sweep.
        if let Some(it) = self.connections.get_mut(&id).filter(|it| !it.allowance.is_linked()) {
            let tables = self.shared.tables();
            it.allowance.set(tables.has_link(id), &tables.limits);
        }
        self.drive(now, id, |connection, cx| connection.handle_datagram(cx, now, bytes));
        Ok(())
    }

    fn open(
        &mut self,
        now: Instant,
        from: &Endpoint,
        ClientHello { attempt, cookie }: ClientHello<'_>,
    ) -> Result<StreamId, Dropped> {
        let proof = cookie.first_chunk().filter(|proof| padded(proof) == cookie);
        let is_good =
            |it: &&[u8; _]| self.cookies.check(now - self.started, from.remote, attempt, *it);
        let cookie = padded(proof.filter(is_good).ok_or(Dropped::Forged)?);
        if let Err(refusal) = self.admit(now, from) {
            self.stats.refusals.count(refusal);
            return Err(Dropped::WebRtcRefused);
        }
        self.bound_unfinished();
        let id = self.unused_id();
        self.unfinished.push_back(id);
        let endpoint = Endpoint { stream: Some(id), ..*from };
        let connection =
            Connection::new(now, endpoint, Session::accept(now, &self.certificate, cookie));
        self.connections.insert(id, connection.into());
        self.ids.insert(*from, id);
        self.unlinked.insert(id, from.origin());
        self.shared.connections.fetch_add(1, Relaxed);
        self.stats.handshakes += 1;
        Ok(id)
    }

    /// In a full server the newcomer takes the place of one that has had no link for a while.
    fn admit(&mut self, now: Instant, from: &Endpoint) -> Result<(), Refusal> {
        let limits = match self.shared.tables() {
            tables if tables.is_banned(from.remote.ip()) => return Err(Refusal::Banned),
            tables => tables.limits,
        };
        self.admission.check(self.uptime_nanos(now), from.origin(), &limits)?;
        if let Some(&former) = self.ids.get(from) {
            self.remove(former);
        } else if is_reached(limits.webrtc_connections, self.shared.connections.load(Relaxed)) {
            let displaced = self.unlinked.take_displaceable().ok_or(Refusal::Connections)?;
            self.stats.refusals.count(Refusal::Connections);
            self.close(now, displaced);
        }
        self.admission.enter(self.uptime_nanos(now), from.origin(), &limits);
        Ok(())
    }

    fn bound_unfinished(&mut self) {
        let is_unfinished = |id: &StreamId| {
            self.connections.get(id).is_some_and(|it| it.state == State::Handshaking)
        };
        self.unfinished.retain(is_unfinished);
        if self.unfinished.len() == MAX_UNFINISHED
            && let Some(oldest) = self.unfinished.pop_front()
        {
            self.stats.refusals.count(Refusal::Failed);
            self.remove(oldest);
        }
    }

    fn unused_id(&mut self) -> StreamId {
        loop {
            self.serial = self.serial.wrapping_add(1);
            let id = webrtc_stream(self.index, self.serial);
            if !self.connections.contains_key(&id) {
                return id;
            }
        }
    }

    /// Sends one of the server's datagrams as a message on this connection.
    pub fn send(&mut self, now: Instant, id: StreamId, datagram: &[u8]) {
        match self.connections.get_mut(&id) {
            Some(connection) => connection.send(&mut self.cx, now, datagram),
            None => self.cx.drops.count(Dropped::StreamBacklog),
        }
    }

    /// Lets a connection act, if it is still there, and sees to what follows from that.
    fn drive(
        &mut self,
        now: Instant,
        id: StreamId,
        act: impl FnOnce(&mut Connection, &mut Context),
    ) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        act(connection, &mut self.cx);
        match connection.state {
            State::Failed => {
                self.stats.refusals.count(Refusal::Failed);
                self.remove(id);
            }
            State::Closed => {
                self.cx.output.closed.extend(connection.link.map(|link| (link, id)));
                self.close(now, id);
            }
            _ if connection.needs_timer() && !connection.has_timer => {
                connection.has_timer = true;
                self.timers.push_back((now + TIMER, id));
            }
            _ => {}
        }
    }

    fn close(&mut self, now: Instant, id: StreamId) {
        self.remove(id).close(&mut self.cx, now);
    }

    fn remove(&mut self, id: StreamId) -> Box<Connection> {
        let connection = self.connections.remove(&id).expect("the other tables hold no other id");
        let from = Endpoint { stream: None, ..connection.endpoint };
        self.ids.remove(&from);
        self.unlinked.remove(id);
        self.admission.leave(from.origin());
        self.shared.connections.fetch_sub(1, Relaxed);
        connection
    }

    /// Does what is due.
    pub fn advance(&mut self, now: Instant) {
        while let Some(&(_, id)) = self.timers.front().filter(|(due, _)| *due <= now) {
            self.timers.pop_front();
            self.drive(now, id, |connection, cx| {
                connection.has_timer = false;
                connection.handle_timer(cx, now);
            });
        }
        if self.sweep_at <= now {
            self.sweep_at = now + SWEEP;
            self.sweep(now);
        }
    }

    fn sweep(&mut self, now: Instant) {
        self.admission.sweep(self.uptime_nanos(now));
        let tables = self.shared.tables();
        for (&id, connection) in &mut self.connections {
            connection.allowance.set(tables.has_link(id), &tables.limits);
        }
        drop(tables);
        let linked = self.connections.iter().filter(|(_, it)| it.allowance.is_linked());
        for id in self.unlinked.sweep(&linked.map(|(&id, _)| id).collect()) {
            self.stats.refusals.count(Refusal::NoLink);
            self.close(now, id);
        }
    }

    /// When [`advance`](Self::advance) is next due if no input comes.
    pub fn deadline(&self) -> Instant {
        self.timers.front().map_or(self.sweep_at, |&(due, _)| due.min(self.sweep_at))
    }

    /// Closes every connection.
    pub fn stop(&mut self, now: Instant) {
        Vec::from_iter(self.connections.keys().copied())
            .into_iter()
            .for_each(|id| self.close(now, id));
    }

    /// What is to be passed on and sent.
    pub fn output(&mut self) -> &mut Output {
        &mut self.cx.output
    }

    /// Counts drops that happened around the gateway, in its driver or its queues.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.cx.drops.add(reason, count);
    }

    /// Its counters.
    pub fn stats(&self) -> GatewayStats {
        GatewayStats { connections: self.connections.len(), drops: self.cx.drops, ..self.stats }
    }

    fn uptime_nanos(&self, now: Instant) -> u64 {
        (now - self.started).as_nanos() as u64
    }
}

fn padded(cookie: &[u8; COOKIE_LEN]) -> DtlsCookie {
    std::array::from_fn(|index| cookie.get(index).copied().unwrap_or(0))
}
