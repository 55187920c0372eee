//! Which room a join request leads to, and on what terms. It decides, and changes nothing.

use std::time::Instant;

use super::Rules;
use super::blocklist::Blocklist;
use super::directory::Directory;
use super::quotas::Quotas;
use super::room::{Member, Room};
use super::tickets::Tickets;
use crate::crypto::{Bearer, Dates, Pass, Place};
use crate::handoff::{Endpoint, RoomIndex};
use crate::limits::is_reached;
use crate::meter::Meter;
use crate::wire::{CloseCode, Join, MemberId, Name, PublicKey, Slot};

/// A code, and words for people where the code alone would not tell them what to do.
#[derive(Clone, Debug)]
pub(super) struct Refusal(pub CloseCode, pub String);

impl From<CloseCode> for Refusal {
    fn from(code: CloseCode) -> Refusal {
        Refusal(code, String::new())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Destination {
    Existing(RoomIndex),
    New,
    /// An earlier room with this id comes back, in the room that newcomers opened if they did.
    /// Only a member who has been running all along shows that the room lived until the restart.
    Restored(u64, Option<RoomIndex>),
}

/// Who has the applicant's name in that room, or the last seat.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    Nobody,
    /// The applicant itself, which takes its seat back.
    Itself(Slot),
    /// Another process of the same member, which gives its seat up to a token.
    Predecessor(Slot),
    /// Someone who got in first after a restart, and must give way to a ticket for this reason.
    Newcomer(Slot, CloseCode),
}

pub(super) struct Terms {
    pub name: Name,
    pub destination: Destination,
    pub obstacle: Obstacle,
    /// The id from the applicant's ticket, if that is honoured.
    pub id: Option<MemberId>,
    /// Of two who want one place after a restart, the higher gets it: the expiry of a ticket for
    /// this room from before the restart, or else 0.
    pub seniority: u64,
    /// Of the token that it joins with, or joined with once.
    pub token: Option<Dates>,
}

pub(super) struct Judge<'a> {
    pub now: Instant,
    /// Seconds since 1970.
    pub wall: u64,
    pub rules: &'a Rules,
    pub rooms: &'a Directory,
    pub tickets: &'a Tickets,
    pub quotas: &'a Quotas,
    pub blocklist: &'a Blocklist,
    pub meter: &'a Meter,
    pub members: usize,
}

/// A request, and what its ticket and token have been found to say.
struct Case<'a> {
    join: &'a Join,
    identity: &'a PublicKey,
    name: &'a Name,
    /// The applicant has been running all along.
    live: bool,
    place: Option<Place>,
    /// The same, if it is from before a restart and still counts. Of a member that this run has
    /// seated, the server knows that absence means leaving.
    returning: Option<Place>,
    token: Option<Dates>,
}

