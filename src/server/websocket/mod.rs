//! Members who cannot use UDP: the same datagrams, as binary messages on a WebSocket.
//!
//! The side thread accepts them, and each then lives on one of the worker threads. Shards and the control
//! thread meet those only in bounded queues that never make them wait.

mod acceptor;
mod connection;
mod limiter;
mod state;
mod worker;

pub(super) use acceptor::serve;
pub(super) use limiter::ConnectionLimiter;
pub(super) use state::WebSocketState;
pub(super) use worker::{Assignment, WebSocketWorker};
