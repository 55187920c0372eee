//! What the two ends of a tunnel put in their unreliable messages.

use std::fmt;
use std::net::SocketAddrV4;

use bytes::{Buf, BufMut};

/// The longest datagram that a tunnel carries. A longer one is dropped and counted.
pub const MAX_DATAGRAM: usize = 8192;

/// The most addresses that one tunnel forwards to or listens on.
pub const MAX_PORTS: usize = 64;

pub(super) const HEADER: usize = 3;

// No text in UTF-8 starts with any of these, so a typed line is never taken for a packet.
const FIRST_DATAGRAM: u8 = 0x80;
const LAST_DATAGRAM: u8 = FIRST_DATAGRAM + (MAX_PORTS - 1) as u8;
const ASK: u8 = 0xf8;
const PORTS: u8 = 0xf9;
const ANNOUNCEMENT: u8 = 0xfa;

/// In a question, the flag of a guest who wants announcements.
pub(super) const WANTS_ANNOUNCEMENTS: u8 = 1;

/// In an announcement, in place of a position.
const NO_PORT: u8 = 0xff;

/// What a tunnel carries at one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Datagrams.
    Udp = 1,
    /// Connections.
    Tcp = 2,
    /// Either, at the same number.
    Both = 3,
}

impl Protocol {
    const ALL: [Protocol; 3] = [Protocol::Udp, Protocol::Tcp, Protocol::Both];

    /// Takes `udp:`, `tcp:` or `both:` from the front of an address. Without any, it is UDP.
    pub fn split(address: &str) -> (Protocol, &str) {
        let named = address.split_once(':').and_then(|(name, rest)| {
            let is_it = |it: &Protocol| name.eq_ignore_ascii_case(&it.to_string());
            Some((Protocol::ALL.into_iter().find(is_it)?, rest))
        });
        named.unwrap_or((Protocol::Udp, address))
    }

    /// Whether it carries datagrams.
    pub fn has_udp(self) -> bool {
        self != Protocol::Tcp
    }

    /// Whether it carries connections.
    pub fn has_tcp(self) -> bool {
        self != Protocol::Udp
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Protocol::Udp => "udp",
            Protocol::Tcp => "tcp",
            Protocol::Both => "both",
        })
    }
}

/// The traffic between one socket of a guest's game and one of the host's addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flow {
    /// The position of the address, below `MAX_PORTS`.
    pub port: u8,
    /// The guest's number for the socket.
    pub socket: u16,
}

impl Flow {
    /// What precedes each datagram of this flow.
    pub fn header(self) -> [u8; HEADER] {
        let [high, low] = self.socket.to_be_bytes();
        [FIRST_DATAGRAM + self.port, high, low]
    }
}

/// One message from one end to the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// One of the game's datagrams.
    Datagram(Flow, &'a [u8]),
    /// A guest wants to be told `Ports`. It holds flags.
    Ask(u8),
    /// The host's answer.
    Ports(Ports),
    /// What the host's game has sent to its whole LAN.
    Announcement(Announcement<'a>),
}

/// A broadcast or multicast datagram of the host's game.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Announcement<'a> {
    /// The position of the port that it was sent from, if that is one of the tunnel's.
    pub from: Option<u8>,
    /// A multicast group, or 255.255.255.255.
    pub to: SocketAddrV4,
    /// The datagram.
    pub payload: &'a [u8],
}

/// What a host tells of its addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    /// How many it has.
    pub count: u8,
    /// A bit for each position at which nothing listens, from the lowest.
    pub closed: u64,
    /// The protocol and the game's port at each position. If this is empty, all are UDP.
    pub described: Vec<(Protocol, u16)>,
    /// The multicast groups that a guest may search. They have the positions from `count` on.
    pub groups: Vec<SocketAddrV4>,
}

impl Ports {
    /// What the host carries at this position.
    pub fn protocol(&self, position: u8) -> Option<Protocol> {
        let described = self.described.get(usize::from(position));
        (position < self.count).then(|| described.map_or(Protocol::Udp, |&(protocol, _)| protocol))
    }

    /// The position that leads to this group.
    pub fn position_of(&self, group: SocketAddrV4) -> Option<u8> {
        let position = usize::from(self.count) + self.groups.iter().position(|it| *it == group)?;
        (position < MAX_PORTS).then_some(position as u8)
    }

