//! What a member has produced and its caller has yet to take.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use super::event::Event;
use crate::wire::drops::Drops;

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
    /// With `websocket`, the URL of a cluster's node, which needs a WebSocket of its own. `None`
    /// means the server as the game has named it.
    pub url: Option<Arc<str>>,
}

/// Names one of the UDP sockets that a member has beside its own port. No name is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExtraSocket(pub u32);

/// What a member asks of its driver beyond [`Transmit`]. These come before any transmits that wait.
#[derive(Debug)]
pub enum SocketRequest {
    /// Open an IPv4 socket on any free port. If that fails, it is as if it heard nothing.
    Open(ExtraSocket),
    /// Send this from that socket.
    Send(ExtraSocket, Transmit),
    /// Close that socket.
    Close(ExtraSocket),
    /// The WebSocket with this [`url`](Transmit::url) has gone silent. Close it, so that the next
    /// message opens another.
    Reconnect(Option<Arc<str>>),
}

#[derive(Default)]
pub(super) struct Output {
    /// `None` for a driver that takes none.
    pub requests: Option<VecDeque<SocketRequest>>,
    pub transmits: VecDeque<Transmit>,
    pub events: VecDeque<Event>,
    pub drops: Drops,
}

impl Output {
    pub fn send_by_websocket(&mut self, to: SocketAddr, url: Option<Arc<str>>, bytes: Vec<u8>) {
        self.transmits.push_back(Transmit { to, bytes, ttl: None, websocket: true, url });
    }

    pub fn send_by_udp(&mut self, to: SocketAddr, ttl: Option<u8>, bytes: Vec<u8>) {
        self.transmits.push_back(Transmit { to, bytes, ttl, websocket: false, url: None });
    }

    pub fn send_from(
        &mut self,
        socket: ExtraSocket,
        to: SocketAddr,
        ttl: Option<u8>,
        bytes: Vec<u8>,
    ) {
        let transmit = Transmit { to, bytes, ttl, websocket: false, url: None };
        self.request(SocketRequest::Send(socket, transmit));
    }

    pub fn request(&mut self, request: SocketRequest) {
        if let Some(requests) = &mut self.requests {
            requests.push_back(request);
        }
    }

    /// Moves the messages behind the other events, unless one of those is about their sender's going.
    pub fn put_messages_last(&mut self) {
        let mut going = Vec::from_iter(self.events.iter().filter_map(|event| match *event {
            Event::MemberLeft { id, .. }
            | Event::MemberSilent { id, .. }
            | Event::ChannelsReset { with: id, .. } => Some(id),
            _ => None,
        }));
        going.sort_unstable();
        let can_wait = |event: &Event| matches!(event, Event::Message { from, .. } if going.binary_search(from).is_err());
        let (waiting, others): (VecDeque<_>, _) = self.events.drain(..).partition(can_wait);
        self.events = others;
        self.events.extend(waiting);
    }

    pub fn emit(&mut self, event: Event) {
        self.events.push_back(event);
    }
}
