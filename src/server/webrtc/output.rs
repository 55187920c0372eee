//! What a gateway has made ready.

use crate::server::handoff::{Endpoint, Outgoing, StreamId};
use crate::server::limits::meter::Meter;
use crate::wire::LinkId;

/// Its owner empties it after each turn, which bounds it.
#[derive(Default)]
pub struct Output {
    /// Messages from data channels, each a datagram for a shard or the control thread.
    pub messages: Vec<(Endpoint, Vec<u8>)>,
    /// The connections that their browsers have closed, each with the link that it may have carried.
    pub closed: Vec<(LinkId, StreamId)>,
    /// The recipient of each packet, and where that ends in `bytes`.
    packets: Vec<(Endpoint, usize)>,
    bytes: Vec<u8>,
    /// What the threads that made the messages in those packets have put on the meter for them.
    pub(super) billed: usize,
    /// What the packets cost on the meter.
    cost: usize,
}

impl Output {
    pub(super) fn send(&mut self, to: &Endpoint, packet: &[u8]) {
        self.bytes.extend_from_slice(packet);
        self.packets.push((Endpoint { stream: None, ..*to }, self.bytes.len()));
        self.cost += Meter::billed(&to.remote, packet.len());
    }

    /// STUN and DTLS, to be sent by UDP.
    pub fn packets(&self) -> impl Iterator<Item = Outgoing<'_>> {
        self.packets.iter().scan(0, |start, (to, end)| {
            let bytes = &self.bytes[std::mem::replace(start, *end)..*end];
            Some(Outgoing { to, bytes, is_on_link: false })
        })
    }

    /// What the packets cost beyond their messages, for the [`Meter`].
    pub fn unbilled(&self) -> usize {
        self.cost.saturating_sub(self.billed)
    }

    /// Forgets the packets.
    pub fn clear_packets(&mut self) {
        self.packets.clear();
        self.bytes.clear();
        (self.billed, self.cost) = (0, 0);
    }
}
