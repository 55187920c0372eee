//! A QUIC connection whose packets travel in parcels, and that outlasts any outage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{BufMut, BytesMut};
use parking_lot::Mutex;
use quinn_proto::{Connection, Side, TransportConfig};

use super::congestion::{Factory, Signals};
use super::establish::QuicEnd;
use super::null_crypto::PHANTOM_TAG;
use crate::wire::drops::Dropped;

/// QUIC doubles its wait between probes without limit, and would notice the end of a 30 s outage
/// up to 30 s late. So one more probe is sent this often.
const OUTAGE_PING_INTERVAL: Duration = Duration::from_secs(1);

/// After this long without an acknowledgement, one end may have been asleep. The answers that come
/// in the next moment then measure its sleep, and not the path.
const OUTAGE: Duration = Duration::from_secs(2);
const AFTER_OUTAGE: Duration = Duration::from_millis(500);

/// The library remembers each answer until it is acknowledged. Only a broken or hostile member
/// sends this many packets in an outage; an honest one would take hours.
const MAX_HEARD_IN_OUTAGE: u32 = 1 << 14;

/// The library's timers may be due at once, and are not worth a busy loop.
const TICK: Duration = Duration::from_micros(100);

/// A first guess below this would only cause needless probes.
const MIN_FIRST_RTT: Duration = Duration::from_millis(10);

pub struct Quic {
    end: QuicEnd,
    signals: Arc<Mutex<Signals>>,
    /// Since when an acknowledgement has been awaited, and when to ask again.
    waiting: Option<(Instant, Instant)>,
    heard_in_outage: u32,
    recovered_at: Instant,
    /// As of the last time that there was no packet to send.
    pub deadline: Option<Instant>,
}

/// The first byte of a 1-RTT packet with a number of four bytes. It does not travel, which leaves no
/// way to send a handshake packet, or to change keys that do not exist.
///
/// Numbers are never shortened further. QUIC counts on decryption to fail when a late packet's short
/// number is read as a newer one; here that newer packet would be acknowledged unseen.
const FIRST_BYTE: u8 = 0x43;

impl Quic {
    pub fn new(now: Instant, side: Side, rtt: Duration, has_streams: bool, seed: [u8; 32]) -> Quic {
        let (signals, mut config) = (Arc::<Mutex<Signals>>::default(), TransportConfig::default());
        config
            .initial_rtt(rtt.clamp(MIN_FIRST_RTT, OUTAGE_PING_INTERVAL))
            .congestion_controller_factory(Arc::new(Factory(signals.clone())));
        let end = QuicEnd::establish(now, side, config, has_streams, seed);
        *signals.lock() = Signals::default();
        Quic { end, signals, waiting: None, heard_in_outage: 0, recovered_at: now, deadline: None }
    }

    pub fn connection(&mut self) -> &mut Connection {
        &mut self.end.connection
    }

    /// Says that the present path takes this long at least, however quick an earlier one was.
    pub fn set_least_rtt(&mut self, rtt: Duration) {
        self.signals.lock().least_rtt = rtt;
    }

    /// When the newest packet that is known to have arrived was sent.
    pub fn newest_acknowledged(&self) -> Option<Instant> {
        self.signals.lock().newest_acknowledged
    }

    /// After an error the connection is of no more use.
    pub fn handle(&mut self, now: Instant, bytes: &[u8]) -> Result<(), Dropped> {
        let mut packet = BytesMut::with_capacity(1 + bytes.len() + PHANTOM_TAG);
        packet.put_u8(FIRST_BYTE);
        packet.put_slice(bytes);
        packet.put_bytes(0, PHANTOM_TAG);
        let in_outage = self.waiting.is_some_and(|(since, _)| since + OUTAGE <= now);
        let before = self.newest_acknowledged();
        self.end.handle(now, packet);

        if self.newest_acknowledged() == before {
            self.heard_in_outage += u32::from(in_outage);
        } else {
            (self.waiting, self.heard_in_outage) = (None, 0);
            if in_outage {
                self.recovered_at = now + AFTER_OUTAGE;
            }
            if in_outage || (now < self.recovered_at && self.connection().rtt() > AFTER_OUTAGE) {
                self.connection().path_changed(now);
            }
        }
        let broken = self.connection().is_closed() || self.heard_in_outage > MAX_HEARD_IN_OUTAGE;
        if broken { Err(Dropped::BrokenChannels) } else { Ok(()) }
    }

    /// Does what is due, and gives the next packet to send.
    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.end.connection.handle_timeout(now);
        if let Some((_, ping_at)) = self.waiting.as_mut().filter(|(_, at)| *at <= now) {
            *ping_at = now + OUTAGE_PING_INTERVAL;
            self.end.connection.ping();
            self.signals.lock().probing = true;
        }
        let packet = self.end.poll_packet(now);
        self.signals.lock().probing = false;
        let Some(packet) = packet else {
            let timeout = self.connection().poll_timeout();
            self.waiting = timeout.and(self.waiting.or(Some((now, now + OUTAGE_PING_INTERVAL))));
            self.deadline = timeout
                .zip(self.waiting)
                .map(|(timeout, (_, ping_at))| timeout.min(ping_at).max(now + TICK));
            return None;
        };
        let header_len = 2 + usize::from(packet[0] & 0x03);
        let (frames, tag) = packet[header_len..].split_at(packet.len() - header_len - PHANTOM_TAG);
        Some([&tag[..size_of::<u32>()], frames].concat())
    }
}
