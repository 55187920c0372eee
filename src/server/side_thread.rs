//! The async side thread: the admin routes and the WebSockets, neither of them on the UDP path.

use std::io;
use std::net::TcpListener;

use tokio::sync::oneshot;

use super::admin;
use super::threads::Threads;
use super::websocket::{self, Outbound};

/// Admin requests that may wait for the other threads at once; more queue behind them.
const MAX_WAITING: usize = 2;

pub(super) struct SideThread {
    pub admin: Option<TcpListener>,
    pub websockets: Vec<TcpListener>,
    pub outbound: Outbound,
    pub threads: Threads,
}

impl SideThread {
    /// Serves until `stop` fires or is dropped.
    pub fn run(self, stop: oneshot::Receiver<()>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(MAX_WAITING)
            .enable_all()
            .build()?;
        runtime.block_on(async {
            if let Some(listener) = self.admin {
                tokio::spawn(axum::serve(adopt(listener)?, admin::routes(self.threads.clone())).into_future());
            }
            let listeners = self.websockets.into_iter().map(adopt).collect::<io::Result<_>>()?;
            tokio::select! {
                _ = stop => Ok(()),
                ended = tokio::spawn(websocket::serve(listeners, self.outbound, self.threads)) => ended.map_err(io::Error::other),
            }
        })
    }
}

fn adopt(listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    tokio::net::TcpListener::from_std(listener)
}
