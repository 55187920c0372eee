//! The client's network thread, and the state that it shares with the game's threads.

use std::io::{self, ErrorKind};
use std::time::Instant;

use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::inbox::{Inbox, Pushed};
use super::socket::Socket;
use crate::drops::Dropped;
use crate::wire::MAX_DATAGRAM;
use crate::{Error, Event, Member};

/// Datagrams read before the timers get a turn, so that a flood cannot starve keepalives.
const READS_PER_TURN: usize = 1024;

pub(super) struct State {
    pub member: Member,
    pub inbox: Inbox,
    /// Set with the last event, to what that event says.
    pub closed: Option<Option<Error>>,
    /// When the network thread will wake by itself.
    wakes_at: Option<Instant>,
}

pub(super) struct Network {
    state: Mutex<State>,
    /// Signalled when events arrive.
    pub arrived: Condvar,
    socket: Socket,
    waker: Waker,
}

impl Network {
    pub fn new(mut socket: Socket, member: Member) -> io::Result<(Network, Poll)> {
        let poll = Poll::new()?;
        poll.registry().register(&mut socket.inner, Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        let state = State { member, inbox: Inbox::default(), closed: None, wakes_at: None };
        Ok((Network { state: Mutex::new(state), arrived: Condvar::new(), socket, waker }, poll))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Acts on the member from a game's thread. Datagrams leave from that thread, without a hop.
    pub fn act<T>(&self, action: impl FnOnce(&mut Member, Instant) -> T) -> T {
        let mut state = self.lock();
        let result = action(&mut state.member, Instant::now());
        self.drain(&mut state);
        if state.member.deadline() < state.wakes_at {
            state.wakes_at = state.member.deadline();
            // At worst the thread wakes at its old deadline.
            let _ = self.waker.wake();
        }
        result
    }

    fn drain(&self, state: &mut State) {
        while let Some(transmit) = state.member.poll_transmit() {
            // Send errors come and go with the network, and none ends a link.
            if self.socket.send(&transmit).is_err() {
                state.member.count_drop(Dropped::SendFailed);
            }
        }
        while let Some(event) = state.member.poll_event() {
            if let Event::Closed { error } = &event {
                state.closed = Some(error.clone());
            }
            match state.inbox.push(event) {
                Pushed::Kept => {}
                Pushed::DisplacedMessage => state.member.count_drop(Dropped::InboxFull),
                Pushed::Overflowing => state.member.close(Some(Error::NotPolled)),
            }
            self.arrived.notify_all();
        }
    }

    /// Runs until the member has closed.
    pub fn run(&self, mut poll: Poll) {
        let mut readiness = Events::with_capacity(2);
        loop {
            // Reading comes first, so that after a suspension nobody is judged by unread mail.
            let emptied = self.read();
            let mut state = self.lock();
            state.member.advance(Instant::now());
            self.drain(&mut state);
            state.wakes_at = state.member.deadline();
            let Some(deadline) = state.wakes_at else { return };
            drop(state);

            let timeout = deadline.saturating_duration_since(Instant::now());
            if emptied
                && let Err(error) = poll.poll(&mut readiness, Some(timeout))
                && error.kind() != ErrorKind::Interrupted
            {
                let error =
                    Error::Socket(format!("cannot wait for datagrams ({error}); join again"));
                self.lock().member.close(Some(error));
            }
        }
    }

    /// Says whether the socket has been emptied.
    fn read(&self) -> bool {
        // One byte more shows that a datagram is too long.
        let mut buffer = [0; MAX_DATAGRAM + 1];
        let mut last_read_worked = false;
        for _ in 0..READS_PER_TURN {
            let received = self.socket.inner.recv_from(&mut buffer);
            last_read_worked = received.is_ok();
            match received {
                Ok((len, from)) => {
                    let mut state = self.lock();
                    state.member.handle_datagram(Instant::now(), from, &mut buffer[..len]);
                    self.drain(&mut state);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return true,
                // Windows reports ICMP errors and long datagrams here. The next read is unaffected.
                Err(_) => {}
            }
        }
        // A socket that only fails is left alone until the next deadline.
        !last_read_worked
    }
}
