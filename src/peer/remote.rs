//! One other member of the room.

use std::time::Duration;

use super::direct::Direct;
use super::output::Output;
use super::{Event, MemberInfo, Path, RelayReason, Via};
use crate::crypto::ReplayWindow;
use crate::drops::Dropped;
use crate::wire::{Echo, MAX_MESSAGE, Parcel, Profile};

pub(super) struct Remote {
    pub profile: Profile,
    /// `None` if either member is relay-only.
    pub direct: Option<Box<Direct>>,
    /// Its message numbers. A relayed copy may trail a direct one by 4,032 messages.
    seen: ReplayWindow<64>,
}

impl Remote {
    pub fn new(profile: Profile, direct: Option<Box<Direct>>) -> Remote {
        Remote { profile, direct, seen: ReplayWindow::default() }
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
        self.direct.as_ref()?.hearing.echo()
    }

    pub fn via(&self) -> Via {
        let address = self.direct.as_ref().and_then(|direct| direct.prober.address());
        if address.is_some() { Via::Direct } else { Via::Relay }
    }

    pub fn path(&self, relay_only: bool, server_rtt: Duration) -> Path {
        let direct = self.direct.as_deref();
        let address = direct.and_then(|direct| direct.prober.address());
        let reason = match direct {
            Some(direct) => direct.prober.reason(),
            None if relay_only => RelayReason::RelayOnly,
            None if self.profile.relay_only => RelayReason::PeerRelayOnly,
            None => RelayReason::Unreachable,
        };
        Path {
            via: self.via(),
            address,
            reason: address.is_none().then_some(reason),
            rtt: direct.and_then(Direct::rtt).unwrap_or(self.relayed_rtt(server_rtt)),
        }
    }

    fn relayed_rtt(&self, server_rtt: Duration) -> Duration {
        server_rtt + Duration::from_millis(self.profile.rtt_ms.into())
    }

    /// The longest that a recent message may take, by either way. A path that is direct in this
    /// direction only has not been measured.
    pub fn flight(&self, server_rtt: Duration) -> Option<Duration> {
        let direct = match self.via() {
            Via::Direct => self.direct.as_ref()?.rtt()?,
            Via::Relay => Duration::ZERO,
        };
        Some(direct.max(self.relayed_rtt(server_rtt)))
    }

    pub fn info(&self, path: Path) -> MemberInfo {
        let heard = self.echo().is_some_and(|echo| echo.counts);
        MemberInfo {
            id: self.profile.id,
            name: self.profile.name.as_str().to_owned(),
            path,
            incoming: if heard { Via::Direct } else { Via::Relay },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{MemberId, Name, Seat};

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
        let (mut remote, mut out) = (Remote::new(profile, None), Output::default());
        remote.deliver(Via::Relay, &Parcel { number: 0, message: &[0; 1101] }.encode(), &mut out);
        assert_eq!((out.events.len(), out.drops.get(Dropped::Oversized)), (0, 1));
    }
}
