//! When tickets are made, how long they last, and what they are worth just after a start.

use std::time::{Duration, Instant, SystemTime};

use crate::crypto::{Bearer, KeyPair, Place, TicketKey};
use crate::handoff::MEMBER_TIMEOUT;
use crate::wire::MemberId;

/// Each member gets a new ticket every this many ticks: five minutes.
pub(super) const RENEWAL_TICKS: usize = 300;

/// So a match survives a server that is away for up to ten minutes.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// For this long after a start, members of earlier rooms are expected back. It is what a silent
/// member gets in any case.
const GRACE: Duration = MEMBER_TIMEOUT;

pub(super) struct Tickets {
    key: TicketKey,
    run: u64,
    /// The wall clock is read once, so a later jump of it expires nothing.
    started: (Instant, Duration),
}

impl Tickets {
    pub fn new((now, wall): (Instant, SystemTime), server: &KeyPair, run: u64) -> Tickets {
        let since_1970 = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Tickets { key: TicketKey::new(server), run, started: (now, since_1970) }
    }

    pub fn issue(
        &self,
        now: Instant,
        bearer: Bearer<'_>,
        room_id: u64,
        member: MemberId,
    ) -> Vec<u8> {
        let expires = (self.since_1970(now) + LIFETIME).as_secs();
        self.key.issue(bearer, Place { room_id, member, run: self.run, expires })
    }

    /// The place, if the ticket is genuine and has not expired.
    pub fn check(&self, now: Instant, bearer: Bearer<'_>, ticket: &[u8]) -> Option<Place> {
        self.key.read(bearer, ticket).filter(|place| place.expires > self.since_1970(now).as_secs())
    }

    /// Whether this run has seated the member, and so knows whether it has left since.
    pub fn is_of_this_run(&self, place: Place) -> bool {
        place.run == self.run
    }

    /// What is left of the time in which absence is not leaving.
    pub fn grace(&self, now: Instant) -> Duration {
        (self.started.0 + GRACE).saturating_duration_since(now)
    }

    fn since_1970(&self, now: Instant) -> Duration {
        self.started.1 + now.duration_since(self.started.0)
    }
}
