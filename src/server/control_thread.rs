//! The control thread: socket 0, and the queues to and from the shards.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::time::{Instant, SystemTime};

use crossbeam_channel::Receiver;

use super::shard_thread::ShardMail;
use super::threads::Threads;
use crate::drops::Dropped;
use crate::handoff::{Endpoint, Notice, Outgoing};
use crate::net::Driver;
use crate::rendezvous::{Output, Rendezvous, RoomEvent};
use crate::wire::LinkId;

/// Handshake datagrams handled before reports get their turn again: at most a few milliseconds.
const HANDSHAKES_PER_TURN: usize = 16;

/// Handshake datagrams from WebSockets that may wait their turn. More are dropped, and repeated.
const MAX_STREAMED: usize = 2048;

pub(super) enum ControlMail {
    Notice(LinkId, Notice),
    /// From a WebSocket.
    Datagram(Box<(Endpoint, Vec<u8>)>),
    /// Looks at or changes the rooms on behalf of another thread.
    Query(Box<dyn FnOnce(&mut Rendezvous) + Send>),
    Stop,
}

pub(super) struct ControlThread {
    pub rendezvous: Rendezvous,
    pub mail: Receiver<ControlMail>,
    pub threads: Threads,
}

impl ControlThread {
    pub fn run(mut self, mut driver: impl Driver) -> io::Result<()> {
        let mut streamed = VecDeque::new();
        loop {
            // Mail that arrives meanwhile comes with a wake-up of its own.
            for mail in self.mail.try_iter().take(self.mail.len()) {
                match mail {
                    ControlMail::Notice(link, notice) => {
                        self.rendezvous.handle_notice(Instant::now(), link, notice)
                    }
                    ControlMail::Datagram(mail) if streamed.len() < MAX_STREAMED => {
                        streamed.push_back(mail)
                    }
                    ControlMail::Datagram(_) => {
                        self.rendezvous.count_drops(Dropped::StreamBacklog, 1)
                    }
                    ControlMail::Query(query) => query(&mut self.rendezvous),
                    ControlMail::Stop => return Ok(()),
                }
            }
            let (now, mut handled) = (Instant::now(), 0);
            self.rendezvous.set_clocks((now, SystemTime::now()));
            driver.receive(|from, datagram| {
                self.rendezvous.handle_datagram(now, from, datagram);
                handled += 1;
                match handled == HANDSHAKES_PER_TURN {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })?;
            for mail in streamed.drain(..streamed.len().min(HANDSHAKES_PER_TURN)) {
                self.rendezvous.handle_datagram(now, &mail.0, &mail.1);
            }
            self.rendezvous.advance(Instant::now());

            let answers = self.dispatch();
            let answers = answers.iter().map(|(to, bytes)| Outgoing { to, bytes });
            let failures = driver.send(self.threads.streams.divert(answers));
            self.rendezvous.count_drops(Dropped::SendFailed, failures);
            let deadline = if streamed.is_empty() { self.rendezvous.deadline() } else { now };
            driver.wait(Some(deadline.saturating_duration_since(Instant::now())))?;
        }
    }

    /// Passes on commands and events, and gives the datagrams to send.
    fn dispatch(&mut self) -> Vec<(Endpoint, Vec<u8>)> {
        let (mut answers, mut to_wake) = (Vec::new(), Vec::new());
        while let Some(output) = self.rendezvous.poll_output() {
            match output {
                Output::Transmit(to, bytes) => answers.push((to, bytes)),
                Output::Command(shard, command) => {
                    self.threads.shards[shard].post(ShardMail::Command(command));
                    if !to_wake.contains(&shard) {
                        to_wake.push(shard);
                    }
                }
                Output::Event(event) => log(&event),
                Output::BlocksChanged => {}
            }
        }
        to_wake.into_iter().for_each(|shard| self.threads.shards[shard].wake());
        answers
    }
}

/// Names are logged quoted and escaped.
fn log(event: &RoomEvent) {
    match event {
        RoomEvent::Joined { room, member, address } => {
            tracing::info!(room = room.as_str(), member = member.as_str(), %address, "joined")
        }
        RoomEvent::Replaced { room, member, address } => {
            tracing::info!(room = room.as_str(), member = member.as_str(), %address, "replaced")
        }
        RoomEvent::Left { room, member, address, code } => {
            let (room, member) = (room.as_str(), member.as_str());
            tracing::info!(room, member, %address, reason = %code.as_str(), "left");
        }
        RoomEvent::Refused { address, code, text } => {
            let detail = (!text.is_empty()).then_some(text.as_str());
            tracing::info!(%address, reason = %code.as_str(), detail, "refused");
        }
    }
}
