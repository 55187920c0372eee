//! What a member has produced and its caller has yet to take.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::Event;
use super::way::Way;
use crate::drops::Drops;

/// A datagram to send. All of a member's UDP datagrams must leave from one port.
///
/// A caller that sends `bytes` to `to` and ignores the rest works too. It gets fewer direct paths,
/// and cannot play where UDP is blocked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transmit {
    /// Where it goes.
    pub to: SocketAddr,
    /// The UDP payload.
    pub bytes: Vec<u8>,
    /// If set, send this one IPv4 datagram with this time to live.
    pub ttl: Option<u8>,
    /// If set, send it as a binary message on a WebSocket to the server, opening one if need be,
    /// and pass what comes back to [`Member::handle_websocket`](crate::Member::handle_websocket).
    pub websocket: bool,
}

pub(super) struct Output {
    pub transmits: VecDeque<Transmit>,
    pub events: VecDeque<Event>,
    pub drops: Drops,
    server: SocketAddr,
}

impl Output {
    pub fn new(server: SocketAddr) -> Output {
        Output {
            transmits: VecDeque::new(),
            events: VecDeque::new(),
            drops: Drops::default(),
            server,
        }
    }

    pub fn send_to_server(&mut self, way: Way, bytes: Vec<u8>) {
        let to = if let Way::Udp(address) = way { address } else { self.server };
        self.transmits.push_back(Transmit { to, bytes, ttl: None, websocket: way == Way::Stream });
    }

    pub fn send_directly(&mut self, to: SocketAddr, ttl: Option<u8>, bytes: Vec<u8>) {
        self.transmits.push_back(Transmit { to, bytes, ttl, websocket: false });
    }

    pub fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }
}
