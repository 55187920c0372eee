//! The client's network thread, and the state that it shares with the game's threads.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::inbox::{Inbox, Pushed};
use super::platform::Platform;
use super::port_mapping::PortMapping;
use super::refresh::Refresh;
use super::transports::{Poller, Source, Transports};
use crate::member::{Error, Event, Member};
use crate::wire::drops::Dropped;

/// Datagrams read before the timers get a turn, so that a flood cannot starve keepalives.
const READS_PER_TURN: usize = 1024;

/// A tap's streams are served after this many datagrams at most. One write to a socket and one
/// acknowledgement then stand for all of them, and the sender still never runs dry.
const READS_PER_BATCH: usize = 32;

/// Takes what the member receives, without a hop between threads. It runs under the client's lock, so it
/// must not wait or call the client.
pub(crate) trait Tap: Send {
    /// Takes every event, in place of the inbox.
    fn handle(&mut self, member: &mut Member, now: Instant, event: Event);

    /// Serves the member's byte streams, after a batch of datagrams.
    fn serve_streams(&mut self, member: &mut Member, now: Instant);
}

pub(super) struct State {
    pub member: Member,
    /// Set with the last event, to what that event says.
    pub closed: Option<Option<Error>>,
    pub inbox: Inbox,
    tap: Option<Box<dyn Tap>>,
    transports: Transports,
    port_mapping: PortMapping,
    /// The last event, while it is held back for the removal of a port mapping.
    last_event: Option<Event>,
    /// When the network thread will wake by itself.
    wakes_at: Option<Instant>,
}

impl State {
    /// The next event for the game. Taking a reliable message makes room for another.
    pub fn take_event(&mut self) -> Option<Event> {
        let event = self.inbox.pop()?;
        self.member.taken(&event);
        if matches!(event, Event::Message { channel: Some(_), .. }) {
            self.wake_if_due_sooner();
        }
        Some(event)
    }

    /// The member's next event. A program may exit as soon as it has the last one, so that comes only
    /// once the router has been told.
    fn next_event(&mut self, now: Instant) -> Option<Event> {
        let event = self.member.next_event().or_else(|| self.last_event.take())?;
        if matches!(event, Event::Closed { .. }) && !self.port_mapping.finish(now) {
            self.last_event = Some(event);
            return None;
        }
        Some(event)
    }

    /// `None` once the last event has been passed on.
    fn deadline(&self) -> Option<Instant> {
        if self.last_event.is_some() {
            return self.port_mapping.deadline();
        }
        Some(self.transports.deadline().into_iter().fold(self.member.deadline()?, Instant::min))
    }

    fn wake_if_due_sooner(&mut self) {
        let deadline = self.deadline();
        if deadline < self.wakes_at {
            self.wakes_at = deadline;
            self.transports.wake();
        }
    }
}

pub(super) struct Network {
    platform: Arc<dyn Platform>,
    state: Mutex<State>,
    /// Signalled when events arrive.
    pub arrived: Condvar,
    /// Signalled when the member has done anything, such as take a receipt.
    pub acted: Condvar,
}

