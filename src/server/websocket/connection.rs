//! One WebSocket, and the datagrams that wait for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;
use tungstenite::Message;

use crate::handoff::{Endpoint, MEMBER_TIMEOUT};
use crate::server::threads::Threads;
use crate::stream;

/// A connection must have become a WebSocket by then.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Datagrams read in a row before other connections get their turn.
const PER_TURN: usize = 32;

#[derive(Default)]
pub(super) struct Backlog {
    waiting: Mutex<VecDeque<(Instant, Vec<u8>)>>,
    arrived: Notify,
}

impl Backlog {
    /// Gives how many old datagrams have made way.
    pub fn push(&self, now: Instant, datagram: Vec<u8>) -> usize {
        let mut waiting = self.waiting.lock();
        waiting.push_back((now, datagram));
        self.arrived.notify_one();
        stream::shed(&mut waiting, now, stream::MAX_WAIT)
    }

    /// The next datagram that is still fresh, and how many were not.
    fn pop(&self) -> (Option<Vec<u8>>, usize) {
        let mut waiting = self.waiting.lock();
        let stale = stream::shed(&mut waiting, Instant::now(), stream::MAX_WAIT);
        (waiting.pop_front().map(|(_, datagram)| datagram), stale)
    }
}

pub(super) struct Connection {
    pub from: Endpoint,
    pub backlog: Arc<Backlog>,
    pub threads: Threads,
}

impl Connection {
    /// Returns when the connection has failed, closed or fallen silent. The link outlives it.
    pub async fn run(self, socket: TcpStream) {
        if stream::tune(&socket).is_err() {
            return;
        }
        let greeting = tokio_tungstenite::accept_async_with_config(socket, Some(stream::config()));
        let Ok(Ok(websocket)) = timeout(GREETING_TIMEOUT, greeting).await else { return };
        let (sink, source) = websocket.split();
        tokio::select! {
            () = self.read(source) => {}
            _ = self.write(sink) => {}
        }
    }

    async fn read(&self, mut source: impl Stream<Item = tungstenite::Result<Message>> + Unpin) {
        loop {
            for _ in 0..PER_TURN {
                match timeout(MEMBER_TIMEOUT, source.next()).await {
                    Ok(Some(Ok(Message::Binary(datagram)))) => {
                        let taken = self.threads.offer(self.from, datagram.to_vec());
                        self.threads.streams.count_drops((!taken).into());
                    }
                    Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => {}
                    _ => return,
                }
            }
            tokio::task::yield_now().await;
        }
    }

    /// While this waits for a stalled reader, the backlog drops its oldest, and nobody else waits.
    async fn write<S: Sink<Message> + Unpin>(&self, mut sink: S) -> Result<(), S::Error> {
        loop {
            let (next, stale) = self.backlog.pop();
            self.threads.streams.count_drops(stale);
            match next {
                Some(datagram) => sink.feed(Message::binary(datagram)).await?,
                None => {
                    sink.flush().await?;
                    self.backlog.arrived.notified().await;
                }
            }
        }
    }
}
