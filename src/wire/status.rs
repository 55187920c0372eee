//! How a member's paths are doing, which it tells the server only when an operator asks.

use bytes::{Buf, BufMut};

use super::{Malformed, Slot, SlotSet};

/// A loss that has not been measured.
const UNKNOWN: u8 = u8::MAX;

/// The body of a status frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// The percentage of the server's recent datagrams that the member missed.
    pub loss: u8,
    /// One for each other member, in rising order of slots.
    pub paths: Vec<(Slot, PathStatus)>,
}

/// What a member knows of the two paths between it and another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathStatus {
    /// Why the path to the other is relayed; `None` if it is direct.
    pub reason: Option<RelayReason>,
    /// In tenths of a millisecond, saturating.
    pub rtt: u16,
    /// The percentage of the other's recent direct datagrams that the member missed.
    pub incoming_loss: Option<u8>,
}

impl Status {
    /// The body, for [`Frame::Status`](super::Frame::Status).
    pub fn encode(&self) -> Vec<u8> {
        let mut body = vec![self.loss];
        self.paths.iter().map(|&(slot, _)| slot).collect::<SlotSet>().put(&mut body);
        for (_, path) in &self.paths {
            body.put_u8(path.reason.map_or(0, |reason| reason as u8));
            body.put_u16(path.rtt);
            body.put_u8(path.incoming_loss.unwrap_or(UNKNOWN));
        }
        body
    }

    /// Reads a body.
    pub fn decode(mut body: &[u8]) -> Result<Status, Malformed> {
        let loss = body.try_get_u8()?.min(100);
        let paths = SlotSet::take(&mut body)?.into_iter().map(|slot| {
            let path = PathStatus {
                reason: RelayReason::from_code(body.try_get_u8()?),
                rtt: body.try_get_u16()?,
                incoming_loss: Some(body.try_get_u8()?).filter(|&loss| loss <= 100),
            };
            Ok((slot, path))
        });
        Ok(Status { loss, paths: paths.collect::<Result<_, Malformed>>()? })
    }
}

/// Why a path is relayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelayReason {
    /// A direct path is still being looked for.
    Probing = 1,
    /// No probe has got through the other member's NAT or firewall.
    Unreachable,
    /// Small probes get through, but full-size ones do not.
    FullSizeBlocked,
    /// The direct path has stopped working.
    Lost,
    /// The direct path loses too much, or keeps failing.
    Lossy,
    /// The relay is clearly and lastingly quicker.
    Slower,
    /// This member is relay-only, by its own wish or the server's.
    RelayOnly,
    /// The other member joined relay-only.
    PeerRelayOnly,
    /// One of the two plays in a browser, and the other does not.
    BrowserAndNative,
}

impl RelayReason {
    /// A name for logs and JSON that will not change, such as `unreachable`.
    pub fn as_str(self) -> &'static str {
        match self {
            RelayReason::Probing => "probing",
            RelayReason::Unreachable => "unreachable",
            RelayReason::FullSizeBlocked => "full_size_blocked",
            RelayReason::Lost => "lost",
            RelayReason::Lossy => "lossy",
            RelayReason::Slower => "slower",
            RelayReason::RelayOnly => "relay_only",
            RelayReason::PeerRelayOnly => "peer_relay_only",
            RelayReason::BrowserAndNative => "browser_and_native",
        }
    }

    /// A reason from a later version is read as the most general one.
    fn from_code(code: u8) -> Option<RelayReason> {
        use RelayReason::*;
        let all = [
            Probing,
            Unreachable,
            FullSizeBlocked,
            Lost,
            Lossy,
            Slower,
            RelayOnly,
            PeerRelayOnly,
            BrowserAndNative,
        ];
        (code != 0)
            .then(|| all.into_iter().find(|&reason| reason as u8 == code).unwrap_or(Unreachable))
    }
}

impl std::fmt::Display for RelayReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            RelayReason::Probing => "looking for a direct path",
            RelayReason::Unreachable => "no probe gets through",
            RelayReason::FullSizeBlocked => "the direct path drops full-size datagrams",
            RelayReason::Lost => "the direct path stopped working",
            RelayReason::Lossy => "the direct path is unreliable",
            RelayReason::Slower => "the direct path is much slower",
            RelayReason::RelayOnly => "you are relay-only",
            RelayReason::PeerRelayOnly => "they are relay-only",
            RelayReason::BrowserAndNative => "only one of you plays in a browser",
        })
    }
}
