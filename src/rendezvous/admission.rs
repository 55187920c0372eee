//! Which room a join request leads to, and on what terms. It decides, and changes nothing.

use std::time::Instant;

use super::Rules;
use super::directory::Directory;
use super::room::Origin;
use super::tickets::Tickets;
use crate::crypto::Bearer;
use crate::handoff::RoomIndex;
use crate::wire::{CloseCode, Join, MemberId, PublicKey, Slot};

pub(super) enum Destination {
    Existing(RoomIndex),
    New,
    /// An earlier room with this id comes back, in the room that newcomers opened if they did.
    /// Only a member who has been running all along shows that the room lived until the restart.
    Restored(u64, Option<RoomIndex>),
}

/// Who has the applicant's name in that room, or the last seat.
pub(super) enum Obstacle {
    Nobody,
    /// The applicant itself, which takes its seat back.
    Itself(Slot),
    /// Someone who got in first after a restart, and must give way to a ticket for this reason.
    Newcomer(Slot, CloseCode),
}

pub(super) struct Terms {
    pub destination: Destination,
    pub obstacle: Obstacle,
    /// The id from the applicant's ticket, if that is honoured.
    pub id: Option<MemberId>,
    /// Of two who want one place after a restart, the higher gets it: the expiry of a ticket for
    /// this room from before the restart, or else 0.
    pub seniority: u64,
}

pub(super) struct Judge<'a> {
    pub now: Instant,
    pub rules: Rules,
    pub rooms: &'a Directory,
    pub tickets: &'a Tickets,
    pub members: usize,
}

impl Judge<'_> {
    pub fn terms(&self, join: &Join, identity: &PublicKey) -> Result<Terms, CloseCode> {
        let live = join.claim.as_ref().is_some_and(|claim| claim.live);
        let bearer = Bearer { identity, room: &join.room, name: &join.name };
        let place = join
            .claim
            .as_ref()
            .and_then(|claim| self.tickets.check(self.now, bearer, &claim.ticket));
        if live && place.is_none() {
            return Err(CloseCode::BAD_TICKET);
        }
        // Of a member that this run has seated, it knows that absence means leaving.
        let returning = place.filter(|&place| !self.tickets.is_of_this_run(place));
        let in_grace = !self.tickets.grace(self.now).is_zero();
        let named = self.rooms.named(join.room.as_str());

        let ticketed_room = place.and_then(|place| self.rooms.with_id(place.room_id));
        let (destination, id) = match (ticketed_room, returning.filter(|_| live || in_grace)) {
            (Some(index), _) => (Destination::Existing(index), place.map(|place| place.member)),
            (None, Some(place)) if !live && named.is_some() => {
                (named.map_or(Destination::New, Destination::Existing), Some(place.member))
            }
            (None, Some(place)) => {
                let opened =
                    named.filter(|&index| in_grace && self.rooms[index].origin == Origin::Joined);
                (Destination::Restored(place.room_id, opened), Some(place.member))
            }
            (None, None) => (named.map_or(Destination::New, Destination::Existing), None),
        };
        let room = match destination {
            Destination::Existing(index) | Destination::Restored(_, Some(index)) => {
                Some(&self.rooms[index])
            }
            _ => None,
        };

        let is_its_room =
            ticketed_room.is_some() || matches!(destination, Destination::Restored(..));
        let seniority =
            returning.filter(|_| in_grace && is_its_room).map_or(0, |place| place.expires);
        let holder =
            room.and_then(|room| room.members().find(|member| member.profile.name == join.name));
        let obstacle = match holder {
            Some(same)
                if same.identity == *identity && live && same.profile.path_key != join.path_key =>
            {
                return Err(CloseCode::REPLACED);
            }
            Some(same) if same.identity == *identity => Obstacle::Itself(same.profile.seat.slot),
            _ if live && returning.is_none() => return Err(CloseCode::TIMED_OUT),
            Some(other) if other.seniority < seniority => {
                Obstacle::Newcomer(other.profile.seat.slot, CloseCode::NAME_TAKEN)
            }
            Some(_) => return Err(CloseCode::NAME_TAKEN),
            None if room.is_some_and(|room| room.members().count() >= self.rules.room_size) => {
                let mut members = room.into_iter().flat_map(|room| room.members());
                let newcomer = members.find(|member| member.seniority == 0 && seniority > 0);
                Obstacle::Newcomer(
                    newcomer.ok_or(CloseCode::ROOM_FULL)?.profile.seat.slot,
                    CloseCode::ROOM_FULL,
                )
            }
            // There was room for it before the restart.
            None if self.members >= self.rules.members && seniority == 0 => {
                return Err(CloseCode::SERVER_FULL);
            }
            None => Obstacle::Nobody,
        };
        Ok(Terms { destination, obstacle, id, seniority })
    }
}
