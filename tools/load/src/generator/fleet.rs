//! All the clients of a run: joining, receiving, their timers, and leaving.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::Layout;
use super::port::{Port, allow_sockets};
use crate::clients::{Arrival, Client, Protocol, Stage};
use crate::interrupt;

/// Clients that join or leave at once: enough to keep a server busy, and few enough for a default
/// socket buffer. A larger room widens the window, since its members wait for each other.
const WINDOW: usize = 64;

/// Joining has failed when no client has got further for this long.
const JOIN_STALL: Duration = Duration::from_secs(10);

/// Leaving is given up likewise, and sooner, since a server notices absence by itself.
const LEAVE_STALL: Duration = Duration::from_millis(700);

/// Sockets read in one pass. Each may hold a bundle of messages, so sends fall behind by up to
/// 0.4 ms meanwhile.
pub(super) const RECEIVE_BATCH: usize = 64;

/// Longer than any datagram of any contender, so that one that has grown shows as corrupt.
const RECEIVE_LEN: usize = 2048;

/// Timers are served by a sweep that visits one client in this time: a thousand in 50 ms, at about
/// 1% of a core.
const SWEEP_STEP: Duration = Duration::from_micros(50);

/// Clients swept in one go after a stall or a sleep.
const SWEEP_BATCH: u32 = 40;

/// The longest sleep that lets the sweep keep its pace.
const MAX_SLEEP: Duration = SWEEP_STEP.saturating_mul(SWEEP_BATCH);

/// By default the kernel may end a sleep 50 µs late, which would count as latency.
const TIMER_SLACK_NS: std::ffi::c_ulong = 1;

/// Dropping a fleet makes its clients leave.
pub struct Fleet {
    pub(super) layout: Layout,
    pub(super) ports: Vec<Port>,
    /// Those that have started to join. Client `n` uses port `n`.
    pub(super) clients: Vec<Box<dyn Client>>,
    pub(super) progress: ProgressBar,
    /// Offers made so far, and the sockets' drops when they were last read.
    pub(super) rounds: u32,
    pub(super) socket_drops: u64,
    epoll: Epoll,
    events: [EpollEvent; RECEIVE_BATCH],
    buffer: Box<[u8]>,
    next_to_sweep: usize,
    swept_until: Instant,
}

impl Fleet {
    /// Returns once every client can reach all of its room-mates in the way the layout says.
    pub fn join(
        protocol: &dyn Protocol,
        layout: Layout,
        progress: ProgressBar,
    ) -> anyhow::Result<Fleet> {
        let mut fleet = Fleet::open(protocol, layout, progress)?;
        let addresses = fleet.ports.iter().map(Port::address).collect::<Result<Vec<_>, _>>()?;
        fleet.progress.set_message("joining");
        fleet.progress.set_length(layout.clients as u64);
        let start = |fleet: &mut Fleet, index| {
            fleet.clients.push(protocol.client(layout, index, &addresses)?);
            Ok(())
        };
        let joined = fleet.bring_to(Stage::Probing, layout.clients, JOIN_STALL, start)?;
        ensure!(joined, "clients wait in vain for {}; check that it still runs", protocol.server());
        let ready = fleet.bring_to(Stage::Ready, layout.clients, JOIN_STALL, |_, _| Ok(()))?;
        ensure!(ready, "some clients have found no direct path to each other");
        Ok(fleet)
    }

    /// Ends the clients without a word to the server, as a crash would.
    pub fn vanish(mut self) {
        self.clients.clear();
    }

