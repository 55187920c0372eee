//! The side thread's task that carries the control thread's exchanges to Redis and back.

mod directory;
mod url;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
pub(super) use directory::Directory;
use tokio::sync::mpsc;
pub use url::RedisUrl;

use super::ServerError;
use super::control_thread::ControlMail;
use super::seldom::Seldom;
use super::side_thread::Shared;
use crate::rendezvous::Rendezvous;
use crate::rendezvous::cluster::{Failure, Reply, Request};

/// A process that had this node's address and has crashed loses its lease well within this.
const PREDECESSOR_GONE: Duration = Duration::from_secs(4);

/// Within this, every other node has had a heartbeat, and so knows of a new one.
const INTRODUCTION: Duration = Duration::from_millis(600);

/// A node starts after this long even if the directory has not settled.
const LONGEST_START: Duration = Duration::from_secs(15);

pub(super) type Requests = mpsc::Sender<Box<Request>>;

pub(super) struct Courier {
    url: RedisUrl,
    requests: mpsc::Receiver<Box<Request>>,
    /// Is told once whether the node has been let in, when rooms can be opened.
    enrolment: Option<Sender<Result<(), ServerError>>>,
    started: Instant,
    /// When the directory first answered.
    listed: Option<Instant>,
    complaints: Seldom,
    /// The log's last word is that the directory is down.
    has_complained: bool,
}

impl Courier {
    pub fn new(url: RedisUrl, enrolment: Sender<Result<(), ServerError>>) -> (Courier, Requests) {
        // One exchange is under way at a time, and only the farewell does not wait for it.
        let (sender, requests) = mpsc::channel(2);
        let (enrolment, started) = (Some(enrolment), Instant::now());
        (
            Courier {
                url,
                requests,
                enrolment,
                started,
                listed: None,
                complaints: Seldom::default(),
                has_complained: false,
            },
            sender,
        )
    }

    /// Returns once the control thread has ended, and its last request has been carried.
    pub async fn run(mut self, shared: Arc<Shared>) {
        let mut directory = Directory::new(&self.url);
        while let Some(request) = self.requests.recv().await {
            let outcome = directory.exchange(&request).await;
            let verdict = self.enrolment.is_some().then(|| self.verdict(&outcome)).flatten();
            if shared.is_ready.load(Relaxed) {
                self.log(&outcome);
            }
            let conclude = |node: &mut Rendezvous| node.conclude_exchange(Instant::now(), outcome);
            shared.threads.control.deliver_async(ControlMail::Query(Box::new(conclude))).await;
            if let Some(verdict) = verdict {
                shared.is_ready.store(verdict.is_ok(), Relaxed);
                self.enrolment.take().map(|enrolment| enrolment.send(verdict));
            }
        }
    }

    /// Whether the node may start, once that can be told.
    fn verdict(&mut self, outcome: &Result<Reply, Failure>) -> Option<Result<(), ServerError>> {
        let waited = self.started.elapsed();
        self.listed = self.listed.or(outcome.is_ok().then(Instant::now));
        match outcome {
            Ok(reply) if (reply.settling || reply.more_blocks) && waited < LONGEST_START => None,
            Ok(_) => (self.listed?.elapsed() >= INTRODUCTION).then_some(Ok(())),
            Err(Failure::Address(_)) if waited < PREDECESSOR_GONE => None,
            Err(failure) => {
                Some(Err(ServerError::Directory(self.url.to_string(), failure.to_string())))
            }
        }
    }

    fn log(&mut self, outcome: &Result<Reply, Failure>) {
        let redis = &self.url;
        match outcome {
            Err(error) if self.complaints.is_due() => {
                self.has_complained = true;
                tracing::warn!(%redis, "the directory is down, so only rooms that are here can be joined: {error}")
            }
            Ok(_) if std::mem::take(&mut self.has_complained) => {
                tracing::info!(%redis, "the directory is back")
            }
            _ => {}
        }
    }
}