impl Judge<'_> {
    pub fn terms(
        &self,
        join: &Join,
        identity: &PublicKey,
        from: &Endpoint,
    ) -> Result<Terms, Refusal> {
        if self.blocklist.is_banned(from.remote.ip()) {
            return Err(CloseCode::BANNED.into());
        }
        let pass = self.pass(join);
        let good_pass = pass.as_ref().ok().and_then(Option::as_ref);
        let name = good_pass.map_or(&join.name, |pass| &pass.name);
        let live = join.claim.as_ref().is_some_and(|claim| claim.live);
        let place = self.place(join, Bearer { identity, room: &join.room, name }, live)?;
        let in_grace = !self.tickets.grace(self.now).is_zero();
        let returning =
            place.filter(|&place| !self.tickets.is_of_this_run(place) && (live || in_grace));
        let token = good_pass.map(|pass| pass.dates);
        let case = Case { join, identity, name, live, place, returning, token };

        let (destination, id, is_its_room) = self.destination(&case, in_grace);
        let seniority =
            returning.filter(|_| in_grace && is_its_room).map_or(0, |place| place.expires);
        let room = match destination {
            Destination::Existing(index) | Destination::Restored(_, Some(index)) => {
                Some(&self.rooms[index])
            }
            _ => None,
        };
        let obstacle = self.obstacle(&case, room, seniority);

        // Expiry stops new joins, and whoever has a place to take back is not new. Others learn
        // nothing of the room without a token.
        let resumes = live
            || matches!(obstacle, Ok(Obstacle::Itself(_)))
            || returning.is_some() && is_its_room;
        if let (Err(refusal), false) = (&pass, resumes) {
            return Err(refusal.clone());
        }
        let token = token.or(place.and_then(|place| place.token));
        let terms =
            Terms { name: name.clone(), destination, obstacle: obstacle?, id, seniority, token };
        self.check_quotas(&terms, from)?;
        Ok(terms)
    }

    /// `None` on an open server.
    fn pass(&self, join: &Join) -> Result<Option<Pass>, Refusal> {
        if self.rules.token_keys.is_empty() {
            return Ok(None);
        }
        let bad = |reason: &str| Refusal(CloseCode::BAD_TOKEN, reason.into());
        let token = join.token.as_deref();
        let token = token
            .ok_or(bad("there is none, and this server demands one from the game's backend"))?;
        let pass = Pass::check(token, &self.rules.token_keys, self.wall).map_err(bad)?;
        if pass.room != join.room {
            Err(bad("it is for another room; join the one that it names"))
        } else if pass.name != join.name && !join.unnamed {
            Err(bad("it is for another name; give none, and the token's is used"))
        } else if self.blocklist.voids_token(&join.room, &pass.name, pass.dates) {
            Err(bad("its member has been removed from the room; get a newer one"))
        } else {
            Ok(Some(pass))
        }
    }

    /// What the ticket says, if there is a good one.
    fn place(
        &self,
        join: &Join,
        bearer: Bearer<'_>,
        live: bool,
    ) -> Result<Option<Place>, CloseCode> {
        let claim = join.claim.as_ref();
        match claim.and_then(|claim| self.tickets.check(self.now, bearer, &claim.ticket)) {
            Some(place) => {
                let voided = self.blocklist.voids_ticket(bearer.room, bearer.name, place.expires);
                voided.map_or(Ok(Some(place)), Err)
            }
            None if live => Err(CloseCode::BAD_TICKET),
            None => Ok(None),
        }
    }

    /// Also gives the id that the applicant keeps, and whether the room is that of its ticket.
    fn destination(
        &self,
        case: &Case<'_>,
        in_grace: bool,
    ) -> (Destination, Option<MemberId>, bool) {
        let named = self.rooms.named(case.join.room.as_str());
        let ticketed =
            case.place.and_then(|place| Some((self.rooms.with_id(place.room_id)?, place)));
        match (ticketed, case.returning, named) {
            (Some((index, place)), ..) => (Destination::Existing(index), Some(place.member), true),
            (None, Some(place), Some(index)) if !case.live => {
                (Destination::Existing(index), Some(place.member), false)
            }
            (None, Some(place), _) => {
                let opened = named.filter(|&index| in_grace && !self.rooms[index].restored);
                (Destination::Restored(place.room_id, opened), Some(place.member), true)
            }
            (None, None, _) => (named.map_or(Destination::New, Destination::Existing), None, false),
        }
    }

    fn obstacle(
        &self,
        case: &Case<'_>,
        room: Option<&Room>,
        seniority: u64,
    ) -> Result<Obstacle, CloseCode> {
        let members = || room.into_iter().flat_map(Room::members);
        let slot = |member: &Member| member.profile.seat.slot;
        let Some(holder) = members().find(|member| member.profile.name == *case.name) else {
            if case.live && case.returning.is_none() {
                return Err(CloseCode::TIMED_OUT);
            }
            if !is_reached(self.rules.limits.room_size, members().count()) {
                return Ok(Obstacle::Nobody);
            }
            let newcomer = members().find(|member| member.seniority == 0 && seniority > 0);
            return Ok(Obstacle::Newcomer(
                slot(newcomer.ok_or(CloseCode::ROOM_FULL)?),
                CloseCode::ROOM_FULL,
            ));
        };
        let holder_is_newer = |token: Option<Dates>| {
            holder.token.zip(token).is_some_and(|(held, own)| held.is_newer_than(own))
        };
        let has_its_id = case.place.is_some_and(|place| place.member == holder.profile.id);
        if holder.identity == *case.identity {
            match case.live && holder.profile.path_key != case.join.path_key {
                true => Err(CloseCode::REPLACED),
                false => Ok(Obstacle::Itself(slot(holder))),
            }
        } else if case.token.is_some() && !holder_is_newer(case.token) {
            Ok(Obstacle::Predecessor(slot(holder)))
        } else if case.live && case.returning.is_none() {
            Err(if has_its_id { CloseCode::REPLACED } else { CloseCode::TIMED_OUT })
        } else if holder_is_newer(case.place.and_then(|place| place.token)) {
            Err(CloseCode::REPLACED)
        } else if holder.seniority < seniority {
            Ok(Obstacle::Newcomer(slot(holder), CloseCode::NAME_TAKEN))
        } else {
            Err(CloseCode::NAME_TAKEN)
        }
    }

    fn check_quotas(&self, terms: &Terms, from: &Endpoint) -> Result<(), CloseCode> {
        let (limits, origin) = (&self.rules.limits, from.origin());
        let opens_a_room = matches!(terms.destination, Destination::New);
        if matches!(terms.obstacle, Obstacle::Itself(_) | Obstacle::Predecessor(_)) {
            Ok(())
        } else if self.quotas.has_all_its_members(origin, limits)
            || opens_a_room && self.quotas.has_all_its_rooms(origin, limits)
        {
            Err(CloseCode::ADDRESS_LIMIT)
        // The server had room for a senior member before the restart.
        } else if terms.seniority == 0 && is_reached(limits.members, self.members)
            || opens_a_room && is_reached(limits.rooms, self.rooms.len())
        {
            Err(CloseCode::SERVER_FULL)
        } else if opens_a_room && self.meter.is_nearly_spent() {
            Err(CloseCode::OVER_BUDGET)
        } else {
            Ok(())
        }
    }
}
