//! As much SCTP (RFC 9260 and 3758) as one unordered data channel without resends needs.
//!
//! The channel is to behave as UDP does, and a whole SCTP does not: `sctp-proto`, which `str0m` uses, holds
//! messages back behind a congestion window that a loss cuts to four packets, and a timeout to one. Here a
//! message leaves at once and is forgotten. All up to the latest chunk is acknowledged, whether it came or
//! not, so the browser's window stays open too. What travels inside has congestion control and limits of
//! its own. DTLS has authenticated each packet, so neither its checksum nor its tag is checked.

mod chunk;
mod reassembly;

use std::time::{Duration, Instant};

use bytes::Buf;
use chunk::*;
use reassembly::Reassembly;

use super::dtls::RECORD_OVERHEAD;
use crate::wire::MAX_DATAGRAM;
use crate::wire::drops::{Dropped, Drops};

/// With its record it is no longer than any other datagram. Chunks are padded to four bytes.
const MAX_PACKET: usize = (MAX_DATAGRAM - RECORD_OVERHEAD) / 4 * 4;

/// Messages are passed on as they come, so the window never closes.
const RECEIVE_WINDOW: u32 = 1 << 20;

/// Only stream 0 is used, in each direction.
const STREAMS: u32 = 16;

/// Any but 0 will do, since a DTLS session holds one association.
const OWN_TAG: u32 = 1;
const FIRST_TSN: u32 = 1;

/// The payload protocol "WebRTC Binary".
const BINARY: u32 = 53;

/// The parameters of our INIT ACK: a state cookie, which holds nothing; that FORWARD TSN is supported; and
/// the list of extensions.
const PARAMETERS: [&[u8]; 3] =
    [&[0, 7, 0, 8, 0, 0, 0, 0], &[0xc0, 0, 0, 4], &[0x80, 8, 0, 6, FORWARD_TSN, RE_CONFIG]];

/// So many unacknowledged bytes are acknowledged at once. It is under the smallest congestion window.
const ACK_BYTES: usize = 1000;

/// A chunk that is unacknowledged after one to two of these is given up, so that the browser stops
/// reporting the gap. One that is overtaken by more than this is lost.
const GIVE_UP_AFTER: Duration = Duration::from_millis(100);

/// What handling a packet has led to, in the order in which it did.
pub(super) enum Event {
    Message(Vec<u8>),
    /// To an INIT, a COOKIE ECHO or a HEARTBEAT.
    Answer(Vec<u8>),
    Acknowledgement(Vec<u8>),
    /// The browser has closed the channel or the association.
    Closed,
}

/// The side that answers the browser's INIT.
pub(super) struct Association {
    /// The ports and the tag with which our packets begin.
    address: [u8; 8],
    /// The latest number received.
    received: u32,
    /// Bytes of the packets that await our acknowledgement.
    unacknowledged: usize,
    reassembly: Reassembly,
    /// The latest number sent, and the one up to which the browser awaits nothing.
    sent: u32,
    acknowledged: u32,
    /// What `sent` was at this time.
    checkpoint: (Instant, u32),
}

impl Association {
    /// `None` unless the packet is an INIT, which [`handle`](Self::handle) then answers.
    pub fn accept(now: Instant, mut packet: &[u8]) -> Option<Association> {
        let ports = packet.split_off(..COMMON_HEADER_LEN)?;
        let init = Chunk::take(&mut packet).filter(|chunk| chunk.kind == INIT)?.value;
        let (tag, mut first_tsn) = (init.get(..4)?, init.get(12..16)?);
        let sent = FIRST_TSN - 1;
        Some(Association {
            address: [&ports[2..4], &ports[..2], tag].concat().try_into().ok()?,
            received: first_tsn.get_u32().wrapping_sub(1),
            unacknowledged: 0,
            reassembly: Reassembly::default(),
            sent,
            acknowledged: sent,
            checkpoint: (now, sent),
        })
    }

