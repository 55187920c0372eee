//! A WebRTC thread: its sockets, its gateway, and the queues to and from the other threads.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use socket2::Socket;

use crate::server::handoff::MAX_WEBRTC_DATAGRAM;
use crate::server::limits::meter::Meter;
use crate::server::net::{Driver, MmsgDriver, Offload};
use crate::server::queues::{Outbound, Queues, WebRtcHandle};
use crate::server::webrtc::Gateway;
use crate::wire::drops::Dropped;

/// Datagrams taken from the sockets before the other direction gets its turn: about a millisecond's worth.
const RECEIVED_PER_TURN: usize = 256;

/// More go out than come in, since the relay makes copies.
const SENT_PER_TURN: usize = 1024;

/// Timers may be this late, so that those of many connections share a turn.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub struct WebRtcThread {
    pub gateway: Gateway,
    pub handle: Arc<WebRtcHandle>,
    pub outbound: Outbound,
    pub queues: Queues,
    pub meter: Arc<Meter>,
}

impl WebRtcThread {
    /// Takes one socket for each listener.
    pub fn run(mut self, sockets: Vec<Socket>) -> io::Result<()> {
        // One byte more, so that a longer datagram shows as too long.
        type WebRtcDriver = MmsgDriver<{ MAX_WEBRTC_DATAGRAM + 1 }>;
        let mut driver = WebRtcDriver::with_len(sockets, &self.handle.waker, Offload::None)?;
        let waker = std::task::Waker::from(self.handle.clone());
        loop {
            let is_stopping = self.handle.is_stopping();
            self.receive(&mut driver)?;
            let is_behind = self.take_outbound(&mut Context::from_waker(&waker));
            let is_done = is_stopping && !is_behind;
            match is_done {
                true => self.gateway.stop(Instant::now()),
                false => self.gateway.advance(Instant::now()),
            }
            let failures = driver.send(self.gateway.output().packets()).failures;
            self.meter.add(self.gateway.output().unbilled());
            self.gateway.output().clear_packets();
            self.gateway.count_drops(Dropped::SendFailed, failures);
            *self.handle.stats.lock() = self.gateway.stats();
            if is_done {
                return Ok(());
            }
            let idle = self.gateway.deadline().saturating_duration_since(Instant::now());
            driver.wait(Some(if is_behind { Duration::ZERO } else { idle + TIMER_SLACK }))?;
        }
    }

    fn receive(&mut self, driver: &mut impl Driver) -> io::Result<()> {
        let (now, mut handled) = (Instant::now(), 0);
        driver.receive(|from, datagram| {
            self.gateway.handle_datagram(now, from, datagram);
            handled += 1;
            match handled == RECEIVED_PER_TURN {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        let refused = self.queues.offer_all(self.gateway.output().messages.drain(..));
        self.gateway.count_drops(Dropped::StreamBacklog, refused as u64);
        self.gateway
            .output()
            .closed
            .drain(..)
            .for_each(|(link, id)| self.queues.going_away(link, id));
        Ok(())
    }

    /// Says whether more may be waiting. If not, the next datagram wakes the driver.
    fn take_outbound(&mut self, waker: &mut Context<'_>) -> bool {
        let now = Instant::now();
        for _ in 0..SENT_PER_TURN {
            let Poll::Ready(Some((id, datagram))) = self.outbound.0.poll_recv(waker) else {
                return false;
            };
            self.gateway.send(now, id, &datagram);
        }
        true
    }
}
