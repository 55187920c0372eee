//! Which room a join request leads to, and on what terms. It decides, and changes nothing.
//!
//! `credentials` reads the request's token and ticket, `charter` works out the room's settings and
//! the applicant's part in it, and `seats` finds who is in its way.

mod charter;
mod credentials;
mod seats;

use std::time::Instant;

pub(super) use charter::Charter;
use credentials::Case;
pub(super) use seats::Obstacle;

use super::Rules;
use super::blocklist::Blocklist;
use super::cluster::{Lineage, Purpose};
use super::directory::Directory;
use super::quotas::Quotas;
use super::tickets::Tickets;
use crate::crypto::Dates;
use crate::handoff::{Endpoint, RoomIndex};
use crate::limits::is_reached;
use crate::meter::Meter;
use crate::wire::{CloseCode, Join, MemberId, Name, PublicKey};

/// A code, and words for people where the code alone would not tell them what to do.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub code: CloseCode,
    pub text: String,
    /// Who has the place that was asked for, and may have crashed.
    pub doubted: Option<crate::wire::LinkId>,
}

impl Refusal {
    pub fn because(code: CloseCode, text: impl ToString) -> Refusal {
        Refusal { code, text: text.to_string(), doubted: None }
    }
}

impl From<CloseCode> for Refusal {
    fn from(code: CloseCode) -> Refusal {
        Refusal::because(code, "")
    }
}

#[derive(Clone, Copy)]
pub(super) enum Destination {
    Existing(RoomIndex),
    /// A room of the name that was asked for.
    New,
    /// A room with a new code.
    Created,
    /// An earlier room with this id comes back, in the room that newcomers opened if they did.
    /// Only a member who has been running all along shows that the room lived until the restart.
    Restored(u64, Option<RoomIndex>),
}

pub(super) struct Terms {
    pub name: Name,
    pub destination: Destination,
    pub charter: Charter,
    pub obstacle: Obstacle,
    /// The id from the applicant's ticket, if that is honoured.
    pub id: Option<MemberId>,
    /// Of two who want one place after a restart, the higher gets it: the expiry of a ticket for
    /// this room from before the restart, or else 0.
    pub seniority: u64,
    /// Of the newest token that it is known to have joined with, which a removal must void.
    pub token: Option<Dates>,
    /// The expiry of its ticket, if that is honoured.
    pub ticket_expires: Option<u64>,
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
    /// The most that its cluster has had; `None` on a lone server.
    pub nodes: Option<usize>,
    /// The rooms that last had this name, if the directory has just said.
    pub earlier: Lineage,
}

impl Judge<'_> {
    /// What the applicant may do if no node has its room. The directory is not troubled for those
    /// whom every node would refuse.
    pub fn purpose(
        &self,
        join: &Join,
        identity: &PublicKey,
        from: &Endpoint,
    ) -> Result<Purpose, Refusal> {
        let Case { pass, place, .. } = self.examine(join, identity, from)?;
        if place.is_some() {
            return Ok(Purpose::Open);
        }
        pass.map(|_| match &join.room {
            _ if join.create.is_some() => Purpose::Create,
            Some(name) if name.is_code() => Purpose::Find,
            _ => Purpose::Open,
        })
    }

    pub fn terms(
        &self,
        join: &Join,
        identity: &PublicKey,
        from: &Endpoint,
    ) -> Result<Terms, Refusal> {
        let mut case = self.examine(join, identity, from)?;
        let found = self.destination(&case);
        // A ticket for another room counts for no more than its member's id.
        let honoured = case
            .place
            .filter(|_| case.returning.is_some() || found.as_ref().is_ok_and(|&(_, own)| own));
        let (id, ticket_expires) = honoured.map(|place| (place.member, place.expires)).unzip();
        case.returning =
            case.returning.filter(|_| found.as_ref().is_ok_and(|&(_, is_its_room)| is_its_room));
        let room = match found {
            Ok((Destination::Existing(index) | Destination::Restored(_, Some(index)), _)) => {
                Some(&self.rooms[index])
            }
            _ => None,
        };

        // Expiry stops new joins, and whoever has a place to take back is not new. Others learn
        // nothing of the room without a token.
        let seated = room
            .and_then(|room| room.named(&case.name))
            .filter(|holder| holder.identity == *identity);
        if let (Err(refusal), false) =
            (&case.pass, case.live || seated.is_some() || case.returning.is_some())
        {
            return Err(refusal.clone());
        }
        let (destination, _) = found?;
        let seniority = case.returning.filter(|_| case.in_grace).map_or(0, |place| place.expires);
        let charter = Charter::draw_up(&case, room, destination)?;
        let obstacle = self.obstacle(&case, room, &charter, seniority)?;
        let earlier = [case.place.and_then(|place| place.token), seated.and_then(|own| own.token)];
        let tokens = case.token().into_iter().chain(earlier.into_iter().flatten());
        let token = tokens.reduce(|kept, next| if next.is_newer_than(kept) { next } else { kept });
        let terms = Terms {
            name: case.name,
            destination,
            charter,
            obstacle,
            id,
            seniority,
            token,
            ticket_expires,
        };
        self.check_quotas(&terms, from)?;
        Ok(terms)
    }

    /// Also says whether the room is that of the applicant's ticket.
    fn destination(&self, case: &Case<'_>) -> Result<(Destination, bool), CloseCode> {
        if let Some(index) = case.place.and_then(|place| self.rooms.with_id(place.room_id)) {
            return Ok((Destination::Existing(index), true));
        }
        let name = case.join.room.as_ref();
        let named = name.and_then(|name| self.rooms.named(name.as_str()));
        match (case.returning, named) {
            (Some(place), None) => Ok((Destination::Restored(place.room_id, None), true)),
            (Some(place), Some(index)) if case.live => {
                let room = &self.rooms[index];
                let opened = self.now < room.grace_ends && !room.restored
                    || room.awaits == Some(place.room_id);
                Ok((Destination::Restored(place.room_id, opened.then_some(index)), true))
            }
            _ if case.live => Err(CloseCode::TIMED_OUT),
            _ if case.join.create.is_some() => {
                // Its first handshake may have got through, though it never heard so.
                let created = self.rooms.created_by(case.identity);
                Ok((created.map_or(Destination::Created, Destination::Existing), false))
            }
            (_, Some(index)) => Ok((Destination::Existing(index), false)),
            _ if name.is_some_and(Name::is_code) => Err(CloseCode::NO_SUCH_ROOM),
            _ => Ok((Destination::New, false)),
        }
    }

    fn check_quotas(&self, terms: &Terms, from: &Endpoint) -> Result<(), CloseCode> {
        let (limits, origin) = (&self.rules.limits, from.origin());
        let opens_a_room = matches!(terms.destination, Destination::New | Destination::Created);
        // Each node may have let in its share of an address's members, who now come together.
        let shares = self.nodes.filter(|_| terms.seniority > 0).unwrap_or(1);
        if matches!(terms.obstacle, Obstacle::Itself(_)) {
            Ok(())
        } else if self.quotas.has_all_its_members(origin, limits, shares)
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
