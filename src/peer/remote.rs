//! One other member of the room.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::candidates::Whereabouts;
use super::direct::Direct;
use super::output::Output;
use super::{Event, MemberInfo, Path, Via};
use crate::crypto::{KeyPair, ReplayWindow};
use crate::drops::Dropped;
use crate::wire::{Echo, MAX_MESSAGE, MemberId, Parcel, PathStatus, Profile, RelayReason};

/// This member, as far as its paths are concerned.
pub(super) struct Own {
    pub id: MemberId,
    pub path_key: KeyPair,
    pub relay_only: bool,
    pub whereabouts: Whereabouts,
    pub server_rtt: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    /// On the roster of the present link, in the seat that its profile names.
    Seated,
    /// Known from an earlier link, and taken to have left at this time, once there is one.
    Absent(Option<Instant>),
}

/// `repr(C)` puts what each message needs, the end of the window and the start of the profile, side
/// by side.
#[repr(C)]
pub(super) struct Remote {
    /// Its message numbers. A relayed copy may trail a direct one by 4,032 messages.
    pub seen: ReplayWindow<64>,
    pub profile: Profile,
    pub presence: Presence,
    /// `None` if either member is relay-only.
    pub direct: Option<Box<Direct>>,
    /// Its paths have nothing due before this.
    pub due: Option<Instant>,
    /// What the game was last told of the path to it.
    told: Option<(Option<SocketAddr>, Option<RelayReason>)>,
}

impl Remote {
    pub fn new(profile: Profile, direct: Option<Box<Direct>>, seen: ReplayWindow<64>) -> Remote {
        Remote { profile, presence: Presence::Absent(None), direct, due: None, told: None, seen }
    }

    /// Gives the game the message in a parcel, unless a copy has come before.
    pub fn deliver(&mut self, via: Via, parcel: &[u8], out: &mut Output) {
        match Parcel::decode(parcel) {
            Ok(Some(parcel)) if parcel.message.len() > MAX_MESSAGE => {
                out.drops.count(Dropped::Oversized)
            }
            Ok(Some(parcel)) if self.seen.accept(parcel.number) => {
                out.emit(Event::Message {
                    from: self.profile.id,
                    via,
                    data: parcel.message.into(),
                });
            }
            Ok(Some(_)) => out.drops.count(Dropped::Duplicate),
            Ok(None) => out.drops.count(Dropped::Unexpected),
            Err(malformed) => out.drops.count(malformed.into()),
        }
    }

    /// What this member hears of the other.
    pub fn echo(&self) -> Option<Echo> {
        self.direct.as_ref()?.echo()
    }

    pub fn relayed_rtt(&self, own: &Own) -> Duration {
        own.server_rtt + Duration::from_millis(self.profile.rtt_ms.into())
    }

    fn path(&self, own: &Own) -> Path {
        let direct = self.direct.as_deref();
        let address = direct.and_then(|direct| direct.prober.address());
        let reason = || match direct {
            Some(direct) => direct.reason(),
            None if own.relay_only => RelayReason::RelayOnly,
            None if self.profile.relay_only => RelayReason::PeerRelayOnly,
            None => RelayReason::Unreachable,
        };
        Path {
            via: if address.is_some() { Via::Direct } else { Via::Relay },
            address,
            reason: address.is_none().then(reason),
            rtt: direct.and_then(Direct::rtt).unwrap_or(self.relayed_rtt(own)),
        }
    }

    /// Tells the game of the path, if more than its round-trip time has changed.
    pub fn announce_path(&mut self, own: &Own, out: &mut Output) {
        let path = self.path(own);
        if self.told.replace((path.address, path.reason)) != self.told {
            out.emit(Event::Path { to: self.profile.id, path });
        }
    }

    /// The longest that a recent message may take, by either way. A path that is direct in this
    /// direction only has not been measured.
    pub fn flight(&self, own: &Own) -> Option<Duration> {
        let direct = match self.path(own).via {
            Via::Direct => self.direct.as_ref()?.rtt()?,
            Via::Relay => Duration::ZERO,
        };
        Some(direct.max(self.relayed_rtt(own)))
    }

    pub fn status(&self, own: &Own) -> PathStatus {
        let Path { reason, rtt, .. } = self.path(own);
        PathStatus {
            reason,
            rtt: u16::try_from(rtt.as_micros() / 100).unwrap_or(u16::MAX),
            incoming_loss: self.direct.as_ref().and_then(|direct| direct.hearing.loss()),
        }
    }

    pub fn info(&self, own: &Own) -> MemberInfo {
        let heard = self.echo().is_some_and(|echo| echo.counts);
        MemberInfo {
            id: self.profile.id,
            name: self.profile.name.as_str().to_owned(),
            path: self.path(own),
            incoming: if heard { Via::Direct } else { Via::Relay },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Name, Seat};

    #[test]
    fn a_message_past_the_limit_does_not_reach_the_game() {
        let profile = Profile {
            seat: Seat { slot: 0, generation: 1 },
            id: MemberId(1),
            path_key: [1; 32],
            relay_only: true,
            rtt_ms: 0,
            name: Name::new("A").unwrap(),
            candidates: Vec::new(),
        };
        let mut remote = Remote::new(profile, None, ReplayWindow::default());
        let mut out = Output::new(([192, 0, 2, 1], 1).into());
        remote.deliver(Via::Relay, &Parcel { number: 0, message: &[0; 1101] }.encode(), &mut out);
        assert_eq!((out.events.len(), out.drops.get(Dropped::Oversized)), (0, 1));
    }
}
