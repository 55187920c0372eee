//! The queues from the threads that send to those that own the WebSockets and the WebRTC connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc;

use crate::server::handoff::{Outgoing, StreamId, webrtc_gateway_of};

/// Datagrams on their way to one of those threads: several batches of every shard's.
const OUTBOUND: usize = 16_384;

type Datagram = (StreamId, Vec<u8>);

/// The sending ends.
#[derive(Clone)]
pub struct Streams {
    workers: Arc<[mpsc::Sender<Datagram>]>,
    gateways: Arc<[mpsc::Sender<Datagram>]>,
    dropped: Arc<AtomicU64>,
}

/// One thread's receiving end.
pub struct Outbound(pub mpsc::Receiver<Datagram>);

/// Which of so many threads has this WebSocket.
pub fn worker_of(stream: StreamId, workers: usize) -> usize {
    stream.get() as usize % workers
}

impl Streams {
    /// For so many WebSocket threads and WebRTC threads, whose ends it gives in that order.
    pub fn new(workers: usize, gateways: usize) -> (Streams, Vec<Outbound>, Vec<Outbound>) {
        let queues = |count| -> (Vec<_>, Vec<_>) {
            let channels = (0..count).map(|_| mpsc::channel(OUTBOUND));
            channels.map(|(sender, receiver)| (sender, Outbound(receiver))).unzip()
        };
        let ((workers, to_workers), (gateways, to_gateways)) = (queues(workers), queues(gateways));
        let streams =
            Streams { workers: workers.into(), gateways: gateways.into(), dropped: Arc::default() };
        (streams, to_workers, to_gateways)
    }

    /// Takes those datagrams that are for a WebSocket or for WebRTC, and leaves the rest for the UDP driver.
    pub fn divert<'a>(
        &self,
        datagrams: impl Iterator<Item = Outgoing<'a>>,
    ) -> impl Iterator<Item = Outgoing<'a>> {
        datagrams.filter(|datagram| {
            let Some(stream) = datagram.to.stream else { return true };
            let worker = match webrtc_gateway_of(stream) {
                Some(gateway) => &self.gateways[gateway],
                None => &self.workers[worker_of(stream, self.workers.len())],
            };
            self.count_drops(worker.try_send((stream, datagram.bytes.to_vec())).is_err().into());
            false
        })
    }

    pub fn count_drops(&self, count: usize) {
        // All threads share the counter's cache line.
        if count > 0 {
            self.dropped.fetch_add(count as u64, Ordering::Relaxed);
        }
    }

    /// Datagrams dropped on their way to or from a WebSocket, or to a WebRTC thread.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}
