//! Waking and stopping a WebRTC thread, and reading its counters.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::server::net::Waker;
use crate::server::webrtc::GatewayStats;

/// What other threads hold of a WebRTC thread.
pub struct WebRtcHandle {
    /// As of its last turn.
    pub stats: Mutex<GatewayStats>,
    pub waker: Waker,
    is_stopping: AtomicBool,
}

impl WebRtcHandle {
    pub fn new() -> io::Result<WebRtcHandle> {
        Ok(WebRtcHandle {
            stats: Mutex::default(),
            waker: Waker::new()?,
            is_stopping: false.into(),
        })
    }

    /// It sends what has been queued until now, closes its connections, and ends.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
        self.waker.wake();
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }
}

impl std::task::Wake for WebRtcHandle {
    fn wake(self: Arc<Self>) {
        self.waker.wake();
    }
}
