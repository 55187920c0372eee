//! What the server's parts hand to each other: the control thread, the shards and the drivers.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU64;
use std::time::Duration;

use ipnet::IpNet;

use super::limits::Limits;
use crate::crypto::LinkKeys;
use crate::wire::{
    CloseCode, Features, Kind, LinkId, Observed, Order, Report, Seat, SlotSet, Status,
};

/// The period of [`Command::Tick`].
pub const TICK: Duration = Duration::from_secs(1);

/// The period of [`Command::Check`], which is all that a shard knows of how long a member is quiet.
pub const CHECK: Duration = Duration::from_millis(100);

/// Where a datagram came from, and so how to answer it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// The other side.
    pub remote: SocketAddr,
    /// The address that it dialled, if the socket is a wildcard. Its NAT accepts no other source.
    pub local: Option<IpAddr>,
    /// Which of the server's listening addresses.
    pub listener: u8,
    /// The WebSocket or WebRTC connection that carries its datagrams; `None` for UDP.
    pub stream: Option<StreamId>,
}

/// Names one WebSocket or WebRTC connection, and is not used again for a long time.
pub type StreamId = std::num::NonZeroU32;

/// Marks the id of a WebRTC connection, whose low byte is the index of its gateway.
const WEBRTC: StreamId = StreamId::new(1 << 31).unwrap();

/// The id of a gateway's connection with this serial number, of which 23 bits count.
pub fn webrtc_stream(gateway: u8, serial: u32) -> StreamId {
    WEBRTC | serial << 8 | u32::from(gateway)
}

/// `None` for a WebSocket.
pub fn webrtc_gateway_of(stream: StreamId) -> Option<usize> {
    (stream >= WEBRTC).then_some(stream.get() as usize & 0xff)
}

/// The longest STUN or DTLS datagram that is taken. Browsers do not keep to our own limit.
pub const MAX_WEBRTC_DATAGRAM: usize = 1500;

/// Bytes 4 to 7 of every STUN message.
pub const STUN_MAGIC: u32 = 0x2112_a442;

/// The first four bytes of a DTLS record, under [`DTLS_MASK`]: a type from 20 to 23, version 1.0 or 1.2,
/// and the high byte of the epoch.
pub const DTLS_PREFIX: u32 = 0x14fe_fd00;
/// See [`DTLS_PREFIX`].
pub const DTLS_MASK: u32 = 0xfcff_fdff;

/// Whether this link's datagrams would be taken for DTLS, as 512 of the 254th shard's ids would.
pub fn looks_like_dtls(link: LinkId) -> bool {
    (u32::from(Kind::Link.first_byte()) << 24 | link.0 >> 8) & DTLS_MASK == DTLS_PREFIX
}

/// What limits take for one address: an IPv4 address, or the /64 that one IPv6 household has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin(NonZeroU64);

impl Origin {
    /// The same for the same address, in every release.
    pub fn to_bytes(self) -> [u8; 8] {
        self.0.get().to_be_bytes()
    }
}

impl Endpoint {
    /// `None` for UDP or WebRTC from loopback, which is a load test. A WebSocket from there may be a proxy's.
    pub fn origin(&self) -> Option<Origin> {
        let prefix = match self.remote.ip() {
            ip if ip.is_loopback() && !self.is_websocket() => return None,
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits() as u64,
            IpAddr::V6(ip) => (ip.to_bits() >> 64) as u64,
        };
        Some(Origin(NonZeroU64::MIN.saturating_add(prefix)))
    }

    /// The address as other members are told it.
    pub fn observed(&self) -> Observed {
        match self.stream {
            Some(_) if self.is_websocket() => Observed::WebSocket(self.remote.ip()),
            Some(_) => Observed::WebRtc(self.remote.ip()),
            None => Observed::Udp(self.remote),
        }
    }

    /// Whether its datagrams travel by TCP.
    pub fn is_websocket(&self) -> bool {
        self.stream.is_some_and(|stream| webrtc_gateway_of(stream).is_none())
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(remote: SocketAddr) -> Endpoint {
        Endpoint { remote, local: None, listener: 0, stream: None }
    }
}

/// A datagram and where it goes.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    /// Its recipient.
    pub to: &'a Endpoint,
    /// The whole datagram.
    pub bytes: &'a [u8],
    /// It goes to the proven address of a link, and is no answer to a stranger.
    pub is_on_link: bool,
}

