//! The queues into the running threads: asking what they hold, and handing them datagrams.

mod mail;
mod mailbox;
pub mod recent;
pub mod stats;
mod streams;
mod webrtc;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mail::Query;
pub use mail::{ControlMail, ShardMail};
pub use mailbox::Mailbox;
use recent::RecentEvents;
use stats::{ControlStats, ShardLoad};
pub use streams::{Outbound, Streams, worker_of};
use tokio::sync::oneshot;
pub use webrtc::WebRtcHandle;

use super::handoff::{Endpoint, StreamId, WebRtcUpdate};
use super::rendezvous::{Census, Rendezvous, RoomView};
use crate::wire::{LinkId, shard_of};

/// A healthy thread answers within milliseconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// A busy disk can take seconds to sync.
const STORE_TIMEOUT: Duration = Duration::from_secs(15);

/// Members have a second to answer an inquiry, in which it is sent five times.
const INQUIRY_ROUND: Duration = Duration::from_millis(50);
const INQUIRY_ROUNDS: u32 = 20;
const ROUNDS_PER_REPEAT: u32 = 4;

/// Every question gives `None` if the thread has ended or is stuck.
#[derive(Clone)]
pub(super) struct Queues {
    pub control: Mailbox<ControlMail>,
    pub shards: Arc<[Mailbox<ShardMail>]>,
    pub streams: Streams,
    /// Empty if WebRTC is off.
    pub webrtc: Arc<[Arc<WebRtcHandle>]>,
    pub webrtc_updates: crossbeam_channel::Sender<WebRtcUpdate>,
}

impl Queues {
    /// Passes on a datagram from a WebSocket, as the kernel would steer it, and says whether there was
    /// room for it.
    pub fn offer(&self, from: Endpoint, datagram: Vec<u8>) -> bool {
        self.offer_all([(from, datagram)]) == 0
    }

    /// Likewise for a batch, which wakes each thread once. Gives for how many there was no room.
    pub fn offer_all(&self, datagrams: impl IntoIterator<Item = (Endpoint, Vec<u8>)>) -> usize {
        let (mut shards, mut control, mut refused) = (Vec::new(), false, 0);
        for mail in datagrams.into_iter().map(Box::new) {
            let is_taken = match shard_of(&mail.1, self.shards.len()) {
                Some(shard) => {
                    if !shards.contains(&shard) {
                        shards.push(shard);
                    }
                    self.shards[shard].offer(ShardMail::Datagram(mail))
                }
                None => {
                    control = true;
                    self.control.offer(ControlMail::Datagram(mail))
                }
            };
            refused += usize::from(!is_taken);
        }
        shards.into_iter().for_each(|shard| self.shards[shard].wake());
        if control {
            self.control.wake();
        }
        refused
    }

    /// It never waits. If WebRTC is off, the queue has no receiver and keeps nothing.
    pub fn tell_webrtc(&self, update: WebRtcUpdate) {
        let _ = self.webrtc_updates.send(update);
    }

    /// If there is no room for this, the member times out as usual.
    pub fn going_away(&self, link: LinkId, stream: StreamId) {
        if let Some(shard) = self.shards.get(link.shard()) {
            shard.offer(ShardMail::GoingAway(link, stream));
            shard.wake();
        }
    }

    /// For callers outside the side thread.
    pub fn ask_blocking<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Rendezvous) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let query = move |rendezvous: &mut Rendezvous| drop(reply.send(question(rendezvous)));
        self.control.deliver(ControlMail::Query(Box::new(query)));
        answer.recv_timeout(ANSWER_TIMEOUT).ok()
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Rendezvous) -> T + Send + 'static,
    ) -> Option<T> {
        request(&self.control, |reply| ControlMail::Query(query(question, reply))).await
    }

    /// Goes through all rooms, one slice in each turn of the control thread, so that joins and reports
    /// wait for no more than a slice. `step` takes where its slice begins, and gives where the next does.
    pub async fn scan<T: Send + 'static>(
        &self,
        mut gathered: T,
        step: fn(&Rendezvous, usize, &mut T) -> Option<usize>,
    ) -> Option<T> {
        let mut next = Some(0);
        while let Some(from) = next {
            (next, gathered) =
                self.ask(move |it| (step(it, from, &mut gathered), gathered)).await?;
        }
        Some(gathered)
    }

    pub async fn census(&self) -> Option<Census> {
        self.scan(self.ask(|it| it.counters()).await?, Rendezvous::count_rooms).await
    }

    pub async fn recent_events(&self) -> Option<RecentEvents> {
        request(&self.control, ControlMail::RecentEvents).await
    }

    /// Makes a change, which gives `None` if there was nothing to do, and waits until the blocks
    /// that result are on disk or cannot be put there.
    pub async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Rendezvous) -> Option<T> + Send + 'static,
    ) -> Option<Result<Option<T>, String>> {
        let (receipt, stored) = oneshot::channel();
        let mail = |reply| ControlMail::Change(query(change, reply), receipt);
        let Some(done) = request(&self.control, mail).await? else { return Some(Ok(None)) };
        Some(match tokio::time::timeout(STORE_TIMEOUT, stored).await {
            Ok(stored) => stored.ok()?.map(|()| Some(done)),
            Err(_) => Err("the disk does not answer".into()),
        })
    }

    /// A room with what its members say of their paths, as far as they answer in time.
    pub async fn inquire(&self, name: &str) -> Option<Option<RoomView>> {
        let mut room = None;
        for round in 0..INQUIRY_ROUNDS {
            let name = name.to_owned();
            let question = move |rendezvous: &mut Rendezvous| {
                if round % ROUNDS_PER_REPEAT == 0 {
                    rendezvous.inquire(Instant::now(), &name, round == 0);
                }
                rendezvous.room(&name)
            };
            room = self.ask(question).await?;
            if room.iter().flat_map(|room| &room.members).all(|member| member.paths.is_some()) {
                break;
            }
            tokio::time::sleep(INQUIRY_ROUND).await;
        }
        Some(room)
    }

    pub async fn counters(&self) -> Option<(ControlStats, Vec<ShardLoad>)> {
        let shards = join_all(self.shards.iter().map(|shard| request(shard, ShardMail::Stats)));
        let (control, shards) = tokio::join!(request(&self.control, ControlMail::Stats), shards);
        control.zip(shards.into_iter().collect())
    }
}

fn query<T: Send + 'static>(
    question: impl FnOnce(&mut Rendezvous) -> T + Send + 'static,
    reply: oneshot::Sender<T>,
) -> Query {
    Box::new(move |rendezvous| drop(reply.send(question(rendezvous))))
}

async fn request<Mail, T>(
    mailbox: &Mailbox<Mail>,
    mail: impl FnOnce(oneshot::Sender<T>) -> Mail,
) -> Option<T> {
    let (reply, answer) = oneshot::channel();
    let exchange = async {
        mailbox.deliver_async(mail(reply)).await;
        answer.await.ok()
    };
    tokio::time::timeout(ANSWER_TIMEOUT, exchange).await.ok()?
}
