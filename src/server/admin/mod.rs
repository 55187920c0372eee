//! The admin routes, served over HTTP by the async side thread. This file bounds their connections.

mod bans;
mod cluster;
mod dashboard;
mod events;
mod exposition;
mod failure;
mod guard;
mod guesses;
mod metrics;
mod overview;
mod query;
mod reload;
mod room;
mod room_list;
mod routes;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
pub(super) use state::AdminState;
use state::Caller;
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};

use super::accept::{Arrivals, unless_panicked};

/// One more closes the oldest, and first of all one that has made no acceptable request.
const MAX_CONNECTIONS: usize = 64;

/// The request line and headers must have come by then, and be no longer than this.
const HEAD_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HEAD: usize = 16 << 10;

/// A connection carries one request, and is closed after this long even if its answer is unread.
const LIFETIME: Duration = Duration::from_secs(30);

/// Never returns.
pub(super) async fn serve(mut arrivals: Arrivals, state: Arc<AdminState>) {
    let (routes, mut tasks) = (routes::all(state), JoinSet::new());
    let mut open = VecDeque::<(Arc<Caller>, AbortHandle)>::new();
    loop {
        tokio::select! {
            Some((socket, address)) = arrivals.recv() => {
                open.retain(|(_, task)| !task.is_finished());
                if open.len() == MAX_CONNECTIONS {
                    let stranger = open.iter().position(|(caller, _)| !caller.trusted.load(Relaxed));
                    open.remove(stranger.unwrap_or(0)).inspect(|(_, task)| task.abort());
                }
                let caller = Arc::new(Caller { address, trusted: false.into() });
                let routes = routes.clone().layer(Extension(caller.clone()));
                open.push_back((caller, tasks.spawn(serve_connection(socket, routes))));
            }
            Some(ended) = tasks.join_next() => unless_panicked(ended).unwrap_or(()),
            else => std::future::pending().await,
        }
    }
}

async fn serve_connection(socket: TcpStream, routes: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes));
    let _ = tokio::time::timeout(LIFETIME, connection).await;
}
