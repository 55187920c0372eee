//! What a member has produced and its caller has yet to take.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::Event;
use crate::drops::Drops;

/// A datagram to send. All of a member's datagrams must leave from one UDP port.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transmit {
    /// Where it goes.
    pub to: SocketAddr,
    /// The UDP payload.
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Output {
    pub transmits: VecDeque<Transmit>,
    pub events: VecDeque<Event>,
    pub drops: Drops,
}

impl Output {
    pub fn send(&mut self, to: SocketAddr, bytes: Vec<u8>) {
        self.transmits.push_back(Transmit { to, bytes });
    }

    pub fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }
}
