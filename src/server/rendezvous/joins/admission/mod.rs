//! Whether a join request gets a seat, in which room and on what terms. It decides, and changes nothing.
//!
//! The checks come in the order of this table. Apart from these, a `handshake` can be put off by a
//! rate limit, and in a `cluster` the directory can be unavailable or know no such code.
//!
//! | Step | Question | Refusals |
//! |---|---|---|
//! | `password` | Does it know the server's password? | Password needed, wrong password, password limit, banned |
//! | `game` | Whose rooms are meant? | Bad request |
//! | `matching` | Which public room fits, if it asks for any? | No match |
//! | `lookup` | Must the cluster's directory be asked first? | Bad request |
//! | `credentials` | Who is it, by its token and its ticket? | Banned, removed, bad token, bad ticket |
//! | `standing` | Does its ticket still stand for a seat? | |
//! | `destination` | Which room does it lead to? | No such room, timed out, wrong game |
//! | `terms` | What are that room's settings, and what is its part there? | Wrong secret, wrong layout |
//! | `seats` | Is anyone in its way? | Name taken, host taken, locked, room full |
//! | `limits` | Do the server's limits allow it? | Address limit, server full, over budget |

mod credentials;
mod destination;
mod game;
mod limits;
mod lookup;
mod matching;
mod password;
mod refusal;
mod request;
mod seats;
mod standing;
mod terms;

use credentials::Credentials;
pub(super) use destination::Destination;
pub(super) use lookup::Lookup;
use matching::Match;
pub(super) use refusal::Refusal;
pub(super) use request::Admission;
use seats::SeatPlan;
use standing::Standing;
pub(super) use terms::RoomTerms;

use crate::server::auth::{Dates, TicketBody};
use crate::server::rendezvous::properties;
use crate::wire::listing::{Code, Query};
use crate::wire::{CloseCode, Join, MemberId, Name, Node};

pub(super) enum Decision {
    Seat(Box<Approval>),
    /// The cluster's directory must answer first.
    LookUp(Lookup),
    /// That node has the room with this code, which fits the match best.
    MatchElsewhere(Node, Code),
    /// It may have this page of that game's public rooms.
    List(Option<Name>, Query),
}

pub(in crate::server::rendezvous) struct Approval {
    /// With the name that the member gets, and the room that it means.
    pub join: Join,
    pub destination: Destination,
    pub terms: RoomTerms,
    pub seats: SeatPlan,
    /// The id from the applicant's ticket, if that is honoured.
    pub id: Option<MemberId>,
    /// Of two who want one seat after a restart, the higher gets it: the expiry of a ticket for
    /// this room from before the restart, or else 0.
    pub seniority: u64,
    /// Of the newest token that it is known to have joined with, which a removal must void.
    pub token: Option<Dates>,
    /// The expiry of its ticket, if that is honoured.
    pub ticket_expires: Option<u64>,
    /// Its ticket, if that stands for a seat from before a restart or on another node.
    pub ticket: Option<TicketBody>,
    /// A match has led it to a room that exists.
    pub is_matched: bool,
}