    /// It answers with at most one packet beside an acknowledgement.
    pub fn handle(&mut self, packet: &[u8], drops: &mut Drops, mut emit: impl FnMut(Event)) {
        let mut chunks = packet.get(COMMON_HEADER_LEN..).unwrap_or_default();
        let (mut answer, mut needs_ack, mut is_urgent) = (None, false, false);
        while !chunks.is_empty() {
            let Some(Chunk { kind, flags, value }) = Chunk::take(&mut chunks) else {
                drops.count(Dropped::Malformed);
                break;
            };
            match (kind, value.first_chunk().copied().map(u32::from_be_bytes)) {
                (DATA, Some(tsn)) if value.len() > DATA_HEADER_LEN - 4 => {
                    (needs_ack, is_urgent) = (true, is_urgent || flags & ACK_AT_ONCE != 0);
                    raise(&mut self.received, tsn);
                    let bytes = &value[DATA_HEADER_LEN - 4..];
                    let message = self.reassembly.add(tsn, flags, bytes, drops);
                    message.map(Event::Message).into_iter().for_each(&mut emit);
                }
                (FORWARD_TSN, Some(tsn)) => {
                    (needs_ack, is_urgent) = (true, true);
                    raise(&mut self.received, tsn);
                }
                (SACK, Some(tsn)) => raise(&mut self.acknowledged, tsn),
                (INIT, Some(_)) => {
                    let words = [OWN_TAG, RECEIVE_WINDOW, STREAMS << 16 | STREAMS, FIRST_TSN];
                    answer = Some(self.single(INIT_ACK, &words, &PARAMETERS.concat()));
                }
                (COOKIE_ECHO, _) => answer = Some(self.single(COOKIE_ACK, &[], &[])),
                (HEARTBEAT, _) if packet.len() <= MAX_PACKET => {
                    answer = Some(self.single(HEARTBEAT_ACK, &[], value))
                }
                (ABORT | SHUTDOWN | RE_CONFIG, _) => return emit(Event::Closed),
                _ => drops.count(Dropped::Unexpected),
            }
        }
        answer.map(Event::Answer).into_iter().for_each(&mut emit);
        self.unacknowledged += if needs_ack { packet.len() } else { 0 };
        if is_urgent || self.unacknowledged >= ACK_BYTES {
            self.acknowledgement().map(Event::Acknowledgement).into_iter().for_each(emit);
        }
    }

    /// The message must not be empty.
    pub fn send(&mut self, now: Instant, mut message: &[u8], mut transmit: impl FnMut(Vec<u8>)) {
        let mut flags = UNORDERED | BEGINNING;
        while !message.is_empty() {
            let mut packet = Packet::new(&self.address, MAX_PACKET.min(message.len() + 64));
            self.put_acknowledgement(&mut packet);
            if flags & BEGINNING != 0 {
                self.put_forward_tsn(now, &mut packet);
            }
            let space = MAX_PACKET - packet.len() - DATA_HEADER_LEN;
            let (fragment, rest) = message.split_at(space.min(message.len()));
            self.sent = self.sent.wrapping_add(1);
            flags |= if rest.is_empty() { END } else { 0 };
            packet.put(DATA, flags, &[self.sent, 0, BINARY], fragment);
            transmit(packet.finish());
            (message, flags) = (rest, UNORDERED);
        }
    }

    /// If no message takes it along soon, the caller must send [`acknowledgement`](Self::acknowledgement).
    pub fn owes_acknowledgement(&self) -> bool {
        self.unacknowledged > 0
    }

    pub fn acknowledgement(&mut self) -> Option<Vec<u8>> {
        self.owes_acknowledgement().then(|| {
            let mut packet = Packet::new(&self.address, 32);
            self.put_acknowledgement(&mut packet);
            packet.finish()
        })
    }

    pub fn abort(&self) -> Vec<u8> {
        self.single(ABORT, &[], &[])
    }

    fn single(&self, kind: u8, words: &[u32], bytes: &[u8]) -> Vec<u8> {
        let mut packet = Packet::new(&self.address, 64);
        packet.put(kind, 0, words, bytes);
        packet.finish()
    }

    fn put_acknowledgement(&mut self, packet: &mut Packet) {
        if std::mem::take(&mut self.unacknowledged) > 0 {
            packet.put(SACK, 0, &[self.received, RECEIVE_WINDOW, 0], &[]);
        }
    }

    fn put_forward_tsn(&mut self, now: Instant, packet: &mut Packet) {
        let (since, tsn) = self.checkpoint;
        if now >= since + GIVE_UP_AFTER {
            self.checkpoint = (now, self.sent);
            if is_after(tsn, self.acknowledged) {
                packet.put(FORWARD_TSN, 0, &[tsn], &[]);
            }
        }
    }
}

fn raise(latest: &mut u32, tsn: u32) {
    if is_after(tsn, *latest) {
        *latest = tsn;
    }
}