    /// Reads as many of the fields after the count as are whole.
    fn extend_from(&mut self, mut bytes: &[u8]) -> Option<()> {
        self.closed = bytes.try_get_u64().ok()?;
        let port = |_| {
            let code = bytes.try_get_u8().ok()?;
            let protocol = Protocol::ALL.into_iter().find(|it| *it as u8 == code)?;
            Some((protocol, bytes.try_get_u16().ok()?))
        };
        self.described = (0..self.count).map(port).collect::<Option<_>>()?;
        let groups = (0..bytes.try_get_u8().ok()?).map(|_| get_address(&mut bytes));
        self.groups = groups.collect::<Option<_>>()?;
        Some(())
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.put_u8(self.count);
        if self.closed != 0 || !self.described.is_empty() || !self.groups.is_empty() {
            out.put_u64(self.closed);
        }
        for &(protocol, port) in &self.described {
            out.put_u8(protocol as u8);
            out.put_u16(port);
        }
        if !self.groups.is_empty() {
            out.put_u8(self.groups.len() as u8);
            self.groups.iter().for_each(|&group| put_address(out, group));
        }
    }
}

fn get_address(bytes: &mut &[u8]) -> Option<SocketAddrV4> {
    Some(SocketAddrV4::new(bytes.try_get_u32().ok()?.into(), bytes.try_get_u16().ok()?))
}

fn put_address(out: &mut Vec<u8>, address: SocketAddrV4) {
    out.put_u32(address.ip().to_bits());
    out.put_u16(address.port());
}

impl Packet<'_> {
    /// `None` for a message that no tunnel of this version sends.
    pub fn decode(message: &[u8]) -> Option<Packet<'_>> {
        match *message {
            [first @ FIRST_DATAGRAM..=LAST_DATAGRAM, high, low, ref payload @ ..] => {
                let socket = u16::from_be_bytes([high, low]);
                let flow = Flow { port: first - FIRST_DATAGRAM, socket };
                (payload.len() <= MAX_DATAGRAM).then_some(Packet::Datagram(flow, payload))
            }
            [ASK, ref rest @ ..] => Some(Packet::Ask(rest.first().copied().unwrap_or(0))),
            [PORTS, count, ref rest @ ..] => {
                let mut ports = Ports { count, ..Ports::default() };
                ports.extend_from(rest);
                Some(Packet::Ports(ports))
            }
            [ANNOUNCEMENT, from, ref rest @ ..] => {
                let (mut payload, from) = (rest, (from != NO_PORT).then_some(from));
                let to = get_address(&mut payload)?;
                let announcement = Announcement { from, to, payload };
                (payload.len() <= MAX_DATAGRAM).then_some(Packet::Announcement(announcement))
            }
            _ => None,
        }
    }

    /// The message that carries it.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Packet::Datagram(flow, payload) => [&flow.header(), *payload].concat(),
            Packet::Ask(0) => vec![ASK],
            Packet::Ask(flags) => vec![ASK, *flags],
            Packet::Ports(ports) => {
                let mut out = vec![PORTS];
                ports.put(&mut out);
                out
            }
            Packet::Announcement(Announcement { from, to, payload }) => {
                let mut out = vec![ANNOUNCEMENT, from.unwrap_or(NO_PORT)];
                put_address(&mut out, *to);
                out.put_slice(payload);
                out
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_have_their_published_bytes() {
        let (two, group) =
            (Ports { count: 2, ..Ports::default() }, "224.0.2.60:4445".parse().unwrap());
        let described = vec![(Protocol::Tcp, 0x63dd), (Protocol::Both, 7)];
        for (packet, bytes) in [
            (Packet::Datagram(Flow { port: 63, socket: 0x1234 }, b"hi"), &b"\xbf\x12\x34hi"[..]),
            (Packet::Datagram(Flow { port: 0, socket: 1 }, b""), b"\x80\x00\x01"),
            (Packet::Ask(0), b"\xf8"),
            (Packet::Ask(WANTS_ANNOUNCEMENTS), b"\xf8\x01"),
            (Packet::Ports(two.clone()), b"\xf9\x02"),
            (Packet::Ports(Ports { closed: 2, ..two.clone() }), b"\xf9\x02\0\0\0\0\0\0\0\x02"),
            (
                Packet::Ports(Ports { described, groups: vec![group], ..two.clone() }),
                b"\xf9\x02\0\0\0\0\0\0\0\0\x02\x63\xdd\x03\0\x07\x01\xe0\0\x02\x3c\x11\x5d",
            ),
            (
                Packet::Announcement(Announcement { from: None, to: group, payload: b"hi" }),
                b"\xfa\xff\xe0\0\x02\x3c\x11\x5dhi",
            ),
        ] {
            assert_eq!((&packet.encode()[..], Packet::decode(bytes)), (bytes, Some(packet)));
        }
        let extended = Packet::decode(b"\xf9\x02\0\0\0\0\0\0\0\0 and more");
        assert_eq!(extended, Some(Packet::Ports(two)));
    }

    #[test]
    fn no_text_is_a_packet() {
        for first in char::MIN..=char::MAX {
            assert_eq!(Packet::decode(format!("{first}text").as_bytes()), None);
        }
    }
}
