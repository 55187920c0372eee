//! The task that lets connections in and gives each to a worker, or refuses them.

use std::collections::{HashSet, VecDeque};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use super::connection::refusal_response;
use super::limiter::Refusal;
use super::state::WebSocketState;
use super::worker::Assignment;
use crate::server::accept::{Arrivals, unless_panicked};
use crate::server::config::address::is_among;
use crate::server::handoff::{Endpoint, StreamId, webrtc_gateway_of};
use crate::server::log_limiter::LogLimiter;
use crate::server::queues::{ShardMail, worker_of};
use crate::server::tls::starts_tls;
use crate::server::unlinked::SWEEP;

/// Descriptors that WebSockets leave to the state files, the admin routes and refusals, so that
/// an operator can still ban whoever has taken the rest.
const SPARE_DESCRIPTORS: usize = 32;

/// Closing with a request unread resets the connection, which can destroy the answer. So this many
/// refused connections stay open for this long, unless their clients close them.
const MAX_LINGERING: usize = 16;
const LINGER: Duration = Duration::from_secs(1);

struct Acceptor {
    state: Arc<WebSocketState>,
    workers: Vec<mpsc::UnboundedSender<Assignment>>,
    /// Those that answer refused connections.
    tasks: JoinSet<()>,
    lingering: VecDeque<AbortHandle>,
    last_id: StreamId,
    /// Those that the process had open at the start, and the spare ones.
    other_descriptors: usize,
    complaints: LogLimiter,
}

/// Returns after `stop`, and so stops the workers.
pub(in crate::server) async fn serve(
    mut arrivals: Arrivals,
    workers: Vec<mpsc::UnboundedSender<Assignment>>,
    state: Arc<WebSocketState>,
    mut stop: oneshot::Receiver<()>,
) {
    let open = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let mut sweep = pin!(next_sweep(state.clone()));
    let mut acceptor = Acceptor {
        state,
        workers,
        tasks: JoinSet::new(),
        lingering: VecDeque::new(),
        last_id: StreamId::MAX,
        other_descriptors: open + SPARE_DESCRIPTORS,
        complaints: LogLimiter::default(),
    };
    loop {
        tokio::select! {
            Some((socket, peer)) = arrivals.recv() => acceptor.admit(socket, peer),
            Some(ended) = acceptor.tasks.join_next() => unless_panicked(ended).unwrap_or(()),
            linked = &mut sweep => {
                let expired = linked.map(|linked| acceptor.state.limiter.lock().sweep(&linked));
                expired.into_iter().flatten().for_each(|id| acceptor.close(id));
                sweep.set(next_sweep(acceptor.state.clone()));
            }
            _ = &mut stop => break,
        }
    }
}

/// Waits until a sweep is due, and gives the connections that have a link. `None` if there is no
/// connection to ask about, or if a shard has ended.
async fn next_sweep(state: Arc<WebSocketState>) -> Option<HashSet<StreamId>> {
    tokio::time::sleep(SWEEP).await;
    if state.limiter.lock().connections() == 0 {
        return None;
    }
    let mut linked = HashSet::new();
    for shard in state.queues.shards.iter() {
        let (reply, answer) = oneshot::channel();
        shard.deliver_async(ShardMail::Streams(reply)).await;
        linked.extend(answer.await.ok()?);
    }
    Some(linked)
}

impl Acceptor {
    fn admit(&mut self, socket: TcpStream, peer: SocketAddr) {
        let id = self.unused_id();
        let from = Endpoint { stream: Some(id), ..peer.into() };
        let descriptors = rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX) as usize;
        let capacity = descriptors.saturating_sub(self.other_descriptors);
        let entered = {
            let config = self.state.status.config.lock();
            let origin = from.origin().filter(|_| !is_among(&config.trusted_proxies, peer.ip()));
            self.state.limiter.lock().enter(id, origin, &config.limits, capacity)
        };
        match entered {
            Ok(displaced) => displaced.into_iter().for_each(|id| self.close(id)),
            Err(refusal) => return self.refuse(socket, peer, refusal),
        }
        match socket.into_std() {
            Ok(socket) => self.assign(id, Assignment::Open(id, from, socket)),
            Err(_) => self.close(id),
        }
    }

    fn unused_id(&mut self) -> StreamId {
        loop {
            let next = self.last_id.checked_add(1).filter(|&id| webrtc_gateway_of(id).is_none());
            self.last_id = next.unwrap_or(StreamId::MIN);
            if !self.state.limiter.lock().has(self.last_id) {
                return self.last_id;
            }
        }
    }

    fn close(&mut self, id: StreamId) {
        self.state.limiter.lock().leave(id);
        self.assign(id, Assignment::Close(id));
    }

    /// A worker that has ended has told the server to stop.
    fn assign(&self, id: StreamId, assignment: Assignment) {
        let _ = self.workers[worker_of(id, self.workers.len())].send(assignment);
    }

    /// Answers without waiting for the request, which may never come. A client that begins with TLS
    /// gets no answer, since that would take the very handshake that the limits are there to bound.
    fn refuse(&mut self, mut socket: TcpStream, address: SocketAddr, refusal: Refusal) {
        if self.complaints.is_due() {
            tracing::warn!(%address, limit = %refusal.as_str(), "WebSockets are being refused");
        }
        self.lingering.retain(|task| !task.is_finished());
        if self.lingering.len() == MAX_LINGERING {
            self.lingering.pop_front().inspect(|task| task.abort());
        }
        let (response, mut head) = (refusal_response(refusal), Vec::new());
        tungstenite::handshake::server::write_response(&mut head, &response)
            .expect("the headers are ASCII");
        let answer = [head, response.into_body().unwrap_or_default().into_bytes()].concat();
        let takes_tls = self.state.status.certificate.get().is_some();
        let linger = async move {
            if takes_tls && starts_tls(&socket).await {
                return Ok(0);
            }
            socket.write_all(&answer).await?;
            socket.shutdown().await?;
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
        };
        self.lingering.push_back(self.tasks.spawn(async {
            let _ = timeout(LINGER, linger).await;
        }));
    }
}
