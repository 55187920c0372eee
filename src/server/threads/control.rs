//! The control thread: socket 0, and the queues to and from the shards.

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use ipnet::IpNet;

use crate::server::cluster::Requests;
use crate::server::error::Ending;
use crate::server::handoff::{Endpoint, Outgoing, TICK, WebRtcUpdate};
use crate::server::net::Driver;
use crate::server::queues::recent::RecentEvents;
use crate::server::queues::stats::ControlStats;
use crate::server::queues::{ControlMail, Queues, ShardMail};
use crate::server::rendezvous::{Output, Rendezvous, RoomEvent};
use crate::server::store::{Receipt, Store};
use crate::wire::drops::Dropped;

/// Handshake datagrams handled before reports get their turn again: at most a few milliseconds.
const HANDSHAKES_PER_TURN: usize = 16;

/// Handshake datagrams from WebSockets and WebRTC that may wait their turn. More are dropped, and repeated.
const MAX_STREAMED: usize = 2048;

/// Listing the blocks looks at all of them, and saving writes all of them. While there are at most
/// this many, every change is saved at once.
const FEW_BLOCKS: usize = 1000;

/// With more, changes that nobody waits for and that follow another this closely share one listing.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);

pub struct ControlThread {
    rendezvous: Rendezvous,
    mail: Receiver<ControlMail>,
    queues: Queues,
    store: Arc<Store>,
    /// `None` on a lone server.
    directory: Option<Requests>,
    ending: Sender<Ending>,
    /// Datagrams from WebSockets and WebRTC that wait their turn.
    streamed: VecDeque<(Endpoint, Vec<u8>)>,
    stats: ControlStats,
    recent_events: RecentEvents,
    /// The blocks have changed since the store was given them.
    unsaved: bool,
    save_at: Instant,
    receipts: Vec<Receipt>,
    /// As the WebRTC threads have been told them, and when they are compared again.
    bans: Vec<IpNet>,
    share_bans_at: Instant,
}

impl ControlThread {
    pub fn new(
        rendezvous: Rendezvous,
        mail: Receiver<ControlMail>,
        queues: Queues,
        store: Arc<Store>,
        directory: Option<Requests>,
        ending: Sender<Ending>,
    ) -> ControlThread {
        ControlThread {
            rendezvous,
            mail,
            queues,
            store,
            directory,
            ending,
            streamed: VecDeque::new(),
            stats: ControlStats::default(),
            recent_events: RecentEvents::default(),
            unsaved: false,
            save_at: Instant::now(),
            receipts: Vec::new(),
            bans: Vec::new(),
            share_bans_at: Instant::now(),
        }
    }

    pub fn run(mut self, mut driver: impl Driver) -> io::Result<()> {
        loop {
            self.rendezvous.set_clocks((Instant::now(), SystemTime::now()));
            let stopping = self.read_mail().is_break();
            self.receive(&mut driver)?;
            if !stopping {
                self.rendezvous.advance(Instant::now());
            }
            self.send(&mut driver);
            self.share_bans();
            self.save_blocks(stopping);
            if stopping {
                return Ok(());
            }
            let (now, deadline) = (Instant::now(), self.rendezvous.deadline());
            let deadline = if self.unsaved { deadline.min(self.save_at) } else { deadline };
            let deadline = if self.streamed.is_empty() { deadline } else { now };
            driver.wait(Some(deadline.saturating_duration_since(now)))?;
        }
    }

