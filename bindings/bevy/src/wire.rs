//! What the two ends of a session send each other.
//!
//! A packet is an unreliable message: the session's id, and then aeronet's bytes. All else is a reliable
//! message on [`CONTROL_CHANNEL`]: a type, the session's id, and a body. A later release may add
//! types, and a body to a type that has none, since those are skipped.

use std::hash::{BuildHasher, RandomState};

use aeronet_io::bytes::Bytes;

/// The reliable channel that opens and ends sessions. The game may use all the others.
pub const CONTROL_CHANNEL: u8 = 255;

/// The most bytes in a session's packet, so that each travels in one datagram on every path.
pub const MTU: usize = pinhole::MAX_UNSPLIT_MESSAGE - size_of::<SessionId>();

/// The most bytes of a reason for disconnecting that reach the other side.
pub const MAX_REASON: usize = 1024;

const CONNECT: u8 = 0;
const ACCEPT: u8 = 1;
const DISCONNECT: u8 = 2;

/// A game that restarts with its ticket keeps its member's id, and is sent its old session's packets until
/// the other side has noticed. This id keeps them out of the new session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionId([u8; 4]);

impl SessionId {
    /// It only has to differ from the last one, and need not be secret.
    pub fn random() -> SessionId {
        SessionId((RandomState::new().hash_one(()) as u32).to_be_bytes())
    }
}

#[derive(Debug)]
pub(crate) enum Frame {
    Packet(Bytes),
    /// From a guest, who chooses the session's id.
    Connect,
    /// From the host.
    Accept,
    /// From either, with the reason.
    Disconnect(String),
}

impl Frame {
    /// The reliable channel to send on, if any, and the message.
    pub fn encode(&self, SessionId(id): SessionId) -> (Option<u8>, Vec<u8>) {
        let (kind, body) = match self {
            Frame::Packet(payload) => return (None, [&id[..], payload].concat()),
            Frame::Connect => (CONNECT, ""),
            Frame::Accept => (ACCEPT, ""),
            Frame::Disconnect(reason) => (DISCONNECT, truncated(reason)),
        };
        (Some(CONTROL_CHANNEL), [&[kind], &id[..], body.as_bytes()].concat())
    }

    pub fn decode(is_reliable: bool, message: Vec<u8>) -> Option<(SessionId, Frame)> {
        if !is_reliable {
            let id = *message.first_chunk()?;
            return Some((SessionId(id), Frame::Packet(Bytes::from(message).slice(id.len()..))));
        }
        let (&kind, rest) = message.split_first()?;
        let (&id, body) = rest.split_first_chunk()?;
        let frame = match kind {
            CONNECT => Frame::Connect,
            ACCEPT => Frame::Accept,
            DISCONNECT => Frame::Disconnect(truncated(&String::from_utf8_lossy(body)).into()),
            _ => return None,
        };
        Some((SessionId(id), frame))
    }
}

fn truncated(reason: &str) -> &str {
    &reason[..reason.floor_char_boundary(MAX_REASON)]
}
