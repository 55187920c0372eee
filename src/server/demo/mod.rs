//! The browser game that the setting `demo` serves on the TCP port. `main.js` is where its page begins.
//!
//! A connection carries one request. It counts against the limits on WebSockets as one that never gets a link.

mod files;
mod request;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use files::Files;
pub(super) use request::peek_request;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use tungstenite::handshake::server::{Request, write_response};
use tungstenite::http::{Method, Response, StatusCode};

use super::handoff::Origin;
use super::limits::meter::Meter;
use crate::wire::rate::{Rate, RateLimiter};

/// All downloads together get this much, which is a few new visitors a second. So they cannot take the
/// threads or the bandwidth that members need.
const MBIT: u32 = 20;

/// Addresses take turns by this many bytes.
const CHUNK: usize = 8 << 10;

pub(super) struct Demo {
    files: Files,
    meter: Arc<Meter>,
    started: Instant,
    sent: Mutex<RateLimiter>,
    /// Only the download that holds its address's lock waits for `sent`.
    addresses: parking_lot::Mutex<HashMap<Option<Origin>, Weak<Mutex<()>>>>,
}

impl Demo {
    pub fn new(meter: Arc<Meter>) -> Demo {
        let (sent, addresses) = Default::default();
        Demo { files: Files::new(), meter, started: Instant::now(), sent, addresses }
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
        to: Option<Origin>,
        mut socket: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (address, mut head) = (self.lock_of(to), Vec::new());
        write_response(&mut head, &response).expect("the headers are ASCII");
        for chunk in std::iter::once(&head[..]).chain(response.body().chunks(CHUNK)) {
            self.take_turn(&address, chunk.len()).await;
            socket.write_all(chunk).await?;
        }
        socket.shutdown().await
    }

    fn lock_of(&self, origin: Option<Origin>) -> Arc<Mutex<()>> {
        let mut addresses = self.addresses.lock();
        addresses.retain(|_, lock| lock.strong_count() > 0);
        let lock = addresses.get(&origin).and_then(Weak::upgrade).unwrap_or_default();
        addresses.insert(origin, Arc::downgrade(&lock));
        lock
    }

    /// Each lock is a fair queue. Bytes are charged only once they may leave, so a
    /// download that is given up costs the others nothing.
    async fn take_turn(&self, address: &Mutex<()>, bytes: usize) {
        let _address = address.lock().await;
        let (mut sent, rate) = (self.sent.lock().await, Rate::mbit(MBIT));
        let now = self.started.elapsed().as_nanos() as u64;
        let allowed_at = sent.allowed_at(now, rate);
        if allowed_at > now {
            tokio::time::sleep(Duration::from_nanos(allowed_at - now)).await;
        }
        sent.charge(allowed_at, rate.cost(bytes));
        self.meter.add(bytes);
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use futures_util::StreamExt;
    use futures_util::stream::FuturesUnordered;

    use super::*;
    use crate::server::handoff::Endpoint;

    #[tokio::test]
    async fn many_downloads_to_one_address_do_not_hold_up_another() {
        let demo = &Demo::new(Arc::default());
        let downloads = [1; 50].into_iter().chain([2]).map(|host| async move {
            let to = Endpoint::from(SocketAddr::from(([192, 0, 2, host], 1))).origin();
            let response = Response::new(vec![0; 1 << 20].into());
            demo.send(response, to, tokio::io::sink()).await.map(|()| host).unwrap()
        });
        assert_eq!(FuturesUnordered::from_iter(downloads).next().await, Some(2));
    }
}