impl Admission<'_> {
    pub fn decide(&self) -> Result<Decision, Refusal> {
        password::check_guess(self)?;
        let mut join = Join::decode(&self.applicant.request)
            .map_err(|malformed| Refusal::because(CloseCode::BAD_REQUEST, malformed))?;
        password::check_need(self, &join)?;
        game::settle(self, &mut join)?;
        // A node knows neither the time nor the other nodes' rooms until the directory has answered.
        if join.lobby.search.is_some()
            && self.cx.cluster.as_ref().is_some_and(|it| !it.has_been_answered())
        {
            return Err(CloseCode::UNAVAILABLE.into());
        }
        if let Some(query) = join.lobby.query() {
            Credentials::read(self, &join)?.token?;
            return Ok(Decision::List(join.lobby.game.clone(), query.clone()));
        }
        let conditions = join.lobby.match_conditions().filter(|_| join.room.is_none());
        let is_matched = match conditions.map(|it| matching::find(self, &join, it)).transpose()? {
            Some(Match::Elsewhere(node, code)) => return Ok(Decision::MatchElsewhere(node, code)),
            Some(Match::Here(code)) => {
                (join.room, join.create, join.role, join.lobby.search) =
                    (Some(code), None, None, None);
                true
            }
            Some(Match::Nowhere) | None => false,
        };
        if let Some(lookup) = lookup::find_room(self, &mut join)? {
            return Ok(Decision::LookUp(lookup));
        }
        let approval = Approval { is_matched, ..self.approve(&join)? };
        let is_returning = approval.ticket.is_some();
        Ok(match lookup::missing_grant(self, &join, approval.destination, is_returning) {
            Some(lookup) => Decision::LookUp(lookup),
            None => Decision::Seat(Box::new(approval)),
        })
    }

    fn approve(&self, join: &Join) -> Result<Approval, Refusal> {
        let mut who = Credentials::read(self, join)?;
        let found = Destination::of(self, &who);
        let is_its_room = found.is_ok_and(Destination::is_that_of_the_ticket);
        // A ticket for another room counts for no more than its member's id.
        let honoured = who.ticket.as_ref().filter(|_| who.standing.has_a_seat() || is_its_room);
        let (mut id, ticket_expires) =
            honoured.map(|ticket| (ticket.member, ticket.expires)).unzip();
        if !is_its_room && who.standing != Standing::Merging {
            who.standing = Standing::without_a_seat(join);
        }
        let room = found.ok().and_then(Destination::room).map(|index| &self.cx.rooms[index]);

        if let Some(room) = room.filter(|room| room.settings.public)
            && self.cx.rules.token_keys.is_empty()
            && !join.is_live()
            && who.returning().is_none()
        {
            let name = matching::free_name(room, &who);
            // An id goes with one name, which is what keeps it unique in the room.
            id.take_if(|_| name != who.name);
            who.name = name;
        }

        // Expiry stops new joins, and whoever has a seat to take back is not new. Others learn
        // nothing of the room without a token.
        let seated = room.and_then(|room| room.named(&who.name)).filter(|holder| who.is(holder));
        let is_new = !join.is_live() && seated.is_none() && who.returning().is_none();
        if is_new && let Err(refusal) = &who.token {
            return Err(refusal.clone());
        }
        if is_new && join.room.is_some() && join.lobby.match_conditions().is_some() {
            return Err(CloseCode::TIMED_OUT.into());
        }
        let destination = found?;
        if room.is_some_and(|room| room.game != join.lobby.game) {
            let text = "that code is for another game, or for another version of this one";
            return Err(Refusal::because(CloseCode::WRONG_GAME, text));
        }
        let seniority = match (&who.ticket, who.standing) {
            (Some(ticket), Standing::Returning) => ticket.expires,
            _ => 0,
        };
        let terms = RoomTerms::of(&who, room, destination)?;
        if destination.opens_a_room() && !join.lobby.properties.is_empty() {
            properties::check_initial(
                &join.lobby.properties,
                terms.settings.public,
                terms.secret.is_some(),
            )
            .map_err(|error| Refusal::because(CloseCode::BAD_REQUEST, error))?;
            if self.cx.holds_properties_for(1) {
                return Err(CloseCode::SERVER_FULL.into());
            }
        }
        let seats = SeatPlan::of(&who, room, &terms, seniority, &self.cx.rules.limits)?;
        if seats.own.is_none() {
            limits::check(self, destination, seniority)?;
        }
        let earlier = [who.ticket.as_ref().and_then(|it| it.token), seated.and_then(|it| it.token)];
        let tokens = who.token_dates().into_iter().chain(earlier.into_iter().flatten());
        Ok(Approval {
            destination,
            is_matched: false,
            seats,
            // An outdated ticket may have brought back settings in which a leaver is still the owner.
            id: id.filter(|&id| who.standing.has_a_seat() || terms.settings.owner != Some(id)),
            terms,
            seniority,
            token: tokens.reduce(|kept, next| if next.is_newer_than(kept) { next } else { kept }),
            ticket_expires,
            ticket: who.ticket.filter(|_| who.standing.has_a_seat()),
            join: Join { name: who.name, ..join.clone() },
        })
    }
}
