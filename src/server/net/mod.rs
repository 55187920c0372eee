//! The server's sockets: one steered group per listening address, and the batch drivers.

#![allow(unsafe_code)]

mod buffer_ring;
mod envelope;
mod group;
mod mmsg;
mod options;
mod poller;
mod sender;
mod steering;
mod uring;
mod waker;
pub mod xdp;

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

pub use group::{Group, MAX_SHARDS, SOCKET_BUFFER};
pub use mmsg::MmsgDriver;
pub use sender::Offload;
pub use uring::UringDriver;
pub use waker::Waker;

use super::handoff::{Endpoint, Outgoing};
use crate::wire::MAX_DATAGRAM;
use crate::wire::drops::Drops;

/// One byte more than any datagram may have, so that a longer one shows as too long.
const RECEIVE_LEN: usize = MAX_DATAGRAM + 1;

/// Moves batches of datagrams for one thread, over one socket for each listening address.
///
/// An error from any method means that the driver is broken. What goes wrong with single
/// datagrams is no error.
pub trait Driver {
    /// Lends `handle` the datagrams that have arrived, until there are no more or it breaks off.
    /// Never waits.
    fn receive(
        &mut self,
        handle: impl FnMut(&Endpoint, &mut [u8]) -> ControlFlow<()>,
    ) -> io::Result<()>;

    /// Sends the datagrams. Never waits.
    fn send<'a>(&mut self, datagrams: impl Iterator<Item = Outgoing<'a>>) -> Sent;

    /// Sleeps until there is something to receive, the [`Waker`] is woken or the timeout passes.
    fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()>;

    /// What it has counted since it was made.
    fn stats(&self) -> DriverStats {
        DriverStats::default()
    }
}

/// What has gone wrong with a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    /// How many datagrams the kernel refused.
    pub failures: u64,
    /// It refused some for lack of room: the network takes less than is being sent.
    pub is_congested: bool,
}

/// What only a driver can count.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct DriverStats {
    /// Packets that came through AF_XDP.
    pub xdp_datagrams_in: u64,
    /// Datagrams that left through it.
    pub xdp_datagrams_out: u64,
    /// Those that never reached the caller.
    #[serde(skip)]
    pub drops: Drops,
}
