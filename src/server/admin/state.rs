//! What the routes work with.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use axum::http::StatusCode;
use parking_lot::Mutex;

use super::failure::{Failure, answered};
use crate::server::config::ReloadHandler;
use crate::server::listeners::Listeners;
use crate::server::net::xdp::CardStatus;
use crate::server::queues::Queues;
use crate::server::rendezvous::Rendezvous;
use crate::server::status::Status;
use crate::server::store::Store;
use crate::server::websocket::ConnectionLimiter;

pub(in crate::server) struct AdminState {
    pub queues: Queues,
    pub status: Arc<Status>,
    pub listeners: Arc<Listeners>,
    pub cards: Vec<CardStatus>,
    pub store: Arc<Store>,
    pub websockets: Arc<Mutex<ConnectionLimiter>>,
    pub on_reload: Option<Arc<tokio::sync::Mutex<ReloadHandler>>>,
    pub started: Instant,
}

impl AdminState {
    /// The names of the state files that lack changes which cannot be written.
    pub(super) fn failing_writes(&self) -> Vec<&'static str> {
        let files = self.store.write_statuses().into_iter();
        files.filter(|file| file.error.is_some()).map(|file| file.name).collect()
    }
}

/// The other end of a connection.
pub(super) struct Caller {
    pub address: SocketAddr,
    /// Its request has passed the guard, and is for a route that is not public.
    pub trusted: AtomicBool,
}

/// Makes a change, and stores it. A change logs itself, since the caller may not wait for it.
pub(super) async fn change<T: Send + 'static>(
    state: &AdminState,
    change: impl FnOnce(&mut Rendezvous) -> Option<T> + Send + 'static,
) -> Result<Option<T>, Failure> {
    answered(state.queues.change(change).await)?.map_err(|cause| {
        let error = format!(
            "done, but a restart would undo it, since it cannot be stored: {cause}; mend that, \
             and the server stores it by itself"
        );
        Failure(StatusCode::INTERNAL_SERVER_ERROR, error)
    })
}