    fn read_mail(&mut self) -> ControlFlow<()> {
        // Mail that arrives meanwhile comes with a wake-up of its own.
        for mail in self.mail.try_iter().take(self.mail.len()) {
            match mail {
                ControlMail::Notice(link, notice) => {
                    self.rendezvous.handle_notice(Instant::now(), link, notice)
                }
                ControlMail::Datagram(mail) if self.streamed.len() < MAX_STREAMED => {
                    self.streamed.push_back(*mail)
                }
                ControlMail::Datagram(_) => self.rendezvous.count_drops(Dropped::StreamBacklog, 1),
                ControlMail::Query(query) => query(&mut self.rendezvous),
                ControlMail::Change(change, receipt) => {
                    change(&mut self.rendezvous);
                    self.receipts.push(receipt);
                }
                ControlMail::Stats(reply) => {
                    _ = reply.send(ControlStats { drops: self.rendezvous.drops(), ..self.stats })
                }
                ControlMail::RecentEvents(reply) => _ = reply.send(self.recent_events.clone()),
                ControlMail::Stop => {
                    self.rendezvous.stop(Instant::now());
                    return ControlFlow::Break(());
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn receive(&mut self, driver: &mut impl Driver) -> io::Result<()> {
        let (now, mut handled) = (Instant::now(), 0);
        let mut handle = |from: &Endpoint, datagram: &[u8]| {
            self.stats.datagrams_in += 1;
            self.stats.bytes_in += datagram.len() as u64;
            self.rendezvous.handle_datagram(now, from, datagram);
        };
        driver.receive(|from, datagram| {
            handle(from, datagram);
            handled += 1;
            match handled == HANDSHAKES_PER_TURN {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        for (from, datagram) in self.streamed.drain(..self.streamed.len().min(HANDSHAKES_PER_TURN))
        {
            handle(&from, &datagram);
        }
        Ok(())
    }

    fn send(&mut self, driver: &mut impl Driver) {
        let answers = self.dispatch();
        self.stats.datagrams_out += answers.len() as u64;
        self.stats.bytes_out += answers.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        let answers = answers.iter().map(|(to, bytes)| Outgoing { to, bytes, is_on_link: false });
        let failures = driver.send(self.queues.streams.divert(answers)).failures;
        self.rendezvous.count_drops(Dropped::SendFailed, failures);
    }

    /// An operator's change goes at once. One by expiry or from another node goes within two ticks.
    fn share_bans(&mut self) {
        if self.receipts.is_empty() && Instant::now() < self.share_bans_at {
            return;
        }
        self.share_bans_at = Instant::now() + TICK;
        let bans = self.rendezvous.banned_networks();
        if bans != self.bans {
            self.queues.tell_webrtc(WebRtcUpdate::Bans(bans.clone()));
            self.bans = bans;
        }
    }

    fn save_blocks(&mut self, stopping: bool) {
        let urgent = stopping || !self.receipts.is_empty();
        let receipts = self.receipts.drain(..);
        if self.unsaved && (urgent || Instant::now() >= self.save_at) {
            let blocks = self.rendezvous.blocks();
            let pause = if blocks.len() <= FEW_BLOCKS { Duration::ZERO } else { SAVE_INTERVAL };
            self.store.save(blocks, receipts);
            (self.unsaved, self.save_at) = (false, Instant::now() + pause);
        }
    }

    /// Passes on commands and events, and gives the datagrams to send.
    fn dispatch(&mut self) -> Vec<(Endpoint, Vec<u8>)> {
        let (mut answers, mut to_wake) = (Vec::new(), Vec::new());
        while let Some(output) = self.rendezvous.poll_output() {
            match output {
                Output::Transmit(to, bytes) => answers.push((to, bytes)),
                Output::Command(shard, command) => {
                    self.queues.shards[shard].send(ShardMail::Command(command));
                    if !to_wake.contains(&shard) {
                        to_wake.push(shard);
                    }
                }
                Output::Event(event) => {
                    log(&event);
                    self.recent_events.record(SystemTime::now(), event);
                }
                Output::Journal(entry) => self.store.append(entry),
                Output::BlocksChanged => self.unsaved = true,
                Output::Exchange(request) => {
                    _ = self.directory.as_ref().map(|it| it.try_send(request))
                }
                Output::Drained { members_left } => {
                    match members_left {
                        0 => tracing::info!("drained"),
                        _ => tracing::warn!(
                            members_left,
                            "the drain ends before all members have moved"
                        ),
                    }
                    let _ = self.ending.try_send(Ok(()));
                }
            }
        }
        to_wake.into_iter().for_each(|shard| self.queues.shards[shard].wake());
        answers
    }
}

/// Names are logged quoted and escaped.
fn log(event: &RoomEvent) {
    match event {
        RoomEvent::Joined { room, member, address } => {
            tracing::info!(room = room.without_game().as_str(), game = room.game(), member = member.as_str(), %address, "joined")
        }
        RoomEvent::Replaced { room, member, address } => {
            tracing::info!(room = room.without_game().as_str(), game = room.game(), member = member.as_str(), %address, "replaced")
        }
        RoomEvent::Left { room, member, address, code } => {
            let (game, room, member) = (room.game(), room.without_game(), member.as_str());
            tracing::info!(room = room.as_str(), game, member, %address, reason = %code.as_str(), "left");
        }
        RoomEvent::Refused { address, code, text, .. } => {
            let detail = (!text.is_empty()).then_some(text.as_str());
            tracing::info!(%address, reason = %code.as_str(), detail, "refused");
        }
        RoomEvent::Moving { room, to, is_lost } => {
            let reason = if *is_lost { "lost_claim" } else { "drain" };
            tracing::info!(room = room.without_game().as_str(), game = room.game(), %to, %reason, "moving");
        }
    }
}
