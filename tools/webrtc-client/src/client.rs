//! One connection, without I/O.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use dimpl::{Config, Dtls, DtlsCertificate, Output};
use ring::digest::{SHA256, digest};
use sctp_proto::{
    Association, ClientConfig, DatagramEvent, Endpoint, EndpointConfig, Event, Payload,
    PayloadProtocolIdentifier, ReliabilityType,
};

use crate::stun;

/// About as soon as browsers repeat a check or a flight.
const RESEND: Duration = Duration::from_millis(100);

/// The library asks for an address, which plays no part inside DTLS.
const PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 5000));

static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    sctp_proto::set_fill(fastrand::fill);
    let config = Config::builder().flight_start_rto(RESEND).flight_retries(8).max_queue_tx(4096);
    config.build().expect("the settings are valid").into()
});

pub struct Client {
    ufrag: String,
    /// When the next check is due, until one has been answered.
    check_at: Option<Instant>,
    dtls: Dtls,
    sctp: Option<(Endpoint, Association)>,
    /// That of the certificate which the server has shown.
    pub fingerprint: Option<String>,
    pub is_open: bool,
    /// The server has closed the DTLS session, or the handshake has failed.
    pub is_closed: bool,
    /// For the caller to send.
    pub datagrams: VecDeque<Vec<u8>>,
    /// For the caller to take.
    pub messages: VecDeque<Vec<u8>>,
}

impl Client {
    pub fn new(now: Instant) -> Client {
        // The server asks for no certificate, but the library must be able to read a key: one of SEC 1.
        let private_key = [&[0x30, 37, 2, 1, 1, 4, 32][..], &[1; 32]].concat();
        let certificate = DtlsCertificate { certificate: vec![0], private_key };
        let mut dtls = Dtls::new_12(CONFIG.clone(), certificate, now);
        dtls.set_active(true);
        let mut client = Client {
            ufrag: stun::new_ufrag(),
            check_at: Some(now),
            dtls,
            sctp: None,
            fingerprint: None,
            is_open: false,
            is_closed: false,
            datagrams: VecDeque::new(),
            messages: VecDeque::new(),
        };
        client.advance(now);
        client
    }

    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        if self.check_at.is_none() {
            self.is_closed |= self.dtls.handle_packet(datagram).is_err() && !self.is_open;
        } else if stun::mapped_address(datagram, Some(&self.ufrag)).is_some() {
            self.check_at = None;
        }
        self.advance(now);
    }

    /// Does what is due. The other calls end with this.
    pub fn advance(&mut self, now: Instant) {
        if let Some(check_at) = &mut self.check_at {
            if *check_at <= now {
                *check_at = now + RESEND;
                self.datagrams.push_back(stun::request(Some(&self.ufrag)));
            }
            return;
        }
        self.is_closed |= !self.is_open && self.dtls.handle_timeout(now).is_err();
        self.drain_dtls(now);
        self.drain_sctp(now);
        self.drain_dtls(now);
    }

    /// # Panics
    /// If the channel has never opened.
    pub fn send(&mut self, now: Instant, message: &[u8]) {
        let (_, association) = self.sctp.as_mut().expect("the channel is open");
        // That fails once the server has aborted the association.
        let _ = association.stream(0).and_then(|mut stream| stream.write(message));
        self.advance(now);
    }

    /// Sends any bytes in the place of an SCTP packet.
    pub fn send_record(&mut self, now: Instant, bytes: &[u8]) {
        let _ = self.dtls.send_application_data(bytes);
        self.drain_dtls(now);
    }

    pub fn close(&mut self, now: Instant) {
        let _ = self.dtls.close();
        self.drain_dtls(now);
    }

    /// Gives `server` each datagram, and handles what that returns, until nothing is left to send.
    pub fn exchange(&mut self, now: Instant, mut server: impl FnMut(Vec<u8>) -> Vec<Vec<u8>>) {
        while let Some(datagram) = self.datagrams.pop_front() {
            server(datagram).iter().for_each(|answer| self.handle_datagram(now, answer));
        }
    }

    fn drain_dtls(&mut self, now: Instant) {
        let mut buffer = [0; 2048];
        loop {
            match self.dtls.poll_output(&mut buffer) {
                Output::Packet(datagram) => self.datagrams.push_back(datagram.to_vec()),
                Output::PeerCert(certificate) => {
                    let hash = digest(&SHA256, certificate);
                    self.fingerprint = Some(BASE64_URL_SAFE_NO_PAD.encode(hash));
                }
                Output::Connected => {
                    let mut endpoint = Endpoint::new(EndpointConfig::new().into(), None);
                    let connected = endpoint.connect(now, ClientConfig::new(), PEER);
                    self.sctp = Some((endpoint, connected.expect("it has no other").1));
                }
                Output::ApplicationData(packet) => {
                    if let Some((endpoint, association)) = &mut self.sctp
                        && let Some((_, DatagramEvent::AssociationEvent(event))) =
                            endpoint.handle(now, PEER, None, None, Bytes::copy_from_slice(packet))
                    {
                        association.handle_event(event);
                    }
                }
                Output::CloseNotify => self.is_closed = true,
                Output::Timeout(_) | Output::BufferTooSmall { .. } => return,
                _ => {}
            }
        }
    }

    fn drain_sctp(&mut self, now: Instant) {
        let Some((_, association)) = &mut self.sctp else { return };
        if association.poll_timeout().is_some_and(|due| due <= now) {
            association.handle_timeout(now);
        }
        while let Some(event) = association.poll() {
            if matches!(event, Event::Connected) {
                let stream = association.open_stream(0, PayloadProtocolIdentifier::Binary);
                let unreliable = stream
                    .and_then(|mut it| it.set_reliability_params(true, ReliabilityType::Rexmit, 0));
                self.is_open = unreliable.is_ok();
            }
        }
        while let Ok(Some(chunks)) = association.stream(0).and_then(|mut stream| stream.read()) {
            let mut message = vec![0; chunks.len()];
            chunks.read(&mut message).expect("it fits");
            self.messages.push_back(message);
        }
        while let Some(Payload::RawEncode(packets)) =
            association.poll_transmit(now).map(|transmit| transmit.payload)
        {
            packets.iter().for_each(|packet| drop(self.dtls.send_application_data(packet)));
        }
    }
}
