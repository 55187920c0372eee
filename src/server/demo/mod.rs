//! The browser game that the setting `demo` serves on the TCP port. `main.js` is where its page begins.
//!
//! A connection carries one request. It counts against the limits on WebSockets as one that never gets a link.

mod files;
mod request;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use files::Files;
pub(super) use request::peek_request;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use tungstenite::handshake::server::{Request, write_response};
use tungstenite::http::{Method, Response, StatusCode};

use super::limits::meter::Meter;
use crate::wire::rate::{Rate, RateLimiter};

/// All downloads together get this much, which is a few new visitors a second. So they cannot take the
/// threads or the bandwidth that members need.
const MBIT: u32 = 20;

/// Downloads take turns by this many bytes.
const CHUNK: usize = 8 << 10;

pub(super) struct Demo {
    files: Files,
    meter: Arc<Meter>,
    origin: Instant,
    sent: Mutex<RateLimiter>,
}

impl Demo {
    pub fn new(meter: Arc<Meter>) -> Demo {
        Demo { files: Files::new(), meter, origin: Instant::now(), sent: Mutex::default() }
    }

    pub fn answer(&self, request: &Request) -> Response<Bytes> {
        // What is left of the budget is for the rooms that are playing.
        let mut response = match self.meter.is_nearly_spent() {
            true => files::failure(
                StatusCode::SERVICE_UNAVAILABLE,
                "this month's budget of traffic is used up",
            ),
            false => self.files.answer(request),
        };
        if request.method() == Method::HEAD {
            response.body_mut().clear();
        }
        response
    }

    /// Sends the response, and closes the connection.
    pub async fn send(
        &self,
        response: Response<Bytes>,
        mut socket: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut head = Vec::new();
        write_response(&mut head, &response).expect("the headers are ASCII");
        for chunk in std::iter::once(&head[..]).chain(response.body().chunks(CHUNK)) {
            self.take_turn(chunk.len()).await;
            socket.write_all(chunk).await?;
        }
        socket.shutdown().await
    }

    /// The lock is a fair queue with one timer. Bytes are charged only once they may leave, so a
    /// download that is given up costs the others nothing.
    async fn take_turn(&self, bytes: usize) {
        let (mut sent, rate) = (self.sent.lock().await, Rate::mbit(MBIT));
        let now = self.origin.elapsed().as_nanos() as u64;
        let allowed_at = sent.allowed_at(now, rate);
        if allowed_at > now {
            tokio::time::sleep(Duration::from_nanos(allowed_at - now)).await;
        }
        sent.charge(allowed_at, rate.cost(bytes));
        self.meter.add(bytes);
    }
}