/// A room's index in the control thread's table, small and reused.
pub type RoomIndex = u32;

/// A link that has finished its handshake, on its way to its room's shard.
pub struct NewLink {
    /// Its id.
    pub id: LinkId,
    /// Its room.
    pub room: RoomIndex,
    /// Its member's seat. A link already in that seat is replaced.
    pub seat: Seat,
    /// Its member is a guest in a star, and reaches no other guest.
    pub is_guest: bool,
    /// What its member can do.
    pub features: Features,
    /// Its proven address.
    pub endpoint: Endpoint,
    /// Its keys, which only the shard will ever use.
    pub keys: LinkKeys,
}

/// From the control thread to a shard.
#[allow(missing_docs, reason = "each field is described with its variant")]
pub enum Command {
    /// Take over this link.
    Add(Box<NewLink>),
    /// Keep this as the link's route under the number of the update that tells its member,
    /// which has so many parts.
    Route { link: LinkId, update: u32, parts: u16, relay_to: SlotSet },
    /// The link's member has become a star's guest, or its host.
    Role { link: LinkId, is_guest: bool },
    /// Send these encoded frames on the link.
    Send { link: LinkId, frames: Vec<u8> },
    /// Tell the member why, and forget the link.
    Remove { link: LinkId, code: CloseCode },
    /// Give the link's gauges, and ask its member for its status.
    Inquire(LinkId),
    /// Another wants the place of this link, whose member may have crashed. Ask it at once.
    Contest(LinkId),
    /// [`Notice::Silent`] or [`Notice::Back`] has had its effect.
    Noted { link: LinkId, is_silent: bool },
    /// Keep to these from now on.
    Limits(Box<Limits>),
    /// Another [`TICK`] has passed.
    Tick,
    /// Another [`CHECK`] has passed. It comes only while there are links.
    Check,
}

/// What only its shard knows of a link.
#[derive(Clone, Copy, Debug)]
pub struct Gauges {
    /// How many of its messages and control frames limits have dropped.
    pub limit_drops: u32,
    /// The percentage of its recent datagrams that never arrived.
    pub loss: u8,
}

/// What a [`Frame::Request`](crate::wire::Frame::Request) holds.
#[derive(Debug)]
#[allow(missing_docs, reason = "they are those of the frame")]
pub struct RequestPart {
    pub number: u32,
    pub part: u8,
    pub last: u8,
    pub bytes: Vec<u8>,
}

/// From a shard to the control thread. Each is repeated until it has its effect, or followed by a
/// report that says the same, so any may be dropped.
#[derive(Debug)]
#[allow(missing_docs, reason = "each field is described with its variant")]
pub enum Notice {
    /// The member has sent a report, from this proven address.
    Report(Box<(Report, Observed)>),
    /// The link has moved to this proven address.
    Moved(Observed),
    /// The member has these parts of that update.
    UpdateAck { number: u32, parts: SlotSet },
    /// The shard answers [`Command::Inquire`].
    Gauges(Gauges),
    /// So does the member.
    Status(Box<Status>),
    /// The member has given this order.
    Order(Order),
    /// The member has sent this.
    Request(Box<RequestPart>),
    /// The member has been quiet for so many checks, and has left so many questions unanswered.
    Silent { checks: u16, questions: u8 },
    /// It has been heard again.
    Back,
    /// The browser has closed the link's connection, as it does when its page goes. The page's own report of that may be lost.
    PageClosing,
    /// The member is gone, for this reason.
    Gone(CloseCode),
}

/// To the WebRTC gateways. None may be lost.
pub enum WebRtcUpdate {
    /// A link has been made at this endpoint, or has moved there.
    Linked(Endpoint),
    /// One has ended there, or has moved away.
    Unlinked(Endpoint),
    /// These are all the bans now.
    Bans(Vec<IpNet>),
    /// Keep to these from now on.
    Limits(Box<Limits>),
}
