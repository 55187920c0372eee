//! One other member of the room.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::byte_rate::ByteRate;
use super::liveness::Liveness;
use crate::crypto::KeyPair;
use crate::member::channels::PairInfo;
use crate::member::event::{Event, MemberInfo, Path, PathStats, Via};
use crate::member::messages::{Sender, SenderState};
use crate::member::output::Output;
use crate::member::paths::{DirectPath, OwnAddresses};
use crate::wire::{Echo, Features, MemberId, Party, PathStatus, Profile, RelayReason, Seat};

/// A leaver may be seated again for this long, in order to tell the server.
pub const GONE_AFTER_GOODBYE: Duration = Duration::from_millis(1500);

/// Where a [`Remote`] is in the roster's table. Unlike a slot, it outlives a link.
pub type RemoteIndex = usize;

/// This member, as far as its paths are concerned.
pub struct LocalMember {
    pub id: MemberId,
    pub path_key: KeyPair,
    pub relay_only: bool,
    pub is_browser: bool,
    pub addresses: OwnAddresses,
    pub server_rtt: Duration,
    pub server_jitter: Duration,
    /// As a percentage.
    pub server_loss: u8,
}

impl LocalMember {
    pub fn party(&self) -> Party {
        Party { id: self.id, path_key: *self.path_key.public() }
    }

