//! One client's end of the network, whichever way the generator reaches that.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use super::udp::Udp;
use super::webrtc::WebRtc;
use super::websocket::WebSocket;
use super::xdp::{Addresses, Outbox};

/// How the clients reach the server.
#[derive(Clone)]
pub enum Network {
    Udp,
    WebSocket,
    WebRtc,
    /// Through this interface.
    Xdp(String, Addresses),
}

pub(super) enum Carrier {
    Udp(Udp),
    WebSocket(WebSocket),
    WebRtc(Box<WebRtc>),
    Xdp { client: usize, address: SocketAddr, outbox: Arc<Mutex<Outbox>> },
}

/// It never blocks.
pub struct Port {
    pub(super) carrier: Carrier,
    /// Where a client has many UDP ports: how far past its first the datagram at hand has arrived.
    pub offset: Cell<usize>,
    sends: Cell<u64>,
    send_failures: Cell<u64>,
}

impl Port {
    pub(super) fn new(carrier: Carrier) -> Port {
        Port { carrier, offset: Cell::new(0), sends: Cell::new(0), send_failures: Cell::new(0) }
    }

    pub(super) fn address(&self) -> io::Result<SocketAddr> {
        match &self.carrier {
            Carrier::Udp(udp) => udp.address(),
            Carrier::WebSocket(websocket) => websocket.stream.local_addr(),
            Carrier::WebRtc(webrtc) => webrtc.udp.address(),
            Carrier::Xdp { address, .. } => Ok(*address),
        }
    }

    /// Whether it is a WebSocket or a data channel, which a member treats alike.
    pub fn is_stream(&self) -> bool {
        matches!(self.carrier, Carrier::WebSocket(_) | Carrier::WebRtc(_))
    }

    /// A failure is counted; the datagram is then lost.
    pub fn send(&self, to: SocketAddr, datagram: &[u8]) {
        self.sends.set(self.sends.get() + 1);
        let sent = match &self.carrier {
            Carrier::Udp(udp) => udp.send(to, datagram),
            Carrier::WebSocket(websocket) => websocket.send(datagram),
            Carrier::WebRtc(webrtc) => webrtc.send(datagram),
            Carrier::Xdp { client, address, outbox } => {
                return outbox
                    .lock()
                    .expect("nothing panics with it")
                    .push(*client, *address, to, datagram);
            }
        };
        self.send_failures.set(self.send_failures.get() + u64::from(sent.is_err()));
    }

    pub(super) fn sends(&self) -> u64 {
        self.sends.get()
    }

    pub(super) fn take_send_failures(&self) -> u64 {
        self.send_failures.take()
    }
}