impl Network {
    pub fn new(
        platform: Arc<dyn Platform>,
        transports: Transports,
        mut member: Member,
        tap: Option<Box<dyn Tap>>,
    ) -> Network {
        member.allow_socket_requests();
        if tap.is_some() {
            member.enable_streams();
            member.batch_segments();
        }
        let state = State {
            member,
            inbox: Inbox::default(),
            tap,
            closed: None,
            port_mapping: PortMapping::new(Arc::downgrade(&transports.waker)),
            last_event: None,
            transports,
            wakes_at: None,
        };
        Network {
            platform,
            state: Mutex::new(state),
            arrived: Condvar::new(),
            acted: Condvar::new(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Acts on the member from a game's thread. Datagrams leave from that thread, without a hop.
    pub fn act<T>(&self, action: impl FnOnce(&mut Member, Instant) -> T) -> T {
        let (mut state, now) = (self.lock(), self.platform.now());
        let result = action(&mut state.member, now);
        self.drain(now, &mut state);
        state.wake_if_due_sooner();
        result
    }

    /// Ends the membership at once, and passes on the last event without waiting for the router.
    pub fn abort(&self, error: Error) {
        let (mut state, now) = (self.lock(), self.platform.now());
        state.member.abort(now, error);
        state.port_mapping.abandon(now);
        self.drain(now, &mut state);
        state.wake_if_due_sooner();
    }

    fn drain(&self, now: Instant, state: &mut State) {
        loop {
            while let Some(request) = state.member.poll_socket_request() {
                let failed = state.transports.carry_out(now, request).is_err();
                state.member.count_drops(Dropped::SendFailed, failed.into());
            }
            while let Some(transmit) = state.member.poll_transmit() {
                // Send errors come and go with the network, and none ends a link.
                let failed = state.transports.send(now, transmit).is_err();
                state.member.count_drops(Dropped::SendFailed, failed.into());
            }
            if let Some(error) = state.transports.refusal() {
                state.member.abort(now, error);
            }
            let Some(mut event) = state.next_event(now) else { break };
            if let Event::Closed { error } = &mut event {
                if let Some(cause) =
                    error.as_ref().and_then(|error| state.transports.cause_of(error))
                {
                    *error = Some(Error::WebSocket(cause));
                }
                state.closed = Some(error.clone());
            }
            if let Some(tap) = &mut state.tap {
                state.member.taken(&event);
                tap.handle(&mut state.member, now, event);
                continue;
            }
            match state.inbox.push(event) {
                Pushed::Kept { displaced } => {
                    state.member.count_drops(Dropped::InboxFull, displaced)
                }
                Pushed::Overflowing => state.member.abort(now, Error::NotPolled),
            }
            self.arrived.notify_all();
        }
        self.acted.notify_all();
    }

    /// Runs until the member has closed. Whatever goes wrong, the game gets a last event.
    pub fn run(&self, poller: Poller, refresh: Refresh) {
        let cause = match catch_unwind(AssertUnwindSafe(|| self.serve(poller, refresh))) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".into(),
        };
        let error = Error::Socket(format!("the network thread has failed ({cause}); join again"));
        self.abort(error);
    }

    fn serve(&self, mut poller: Poller, mut refresh: Refresh) -> io::Result<()> {
        loop {
            // Reading comes first, so that after a suspension nobody counts as silent
            // whose datagrams are merely unread.
            let emptied =
                (1..=READS_PER_TURN).any(|count| !self.read_one(count % READS_PER_BATCH == 0));

            let (mut state, now) = (self.lock(), self.platform.now());
            let State { member, transports, port_mapping, .. } = &mut *state;
            refresh.advance(now, member, transports);
            port_mapping.advance(now, member, transports.socket.local);
            state.member.advance(now);
            let backlog = state.transports.take_backlog_drops();
            state.member.count_drops(Dropped::StreamBacklog, backlog);
            self.drain(now, &mut state);
            let lost = state.transports.advance_simulation(now);
            state.member.count_drops(Dropped::Simulated, lost);
            state.wakes_at = state.deadline().map(|deadline| deadline.min(refresh.check_at));
            let Some(deadline) = state.wakes_at else { return Ok(()) };
            drop(state);
            // The wait stands still in a sleep, but is never longer than from check to check.
            let left = deadline.saturating_duration_since(self.platform.now());
            poller.wait(Instant::now() + if emptied { left } else { Duration::ZERO })?;
            if poller.ready_extra_sockets().next().is_some() {
                self.lock().transports.note_ready(&poller);
            }
        }
    }

    /// Says whether there was a datagram.
    fn read_one(&self, ends_batch: bool) -> bool {
        let (mut state, now) = (self.lock(), self.platform.now());
        let State { transports, member, .. } = &mut *state;
        let handled = transports.receive(now).map(|(from, datagram)| match from {
            Source::Transport(by) => member.handle(now, by, datagram),
            Source::Extra(from, socket) => member.handle_extra(now, (from, socket), datagram),
        });
        if handled.is_some() {
            self.drain(now, &mut state);
        }
        if let State { tap: Some(tap), member, .. } = &mut *state
            && (ends_batch || handled.is_none())
        {
            tap.serve_streams(member, now);
            member.flush_streams(now);
            self.drain(now, &mut state);
        }
        handled.is_some()
    }
}
