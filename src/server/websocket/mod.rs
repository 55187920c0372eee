//! Members who cannot use UDP: the same datagrams, as binary messages on a WebSocket.
//!
//! All connections live on the async side thread. Shards and the control thread meet it only in
//! bounded queues that never make them wait.

mod connection;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use connection::{Backlog, Connection};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::threads::Threads;
use crate::handoff::{Endpoint, Outgoing, StreamId};

/// Connections open at once. More are closed as they come.
const MAX_CONNECTIONS: usize = 20_000;

/// Datagrams on their way to the side thread: several batches of every shard's.
const OUTBOUND: usize = 16_384;

/// Out of descriptors, accepting fails at once and again; this keeps it from spinning.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The way to the WebSockets, for the threads that send.
#[derive(Clone)]
pub(super) struct Streams {
    outbound: mpsc::Sender<(StreamId, Vec<u8>)>,
    dropped: Arc<AtomicU64>,
}

pub(super) struct Outbound(mpsc::Receiver<(StreamId, Vec<u8>)>);

impl Streams {
    pub fn new() -> (Streams, Outbound) {
        let (outbound, receiver) = mpsc::channel(OUTBOUND);
        (Streams { outbound, dropped: Arc::default() }, Outbound(receiver))
    }

    /// Takes those datagrams that are for a WebSocket, and leaves the rest for the UDP driver.
    pub fn divert<'a>(
        &self,
        datagrams: impl Iterator<Item = Outgoing<'a>>,
    ) -> impl Iterator<Item = Outgoing<'a>> {
        datagrams.filter(|datagram| {
            let Some(stream) = datagram.to.stream else { return true };
            if self.outbound.try_send((stream, datagram.bytes.to_vec())).is_err() {
                self.count_drops(1);
            }
            false
        })
    }

    fn count_drops(&self, count: usize) {
        self.dropped.fetch_add(count as u64, Ordering::Relaxed);
    }

    /// Datagrams dropped on their way to or from a WebSocket.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}

/// Accepts connections and hands each its datagrams. It ends only by a connection's panic.
pub(super) async fn serve(
    listeners: Vec<TcpListener>,
    Outbound(mut outbound): Outbound,
    threads: Threads,
) {
    let (accepted, mut arrivals) = mpsc::channel(1);
    for listener in listeners {
        let accepted = accepted.clone();
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok(arrival) => _ = accepted.send(arrival).await,
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        });
    }

    let (mut backlogs, mut tasks) = (HashMap::<StreamId, Arc<Backlog>>::new(), JoinSet::new());
    let mut ids = (1..=u32::MAX).filter_map(NonZeroU32::new).cycle();
    loop {
        tokio::select! {
            Some((stream, datagram)) = outbound.recv() => {
                let dropped = backlogs.get(&stream).map_or(1, |backlog| backlog.push(Instant::now(), datagram));
                threads.streams.count_drops(dropped);
            }
            Some((socket, remote)) = arrivals.recv() => {
                let free = ids.find(|id| !backlogs.contains_key(id));
                if let Some(id) = free.filter(|_| backlogs.len() < MAX_CONNECTIONS) {
                    let from = Endpoint { stream: Some(id), ..crate::wire::canonical(remote).into() };
                    let backlog = backlogs.entry(id).or_default().clone();
                    let connection = Connection { from, backlog, threads: threads.clone() };
                    tasks.spawn(async move {
                        connection.run(socket).await;
                        id
                    });
                }
            }
            Some(ended) = tasks.join_next() => {
                backlogs.remove(&ended.expect("a connection does not panic"));
            }
        }
    }
}
