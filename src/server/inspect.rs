//! Asking the control thread and the shards what they hold.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::control_thread::ControlMail;
use super::mailbox::Mailbox;
use super::shard_thread::ShardMail;
use crate::drops::Drops;
use crate::relay::ShardStats;
use crate::rendezvous::Rendezvous;

/// A healthy thread answers within milliseconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The server's counters.
#[derive(Serialize)]
pub(super) struct Stats {
    /// Of all threads together.
    drops: BTreeMap<&'static str, u64>,
    shards: Vec<ShardStats>,
}

/// Each method waits for its answer, and gives `None` if a thread has ended or is stuck.
#[derive(Clone)]
pub(super) struct Inspector {
    pub control: Mailbox<ControlMail>,
    pub shards: Vec<Mailbox<ShardMail>>,
}

impl Inspector {
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Rendezvous) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = crossbeam_channel::bounded(1);
        let query = move |rendezvous: &Rendezvous| drop(reply.send(question(rendezvous)));
        self.control.deliver(ControlMail::Query(Box::new(query)));
        answer.recv_timeout(ANSWER_TIMEOUT).ok()
    }

    pub fn stats(&self) -> Option<Stats> {
        let of_shard = |shard: &Mailbox<ShardMail>| {
            let (reply, answer) = crossbeam_channel::bounded(1);
            shard.deliver(ShardMail::Stats(reply));
            answer.recv_timeout(ANSWER_TIMEOUT).ok()
        };
        let shards = self.shards.iter().map(of_shard).collect::<Option<Vec<_>>>()?;
        let all = shards.iter().map(|shard| shard.drops).chain([self.ask(Rendezvous::drops)?]);
        Some(Stats { drops: all.sum::<Drops>().named().collect(), shards })
    }
}