    /// Why there can be no direct path with this member at all.
    pub fn bar_to(&self, other: &Profile) -> Option<RelayReason> {
        match () {
            () if self.relay_only => Some(RelayReason::RelayOnly),
            () if other.relay_only => Some(RelayReason::PeerRelayOnly),
            () if self.is_browser != other.features.has(Features::BROWSER) => {
                Some(RelayReason::BrowserAndNative)
            }
            () => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// On the roster of the present link, in the seat that its profile names.
    Seated,
    /// Known from an earlier link, and taken to have left at this time, once there is one.
    Absent(Option<Instant>),
}

/// `repr(C)` puts what each message needs, the end of the replay window, the liveness and the start
/// of the profile, side by side.
#[repr(C)]
pub struct Remote {
    pub sender: SenderState,
    pub liveness: Liveness,
    pub received: ByteRate,
    pub sent: ByteRate,
    pub profile: Profile,
    pub presence: Presence,
    /// Its seat on the node that the room is leaving, while the link to that is kept.
    pub former_seat: Option<Seat>,
    /// `None` if there is a [bar](LocalMember::bar_to).
    pub direct: Option<Box<DirectPath>>,
    /// Its paths have nothing due before this.
    pub due: Option<Instant>,
    /// It has said directly that it is leaving, so the server may never say so.
    pub has_said_goodbye: bool,
    /// What the game was last told of the path to it.
    told: Option<(Option<SocketAddr>, Option<RelayReason>)>,
}

impl Remote {
    pub fn new(
        now: Instant,
        profile: Profile,
        direct: Option<Box<DirectPath>>,
        sender: SenderState,
    ) -> Remote {
        Remote {
            liveness: Liveness::new(now),
            received: ByteRate::default(),
            sent: ByteRate::default(),
            profile,
            presence: Presence::Absent(None),
            former_seat: None,
            direct,
            due: None,
            has_said_goodbye: false,
            told: None,
            sender,
        }
    }

    pub fn party(&self) -> Party {
        Party { id: self.profile.id, path_key: self.profile.path_key }
    }

    pub fn pair_info(&self, own: &LocalMember) -> PairInfo {
        PairInfo {
            own: own.party(),
            theirs: self.party(),
            rtt: self.path(own).rtt,
            relayed_rtt: self.relayed_rtt(own),
        }
    }

    /// What this member hears of the other.
    pub fn echo(&self) -> Option<Echo> {
        self.direct.as_ref()?.echo()
    }

    pub fn relayed_rtt(&self, own: &LocalMember) -> Duration {
        own.server_rtt + Duration::from_millis(self.profile.rtt_ms.into())
    }

    pub fn path(&self, own: &LocalMember) -> Path {
        let direct = self.direct.as_deref();
        let address = direct.and_then(|direct| direct.prober.address());
        let reason = || match direct {
            Some(direct) => direct.reason(),
            None => own.bar_to(&self.profile).unwrap_or(RelayReason::Unreachable),
        };
        Path {
            via: if address.is_some() { Via::Direct } else { Via::Relay },
            address,
            reason: address.is_none().then(reason),
            rtt: direct.and_then(DirectPath::rtt).unwrap_or(self.relayed_rtt(own)),
        }
    }

    /// Tells the game of the path, if more than its round-trip time has changed.
    pub fn announce_path(&mut self, own: &LocalMember, out: &mut Output) {
        let path = self.path(own);
        if self.told.replace((path.address, path.reason)) != self.told {
            out.emit(Event::Path { to: self.profile.id, path });
        }
    }

    /// The longest that a recent message may take, directly or relayed. A path that is direct in this
    /// direction only has not been measured.
    pub fn flight(&self, own: &LocalMember) -> Option<Duration> {
        let direct = match self.path(own).via {
            Via::Direct => self.direct.as_ref()?.rtt()?,
            Via::Relay => Duration::ZERO,
        };
        Some(direct.max(self.relayed_rtt(own)))
    }

    pub fn status(&self, own: &LocalMember) -> PathStatus {
        let Path { reason, rtt, .. } = self.path(own);
        PathStatus {
            reason,
            rtt: u16::try_from(rtt.as_micros() / 100).unwrap_or(u16::MAX),
            incoming_loss: self.direct.as_ref().and_then(|direct| direct.hearing.loss()),
        }
    }

    /// `time` is as for [`ByteRate`].
    pub fn stats(&self, time: Duration, own: &LocalMember) -> PathStats {
        let (direct, theirs) = (self.direct.as_deref(), self.profile.quality);
        let heard = direct.filter(|direct| direct.echo().is_some_and(|echo| echo.counts));
        let arriving = |loss: u8| 100 - u32::from(loss.min(100));
        let relayed_loss =
            100 - (arriving(own.server_loss) * arriving(theirs.loss_percent) + 50) / 100;
        let relayed_jitter = own.server_jitter + Duration::from_millis(theirs.jitter_ms.into());
        PathStats {
            loss_percent: heard
                .map_or(relayed_loss as u8, |direct| direct.hearing.loss().unwrap_or(0)),
            jitter: direct.filter(|it| it.rtt().is_some()).map_or(relayed_jitter, |it| it.jitter),
            sent_bytes_per_second: self.sent.per_second(time),
            received_bytes_per_second: self.received.per_second(time),
        }
    }

    pub fn info(
        &self,
        now: Instant,
        own: &LocalMember,
        unacknowledged: usize,
        stats: PathStats,
    ) -> MemberInfo {
        let heard = self.echo().is_some_and(|echo| echo.counts);
        MemberInfo {
            id: self.profile.id,
            name: self.profile.name.as_str().to_owned(),
            path: self.path(own),
            incoming: if heard { Via::Direct } else { Via::Relay },
            unacknowledged,
            since_heard: now.duration_since(self.liveness.heard_at),
            is_silent: self.liveness.is_silent,
            may_host: self.profile.may_host,
            is_browser: self.profile.features.has(Features::BROWSER),
            stats,
        }
    }
}

impl Sender for (&LocalMember, &mut Remote) {
    fn id(&self) -> MemberId {
        self.1.profile.id
    }

    fn state(&mut self) -> &mut SenderState {
        &mut self.1.sender
    }

    fn parties(&self) -> (Party, Party) {
        (self.0.party(), self.1.party())
    }

    fn pair_info(&self) -> PairInfo {
        self.1.pair_info(self.0)
    }
}
