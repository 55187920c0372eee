//! What the acceptor and its connections share.

use std::sync::Arc;

use parking_lot::Mutex;

use super::limiter::ConnectionLimiter;
use crate::server::demo::Demo;
use crate::server::queues::Queues;
use crate::server::status::Status;
use crate::server::tls::TlsAcceptor;

pub(in crate::server) struct WebSocketState {
    pub queues: Queues,
    pub status: Arc<Status>,
    /// The metrics read it too.
    pub limiter: Arc<Mutex<ConnectionLimiter>>,
    pub tls: TlsAcceptor,
    pub demo: Option<Demo>,
}
