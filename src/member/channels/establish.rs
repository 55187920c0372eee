//! Making one end of a QUIC connection without a word to the other.
//!
//! The protocol fixes all that a handshake would settle. The library still wants one, so it has it
//! in memory, with a stand-in that is then thrown away. The first message thus costs no round trip,
//! and either member may send it, or both at once.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use bytes::BytesMut;
use quinn_proto::coding::Codec;
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{
    ClientConfig, Connection, ConnectionId, DatagramEvent, Endpoint, EndpointConfig,
    NoneTokenStore, RandomConnectionIdGenerator, ServerConfig, Side, TransportConfig,
    ValidationTokenConfig, VarInt,
};

use super::limits::{STREAM_CREDIT, STREAM_WINDOW};
use super::null_crypto::{NoKey, NullHandshake};

/// The library wants an address. Nothing is sent to it.
const NOWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 1);

/// Flow control, for each stream and for all. It is above what a sender may have under way, also
/// while credit is late, so that no channel waits for another.
const RECEIVE_WINDOW: u32 = 4 << 20;

/// Every byte stream can fill its own window at once, so that one which stalls holds up no other.
const ALL_STREAMS_WINDOW: u32 = STREAM_CREDIT * STREAM_WINDOW;

const CHANNELS: u32 = 256;

const FIRST_CONNECTION_ID: [u8; 8] = [0; 8];

/// One end of a connection.
pub struct QuicEnd {
    pub connection: Connection,
    endpoint: Endpoint,
}

impl QuicEnd {
    pub fn establish(
        now: Instant,
        side: Side,
        mut config: TransportConfig,
        has_streams: bool,
        seed: [u8; 32],
    ) -> QuicEnd {
        config
            .max_concurrent_bidi_streams(0_u32.into())
            .max_concurrent_uni_streams(CHANNELS.into())
            .receive_window(RECEIVE_WINDOW.into())
            .stream_receive_window(RECEIVE_WINDOW.into())
            .send_window(RECEIVE_WINDOW.into())
            .datagram_receive_buffer_size(None)
            .mtu_discovery_config(None)
            // The roster says when a member is gone.
            .max_idle_timeout(None);
        if has_streams {
            config
                .max_concurrent_bidi_streams(STREAM_CREDIT.into())
                // A tunnel has no use for channels, so they get no more room than elsewhere.
                .max_concurrent_uni_streams((RECEIVE_WINDOW / STREAM_WINDOW).into())
                .stream_receive_window(STREAM_WINDOW.into())
                .send_window(ALL_STREAMS_WINDOW.into());
        }
        let config = Arc::new(config);
        let mut client = QuicEnd::connect(now, config.clone(), seed);
        // A stand-in server never finishes, so that the client hears nothing at the last level
        // but from the real one.
        let mut server = QuicEnd::accept(now, &mut client, side == Side::Server, config, seed);
        server.tell(now, &mut client);
        client.tell(now, &mut server);
        let mut end = match side {
            Side::Server => server,
            Side::Client => {
                server.tell(now, &mut client);
                client
            }
        };
        // It has measured a round trip of nothing.
        end.connection.path_changed(now);
        if has_streams {
            end.connection.set_receive_window(ALL_STREAMS_WINDOW.into());
        }
        end
    }

    fn connect(now: Instant, transport: Arc<TransportConfig>, seed: [u8; 32]) -> QuicEnd {
        let mut config = ClientConfig::new(null_handshake(Side::Client, true));
        config
            .transport_config(transport)
            .token_store(Arc::new(NoneTokenStore))
            .initial_dst_cid_provider(Arc::new(|| ConnectionId::new(&FIRST_CONNECTION_ID)));
        let mut endpoint = endpoint(None, seed);
        let (_, connection) =
            endpoint.connect(now, config, NOWHERE, "").expect("the settings are valid");
        QuicEnd { connection, endpoint }
    }

    fn accept(
        now: Instant,
        client: &mut QuicEnd,
        finishes: bool,
        transport: Arc<TransportConfig>,
        seed: [u8; 32],
    ) -> QuicEnd {
        let mut no_tokens = ValidationTokenConfig::default();
        no_tokens.sent(0);
        let mut config = ServerConfig::new(null_handshake(Side::Server, finishes), Arc::new(NoKey));
        config.transport_config(transport).validation_token_config(no_tokens);
        let mut endpoint = endpoint(Some(Arc::new(config)), seed);
        let first = client.poll_packet(now).expect("a client speaks first");
        let Some(DatagramEvent::NewConnection(incoming)) =
            endpoint.handle(now, NOWHERE, None, None, first[..].into(), &mut Vec::new())
        else {
            unreachable!("a client's first packet asks for a connection")
        };
        let (_, connection) =
            endpoint.accept(incoming, now, &mut Vec::new(), None).expect("the request is valid");
        QuicEnd { connection, endpoint }
    }

    fn tell(&mut self, now: Instant, other: &mut QuicEnd) {
        while let Some(packet) = self.poll_packet(now) {
            other.handle(now, packet[..].into());
        }
    }

    pub fn handle(&mut self, now: Instant, packet: BytesMut) {
        if let Some(DatagramEvent::ConnectionEvent(_, event)) =
            self.endpoint.handle(now, NOWHERE, None, None, packet, &mut Vec::new())
        {
            self.connection.handle_event(event);
        }
        // They are about connection ids, and there are none.
        while self.connection.poll_endpoint_events().is_some() {}
    }

    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        let mut packet = Vec::new();
        self.connection.poll_transmit(now, 1, &mut packet).map(|_| packet)
    }
}

fn endpoint(server: Option<Arc<ServerConfig>>, seed: [u8; 32]) -> Endpoint {
    let mut config = EndpointConfig::new(Arc::new(NoKey));
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
    Endpoint::new(Arc::new(config), server, false, Some(seed))
}

/// The other end's parameters are spelt out, so that no new default of the library reaches the wire.
fn null_handshake(side: Side, finishes: bool) -> Arc<NullHandshake> {
    let mut bytes = Vec::new();
    let mut put = |id: u8, value: &[u8]| bytes.extend([&[id, value.len() as u8], value].concat());
    let number = |value: u32| {
        let mut bytes = Vec::new();
        VarInt::from(value).encode(&mut bytes);
        bytes
    };
    if side == Side::Client {
        put(0x00, &FIRST_CONNECTION_ID); // original_destination_connection_id
    }
    put(0x04, &number(RECEIVE_WINDOW)); // initial_max_data
    // Byte streams are opened only to a member who is known to have them.
    put(0x05, &number(STREAM_WINDOW)); // initial_max_stream_data_bidi_local
    put(0x06, &number(STREAM_WINDOW)); // initial_max_stream_data_bidi_remote
    put(0x07, &number(RECEIVE_WINDOW)); // initial_max_stream_data_uni
    put(0x08, &number(STREAM_CREDIT)); // initial_max_streams_bidi
    put(0x09, &number(CHANNELS)); // initial_max_streams_uni
    put(0x0f, &[]); // initial_source_connection_id
    let theirs = TransportParameters::read(side, &mut &bytes[..]).expect("they are valid");
    NullHandshake::new(side, theirs, finishes)
}
