//! One WebSocket, and the datagrams that wait for it.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{timeout, timeout_at};
use tungstenite::Message;
use tungstenite::handshake::server::{ErrorResponse, Request};
use tungstenite::http::{Response, header};
use tungstenite::protocol::CloseFrame;
use tungstenite::protocol::frame::coding::CloseCode;

use super::limiter::Refusal;
use super::state::WebSocketState;
use crate::client::os::websocket as stream;
use crate::server::config::address::forwarded;
use crate::server::demo::peek_request;
use crate::server::handoff::{Endpoint, StreamId};
use crate::server::tls::starts_tls;
use crate::wire::{LinkId, Timeout};

/// A connection must have become a WebSocket by then, which includes any TLS handshake.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Datagrams read in a row before other connections get their turn.
const PER_TURN: usize = 32;

/// A TCP connection, with or without TLS.
trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

#[derive(Default)]
pub(super) struct Backlog {
    waiting: Mutex<VecDeque<(Instant, Vec<u8>)>>,
    arrived: Notify,
    ended: AtomicBool,
}

impl Backlog {
    /// Gives how many old datagrams have made way.
    pub fn push(&self, now: Instant, datagram: Vec<u8>) -> usize {
        let mut waiting = self.waiting.lock();
        waiting.push_back((now, datagram));
        self.arrived.notify_one();
        stream::shed(&mut waiting, now, stream::MAX_WAIT)
    }

    /// No more will come, so the connection closes when these have left.
    pub fn end(&self) {
        self.ended.store(true, Relaxed);
        self.arrived.notify_one();
    }

    /// The next datagram that is still fresh, and how many were not.
    fn pop(&self) -> (Option<Vec<u8>>, usize) {
        let mut waiting = self.waiting.lock();
        let stale = stream::shed(&mut waiting, Instant::now(), stream::MAX_WAIT);
        (waiting.pop_front().map(|(_, datagram)| datagram), stale)
    }
}

pub(super) struct Connection {
    pub id: StreamId,
    pub from: Endpoint,
    pub backlog: Arc<Backlog>,
    pub state: Arc<WebSocketState>,
}

impl Connection {
    /// Returns when the connection has failed, closed or fallen silent. The link outlives it.
    pub async fn run(mut self, socket: TcpStream) {
        if stream::tune(&socket).is_err() {
            return;
        }
        let (mut arrived_at, mut wants_webrtc) = (socket.local_addr().ok(), false);
        let deadline = tokio::time::Instant::now() + GREETING_TIMEOUT;
        let Ok(Some(socket)) = timeout_at(deadline, self.accept_tls(socket)).await else { return };
        let Some(socket) = self.serve_demo(socket, deadline).await else { return };
        #[allow(clippy::result_large_err, reason = "the library chooses the type")]
        let check = |request: &Request, welcome| {
            wants_webrtc = asks_for_webrtc(request);
            // Where a proxy reaches the server is nobody else's business. The page needs only the port.
            if let Some(address) = arrived_at.as_mut().filter(|_| is_forwarded(request)) {
                address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            }
            self.identify(request).map(|()| welcome).map_err(refusal_response)
        };
        let greeting =
            tokio_tungstenite::accept_hdr_async_with_config(socket, check, Some(stream::config()));
        let Ok(Ok(websocket)) = timeout_at(deadline, greeting).await else { return };
        let (mut sink, source) = websocket.split();
        if let Some(webrtc) = self.state.status.webrtc.as_ref().filter(|_| wants_webrtc)
            && sink.feed(Message::text(webrtc.or(arrived_at).join(" "))).await.is_err()
        {
            return;
        }
        tokio::select! {
            () = self.read(source) => {}
            _ = self.write(sink) => {}
        }
    }

    /// Leaves a connection as it is unless its client begins with TLS.
    async fn accept_tls(&self, socket: TcpStream) -> Option<Box<dyn ByteStream>> {
        Some(match starts_tls(&socket).await {
            true => Box::new(self.state.tls.accept(socket).await?),
            false => Box::new(socket),
        })
    }

    /// Gives the connection back, with nothing taken from it, unless it has asked for a file of the demo.
    async fn serve_demo(
        &mut self,
        socket: Box<dyn ByteStream>,
        deadline: tokio::time::Instant,
    ) -> Option<Box<dyn ByteStream>> {
        let state = self.state.clone();
        let Some(demo) = &state.demo else { return Some(socket) };
        let (request, socket) = timeout_at(deadline, peek_request(socket)).await.ok()?.ok()?;
        let Some(request) = request else { return Some(Box::new(socket)) };
        let response = match self.identify(&request) {
            Ok(()) => demo.answer(&request),
            Err(refusal) => refusal_response(refusal).map(|text| text.unwrap_or_default().into()),
        };
        // The acceptor ends a download that stalls, as it does any connection without a link.
        let _ = demo.send(response, self.from.origin(), socket).await;
        None
    }

    /// Behind a trusted proxy, the forwarded address takes the place of the proxy's from here on.
    fn identify(&mut self, request: &Request) -> Result<(), Refusal> {
        let (config, remote) = (self.state.status.config.lock(), &mut self.from.remote);
        remote.set_ip(forwarded(remote.ip(), request.headers(), &config.trusted_proxies));
        self.state.limiter.lock().greeted(self.id, self.from.origin(), &config.limits)
    }

    async fn read(&self, mut source: impl Stream<Item = tungstenite::Result<Message>> + Unpin) {
        let mut link = None;
        loop {
            for _ in 0..PER_TURN {
                match timeout(Timeout::DEFAULT.get(), source.next()).await {
                    Ok(Some(Ok(Message::Binary(datagram)))) => {
                        link = LinkId::named_by(&datagram).or(link);
                        let taken = self.state.queues.offer(self.from, datagram.to_vec());
                        self.state.queues.streams.count_drops((!taken).into());
                    }
                    Ok(Some(Ok(Message::Ping(_) | Message::Pong(_)))) => {}
                    // Firefox may close a page's WebSocket before the page can say that it is closing.
                    Ok(Some(Ok(Message::Close(Some(CloseFrame {
                        code: CloseCode::Away,
                        ..
                    }))))) => {
                        return link
                            .into_iter()
                            .for_each(|link| self.state.queues.going_away(link, self.id));
                    }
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
            self.state.queues.streams.count_drops(stale);
            match next {
                Some(datagram) => sink.feed(Message::binary(datagram)).await?,
                None if self.backlog.ended.load(Relaxed) => {
                    sink.close().await?;
                    // Reading goes on until the member closes too: a reset could overtake the data.
                    return std::future::pending().await;
                }
                None => {
                    sink.flush().await?;
                    self.backlog.arrived.notified().await;
                }
            }
        }
    }
}

fn is_forwarded(request: &Request) -> bool {
    ["x-forwarded-for", "forwarded"].into_iter().any(|name| request.headers().contains_key(name))
}

fn asks_for_webrtc(request: &Request) -> bool {
    let query = request.uri().query().unwrap_or_default();
    url::form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "webrtc")
}

pub(super) fn refusal_response(refusal: Refusal) -> ErrorResponse {
    let body = format!("{}\n", refusal.text());
    let response = Response::builder()
        .status(refusal.status())
        .header(header::CONNECTION, "close")
        .header(header::CONTENT_TYPE, "text/plain")
        .header(header::CONTENT_LENGTH, body.len());
    response.body(Some(body)).expect("the headers are well formed")
}