    fn open(
        protocol: &dyn Protocol,
        layout: Layout,
        progress: ProgressBar,
    ) -> anyhow::Result<Fleet> {
        allow_sockets(layout.clients)?;
        nix::sys::prctl::set_timerslack(TIMER_SLACK_NS)?;
        let (server, epoll) = (protocol.server(), Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        let open = |index| {
            let port = Port::open(server, protocol.server_only(layout)).with_context(|| {
                format!("cannot open socket {index} to {server}; check the address, or use fewer clients")
            })?;
            // Level-triggered, so that one read is enough and none is spent on an empty socket.
            epoll.add(&port, EpollEvent::new(EpollFlags::EPOLLIN, index))?;
            Ok(port)
        };
        Ok(Fleet {
            layout,
            ports: (0..layout.clients as u64).map(open).collect::<anyhow::Result<_>>()?,
            clients: Vec::with_capacity(layout.clients),
            progress,
            rounds: 0,
            socket_drops: 0,
            epoll,
            events: [EpollEvent::empty(); RECEIVE_BATCH],
            buffer: vec![0; RECEIVE_LEN].into(),
            next_to_sweep: 0,
            swept_until: Instant::now(),
        })
    }

    /// Starts the first `count` clients towards a stage, a window at a time. Says whether all got
    /// there.
    fn bring_to(
        &mut self,
        stage: Stage,
        count: usize,
        stall: Duration,
        mut start: impl FnMut(&mut Fleet, usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        let (mut waiting, mut under_way) = (0..count, Vec::new());
        let mut give_up_at = Instant::now() + stall;
        while !(waiting.is_empty() && under_way.is_empty()) {
            let has_room = under_way.len() < WINDOW.max(self.layout.room_size);
            let started = has_room.then(|| waiting.next()).flatten();
            if let Some(index) = started {
                start(self, index)?;
                under_way.push(index);
            }
            let received = self.receive(&mut |_, _, _| {})?;
            let (now, before) = (Instant::now(), under_way.len());
            for &index in &under_way {
                self.clients[index].tend(now, &self.ports[index])?;
            }
            self.sweep(now)?;
            under_way.retain(|&index| self.clients[index].stage() < stage);

            if stage != Stage::Gone {
                interrupt::check()?;
            }
            if under_way.len() < before {
                give_up_at = now + stall;
                if stage == Stage::Probing {
                    self.progress.set_position((waiting.start - under_way.len()) as u64);
                }
            } else if now > give_up_at {
                return Ok(false);
            } else if received == 0 && started.is_none() {
                self.sleep(MAX_SLEEP)?;
            }
        }
        Ok(true)
    }

    /// Reads a datagram from each of a batch of sockets, without waiting, and gives their number.
    /// `deliver` gets the time, the recipient and the message.
    pub(super) fn receive(
        &mut self,
        deliver: &mut impl FnMut(Instant, usize, Arrival<'_>),
    ) -> anyhow::Result<usize> {
        let ready = self.epoll.wait(&mut self.events, EpollTimeout::ZERO)?;
        for event in &self.events[..ready] {
            let (index, port) = (event.data() as usize, &self.ports[event.data() as usize]);
            if let Some((len, from)) = port.receive(&mut self.buffer)
                && let Some(client) = self.clients.get_mut(index)
            {
                let (now, datagram) = (Instant::now(), &mut self.buffer[..len]);
                client.receive(now, port, from, datagram, &mut |it| deliver(now, index, it))?;
            }
        }
        Ok(ready)
    }

    /// Serves the timers of the clients whose turn has come.
    pub(super) fn sweep(&mut self, now: Instant) -> anyhow::Result<()> {
        for _ in 0..SWEEP_BATCH {
            if self.swept_until >= now {
                return Ok(());
            }
            self.swept_until += SWEEP_STEP;
            self.next_to_sweep = (self.next_to_sweep + 1) % self.clients.len();
            self.clients[self.next_to_sweep].tend(now, &self.ports[self.next_to_sweep])?;
        }
        self.swept_until = now;
        Ok(())
    }

    /// Sleeps until a datagram arrives, for this long at most. epoll's own timeout is in whole
    /// milliseconds, which is too coarse.
    pub(super) fn sleep(&self, most: Duration) -> anyhow::Result<()> {
        let mut epoll = [PollFd::new(self.epoll.0.as_fd(), PollFlags::POLLIN)];
        match ppoll(&mut epoll, Some(most.min(MAX_SLEEP).into()), None) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        // Whoever is not seen off here times out at the server, so failure needs no handling.
        let _ = self.bring_to(Stage::Gone, self.clients.len(), LEAVE_STALL, |fleet, index| {
            fleet.clients[index].leave(Instant::now());
            Ok(())
        });
    }
}
