//! What tests do with a [`Member`] that no game may.

use std::net::SocketAddr;
use std::time::Instant;

use crate::crypto::Random;
pub use crate::member::streams::{MAX_STREAMS, Stream, StreamEnded, StreamEvent, StreamId};
use crate::member::{Error, Member, Options};
pub use crate::member::{ExtraSocket, SocketRequest, trusted_keys};
use crate::wire::MemberId;

/// Like [`Member::new`], with all keys and tokens drawn from `random`, so that a seed replays it.
/// Its driver must carry out [`poll_socket_request`], as a [`Client`](crate::Client) does.
pub fn seeded_member(
    now: Instant,
    server: &[SocketAddr],
    own: &[SocketAddr],
    options: &Options,
    random: Random,
) -> Result<Member, Error> {
    let mut member = Member::with_random(now, server, own, options, random)?;
    member.allow_socket_requests();
    Ok(member)
}

/// Sends these bytes as a parcel, unchecked, to play a member that sends anything it likes.
pub fn send_parcel(member: &mut Member, now: Instant, to: Option<&[MemberId]>, parcel: &[u8]) {
    member.send_parcel(now, to, parcel);
}

/// The options of a member whose server was given as a `ws://` URL.
pub fn without_udp(mut options: Options) -> Options {
    options.udp = false;
    options
}

/// Whether a [`Client`](crate::Client) would now ask its router for a mapping.
pub fn wants_port_mapping(member: &Member) -> bool {
    member.wants_port_mapping()
}

/// Tells the member what its router has mapped, as a [`Client`](crate::Client) does.
pub fn set_mapped_address(member: &mut Member, mapped: Option<SocketAddr>) {
    member.set_mapped_address(mapped);
}

/// What the member next asks of its sockets.
pub fn poll_socket_request(member: &mut Member) -> Option<SocketRequest> {
    member.poll_socket_request()
}

/// Handles a datagram that has come from this address to that extra socket.
pub fn handle_extra(
    member: &mut Member,
    now: Instant,
    arrival: (SocketAddr, ExtraSocket),
    datagram: &mut [u8],
) {
    member.handle_extra(now, arrival, datagram);
}

/// The byte streams on which a tunnel carries TCP.
pub struct Streams<'a>(pub &'a mut Member);

impl Streams<'_> {
    /// Lets others open streams to this member.
    pub fn enable(&mut self) {
        self.0.enable_streams();
    }

    /// Opens one, if the other member has room for it.
    pub fn open(&mut self, now: Instant, to: MemberId) -> Option<StreamId> {
        self.0.open_stream(now, to)
    }

    /// One that is open.
    pub fn get(&mut self, id: StreamId) -> Option<Stream<'_>> {
        self.0.stream(id)
    }

    /// What has happened since the last call.
    pub fn take_events(&mut self) -> Vec<StreamEvent> {
        self.0.take_stream_events()
    }

    /// Sends what reads and writes have made due.
    pub fn flush(&mut self, now: Instant) {
        self.0.flush_streams(now);
    }
}
