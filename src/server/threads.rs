//! The ways to the running threads: asking what they hold, and handing them datagrams.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::control_thread::ControlMail;
use super::mailbox::Mailbox;
use super::shard_thread::ShardMail;
use super::websocket::Streams;
use crate::drops::{Dropped, Drops};
use crate::handoff::Endpoint;
use crate::relay::ShardStats;
use crate::rendezvous::{Rendezvous, RoomView};
use crate::wire::shard_of;

/// A healthy thread answers within milliseconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Members have a second to answer an inquiry, in which it is sent five times.
const INQUIRY_ROUND: Duration = Duration::from_millis(50);
const INQUIRY_ROUNDS: u32 = 20;
const ROUNDS_PER_REPEAT: u32 = 4;

/// The server's counters.
#[derive(Serialize)]
pub(super) struct Stats {
    /// Of all threads together.
    drops: BTreeMap<&'static str, u64>,
    shards: Vec<ShardStats>,
}

#[derive(Clone)]
pub(super) struct Threads {
    pub control: Mailbox<ControlMail>,
    pub shards: Arc<[Mailbox<ShardMail>]>,
    pub streams: Streams,
}

impl Threads {
    /// Passes on a datagram from a WebSocket, as the kernel would steer it, and says whether there was
    /// room for it.
    pub fn offer(&self, from: Endpoint, datagram: Vec<u8>) -> bool {
        match shard_of(&datagram, self.shards.len()) {
            Some(shard) => {
                self.shards[shard].offer(ShardMail::Datagram(Box::new((from, datagram))))
            }
            None => self.control.offer(ControlMail::Datagram(Box::new((from, datagram)))),
        }
    }

    /// Waits for the answer, and gives `None` if the thread has ended or is stuck.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Rendezvous) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let query = move |rendezvous: &mut Rendezvous| drop(reply.send(question(rendezvous)));
        self.control.deliver(ControlMail::Query(Box::new(query)));
        answer.recv_timeout(ANSWER_TIMEOUT).ok()
    }

    /// A room with what its members say of their paths, as far as they answer in time.
    pub fn inquire(&self, name: &str) -> Option<Option<RoomView>> {
        let mut room = None;
        for round in 0..INQUIRY_ROUNDS {
            let name = name.to_owned();
            room = self.ask(move |rendezvous| {
                if round % ROUNDS_PER_REPEAT == 0 {
                    rendezvous.inquire(Instant::now(), &name, round == 0);
                }
                rendezvous.room(&name)
            })?;
            if room.iter().flat_map(|room| &room.members).all(|member| member.paths.is_some()) {
                break;
            }
            std::thread::sleep(INQUIRY_ROUND);
        }
        Some(room)
    }

    /// Like [`ask`](Self::ask).
    pub fn stats(&self) -> Option<Stats> {
        let of_shard = |shard: &Mailbox<ShardMail>| {
            let (reply, answer) = crossbeam_channel::bounded(1);
            shard.deliver(ShardMail::Stats(reply));
            answer.recv_timeout(ANSWER_TIMEOUT).ok()
        };
        let shards = self.shards.iter().map(of_shard).collect::<Option<Vec<_>>>()?;
        let all = shards
            .iter()
            .map(|shard| shard.drops)
            .chain([self.ask(|rendezvous| rendezvous.drops())?]);
        let mut drops: Drops = all.sum();
        drops.add(Dropped::StreamBacklog, self.streams.dropped());
        Some(Stats { drops: drops.named().collect(), shards })
    }
}
