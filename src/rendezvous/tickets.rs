//! When tickets are made, how long they last, and what they are worth just after a start.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use super::clock::Clock;
use super::room::{Member, Room};
use crate::crypto::{Bearer, KeyPair, Place, TicketKey};
use crate::handoff::MEMBER_TIMEOUT;

/// Each member gets a new ticket every this many ticks: five minutes.
pub(super) const RENEWAL_TICKS: usize = 300;

/// So a match survives a server that is away for up to ten minutes.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// For this long after a start, or after a room has come from another node, its members are expected
/// back. It is what a silent member gets in any case.
pub(super) const GRACE: Duration = MEMBER_TIMEOUT;

/// A clock that is further ahead than this is wrong, and must not make every ticket last longer.
const MAX_SKEW: Duration = Duration::from_secs(3600);

pub(super) struct Tickets {
    key: TicketKey,
    run: u64,
    /// It is never set again, so a later jump of the wall clock expires nothing.
    clock: Clock,
    /// It follows the start, and in a cluster each time that the directory has been away.
    pub grace_ends: Instant,
    /// New tickets expire after this, so that what has voided earlier ones does not void them.
    voided: u64,
    /// Rooms that have moved away, each with the time by which its tickets from here expire.
    disowned: BTreeMap<u64, u64>,
}

impl Tickets {
    pub fn new(clocks: (Instant, SystemTime), server: &KeyPair, run: u64) -> Tickets {
        let (key, clock) = (TicketKey::new(server), Clock::new(clocks));
        Tickets {
            key,
            run,
            clock,
            grace_ends: clocks.0 + GRACE,
            voided: 0,
            disowned: BTreeMap::new(),
        }
    }

    pub fn issue(&self, now: Instant, room: &Room, member: &Member) -> Vec<u8> {
        let bearer =
            Bearer { identity: &member.identity, room: &room.name, name: &member.profile.name };
        let place = Place {
            room_id: room.id,
            member: member.profile.id,
            run: self.run,
            expires: self.expiry(now),
            token: member.token,
            is_host: member.is_host,
            settings: room.settings,
            secret: room.secret,
        };
        self.key.issue(bearer, place)
    }

    /// Of a ticket that is made now.
    pub fn expiry(&self, now: Instant) -> u64 {
        (self.time(now) + LIFETIME.as_millis() as u64).max(self.voided + 1)
    }

    /// A time by which every ticket so far expires, and no later one.
    pub fn void_all_so_far(&mut self, now: Instant) -> u64 {
        self.voided = self.expiry(now);
        self.voided
    }

    /// Makes new tickets expire after this time, which may be from another node's clock.
    pub fn outlast(&mut self, now: Instant, time: u64) {
        let plausible = self.time(now) + (LIFETIME + MAX_SKEW).as_millis() as u64;
        self.voided = self.voided.max(time.min(plausible));
    }

    /// The room has moved away, so this run no longer knows who has left it.
    pub fn disown(&mut self, now: Instant, room_id: u64) {
        let until = self.void_all_so_far(now);
        self.disowned.insert(room_id, until);
    }

    pub fn sweep(&mut self, now: Instant) {
        let time = self.time(now);
        self.disowned.retain(|_, until| *until > time);
    }

    /// The place, if the ticket is genuine and has not expired.
    pub fn check(&self, now: Instant, bearer: Bearer<'_>, ticket: &[u8]) -> Option<Place> {
        self.key.read(bearer, ticket).filter(|place| place.expires > self.time(now))
    }

    /// Whether this run has seated the member, and so knows whether it has left since.
    pub fn is_of_this_run(&self, place: Place) -> bool {
        let disowned = self.disowned.get(&place.room_id);
        place.run == self.run && disowned.is_none_or(|&until| place.expires > until)
    }

    /// In milliseconds since 1970.
    pub fn time(&self, now: Instant) -> u64 {
        self.clock.wall(now)
    }
}
