//! Giving an approved applicant its seat, and opening its room if need be.

use std::time::Instant;

use super::admission::{Approval, Destination, RoomTerms};
use super::grace;
use crate::crypto::Random;
use crate::server::auth::{Serials, TicketBody};
use crate::server::handoff::{Command, NewLink, RoomIndex, TICK, looks_like_dtls};
use crate::server::rendezvous::cluster::Grant;
use crate::server::rendezvous::context::Context;
use crate::server::rendezvous::departures::{Departed, Departures};
use crate::server::rendezvous::handshake::Applicant;
use crate::server::rendezvous::output::RoomEvent;
use crate::server::rendezvous::room::{NewMember, Room, ShownTicket};
use crate::server::rendezvous::{lobby, properties, room_clock, tickets};
use crate::wire::drops::Dropped;
use crate::wire::{
    CloseCode, Frame, LinkId, MAX_MEMBERS, MemberId, Name, Settings, Slot, random_code,
};

/// How an applicant comes by a seat that is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takeover {
    /// It is the holder, with a new link.
    Relink,
    /// It is a new process of the holder's, which has proved the same key.
    Restart,
    /// It has a token for the holder's name.
    Replacement,
}

pub(in crate::server::rendezvous) struct Seating {
    random: Random,
    /// How many members have come back with a ticket since this was last taken.
    returns: u32,
}

impl Seating {
    pub fn new(random: Random) -> Seating {
        Seating { random, returns: 0 }
    }

    pub fn take_returns(&mut self) -> u32 {
        std::mem::take(&mut self.returns)
    }

    pub fn new_code(&mut self) -> Name {
        random_code(|| self.random.u64())
    }

    pub fn seat(
        &mut self,
        cx: &mut Context,
        departures: &mut Departures,
        now: Instant,
        applicant: Applicant,
        approval: Approval,
        grant: Option<&Grant>,
    ) -> Result<(), Dropped> {
        let room = self.room_for(cx, departures, now, &applicant, &approval, grant);
        set_timeout(cx, room, &approval.terms);
        if matches!(approval.destination, Destination::Restored(_) | Destination::TakenOver(..)) {
            grace::expect_members(cx, &mut departures.revoker, now, room);
        }
        approval.ticket_expires.into_iter().for_each(|expires| cx.tickets.outlast(now, expires));
        let link = self.unused_link_id(cx, cx.rooms[room].shard);
        let own_slot = approval.seats.own;
        // The late end of a handshake that its client has given up must not replace a newer.
        if own_slot
            .and_then(|slot| cx.rooms[room].member(slot))
            .is_some_and(|it| it.linked > applicant.started && it.identity == applicant.identity)
        {
            return Err(Dropped::Replayed);
        }
        for &(slot, code) in &approval.seats.evicted {
            departures.unseat(cx, now, room, slot, code);
        }
        let mut serials = self.new_serials(&cx.rooms[room], approval.ticket.as_ref());
        let id = match own_slot {
            None => self.count_in(cx, room, &applicant, &approval),
            Some(slot) => {
                let earlier = cx.rooms[room].member(slot).expect("admission has seen it");
                let takeover = if earlier.identity != applicant.identity {
                    Takeover::Replacement
                } else if earlier.profile.path_key != approval.join.path_key {
                    serials.membership = earlier.serials.membership;
                    Takeover::Restart
                } else {
                    serials = earlier.serials;
                    Takeover::Relink
                };
                take_over(cx, departures, now, (room, slot), takeover, &applicant)
            }
        };

        let Approval { mut join, terms, ticket, seniority, token, ticket_expires, .. } = approval;
        let RoomTerms { settings, is_host, is_allowed_to_host, .. } = terms;
        apply_terms(cx, departures, now, room, &terms, id);
        if approval.destination.opens_a_room() {
            properties::set_initial(cx, now, room, std::mem::take(&mut join.lobby.properties));
        }
        if approval.is_matched {
            cx.rooms.note_creator(applicant.identity, room);
        }
        cx.census.matches_joined += u64::from(approval.is_matched);
        cx.census.matches_created += u64::from(join.lobby.search.is_some() && join.room.is_none());
        if let Some(reading) = join.lobby.clock.filter(|_| seniority > 0) {
            room_clock::confirm(cx, applicant.started, room, reading);
        }
        let is_back = ticket.is_some() && join.is_live();
        cx.rooms[room].restored |= is_back && seniority > 0;
        let arrival = ticket.map(|ticket| arrive(cx, departures, now, room, &ticket));
        join.relay_only |= cx.rules.relay_only
            || settings.relay_only
            || settings.public && !join.lobby.shares_address;
        let Applicant { from, identity, started, keys, .. } = applicant;
        let (features, has_properties) = (join.features, join.lobby.has_properties);
        let member = NewMember {
            join,
            identity,
            observed: from.observed(),
            origin: from.origin(),
            link,
            linked: started,
            id,
            seniority,
            token,
            is_host,
            is_allowed_to_host,
            since: ticket_expires.unwrap_or(cx.tickets.expiry(now)),
            serials,
            arrival,
        };
        let seat = cx.rooms[room].admit(member, own_slot);
        let has_arrived = own_slot.is_none() && arrival.is_some();
        properties::member_seated(&mut cx.rooms[room], seat.slot, has_properties, has_arrived);
        if is_back {
            tell_of_absentees(cx, departures, now, room, seat.slot);
        }
        cx.rooms.add_link(link, room, seat.slot);
        cx.rooms.touch(room);
        if cx.rooms[room].lacks_its_owner() {
            departures.awaiting_owner.insert(room);
        }
        let is_guest = settings.star && !is_host;
        let new = NewLink { id: link, room, seat, is_guest, features, endpoint: from, keys };
        cx.outputs.command(link, Command::Add(Box::new(new)));
        // The next applicant may be matched before any update is started.
        lobby::refresh(cx, room);
        Ok(())
    }

    /// A ticket's membership goes on, unless its member has just been evicted to come back in another
    /// role.
    fn new_serials(&mut self, room: &Room, ticket: Option<&TicketBody>) -> Serials {
        let revoked = &room.history.revocations.serials;
        let kept = ticket.map(|it| it.serials.membership).filter(|it| !revoked.contains(it));
        Serials { membership: kept.unwrap_or_else(|| self.random.u32()), stay: self.random.u32() }
    }

    /// The room is about to have one member more. Gives its id.
    fn count_in(
        &mut self,
        cx: &mut Context,
        index: RoomIndex,
        applicant: &Applicant,
        approval: &Approval,
    ) -> MemberId {
        let (room, member) = (cx.rooms[index].name.clone(), approval.join.name.clone());
        let new_id = || cx.tickets.new_member_id(&room, &member, self.random.u32());
        let id = approval.id.unwrap_or_else(new_id);
        cx.rooms.member_added(index);
        cx.quotas.change(applicant.from.origin(), |usage| usage.members += 1);
        cx.census.joins += 1;
        self.returns += u32::from(approval.ticket.is_some());
        cx.outputs.event(RoomEvent::Joined { room, member, address: applicant.from.observed() });
        id
    }

    fn room_for(
        &mut self,
        cx: &mut Context,
        departures: &mut Departures,
        now: Instant,
        applicant: &Applicant,
        &Approval { ref join, destination, .. }: &Approval,
        grant: Option<&Grant>,
    ) -> RoomIndex {
        let new_id = cx.tickets.new_room_id(now, self.random.u64());
        let (id, name) = match destination {
            Destination::Own(room) | Destination::Existing(room) => return room,
            Destination::TakenOver(id, index) => {
                let room = &mut cx.rooms[index];
                room.members_mut().for_each(|member| member.seniority = 0);
                room.id = id;
                properties::forget_those_of_room(room);
                cx.reweigh_properties(index);
                room_clock::start(cx, now, index);
                cx.renew_claim(&cx.rooms[index].name.clone());
                return index;
            }
            Destination::Restored(id) => (id, join.room.clone()),
            Destination::New => (new_id, join.room.clone()),
            Destination::Created => {
                let mut codes = std::iter::repeat_with(|| self.new_code());
                let granted = grant.map(|grant| grant.room.clone());
                (
                    new_id,
                    granted.or_else(|| codes.find(|code| cx.rooms.named(code.as_str()).is_none())),
                )
            }
        };
        cx.quotas.change(applicant.from.origin(), |usage| usage.rooms += 1);
        let name = name.expect("a request names a room or creates one");
        let room = cx
            .rooms
            .create(|shard| Room::new(name.clone(), id, shard, applicant.from.origin(), now));
        cx.rooms[room].game.clone_from(&join.lobby.game);
        room_clock::start(cx, now, room);
        if matches!(destination, Destination::Created) {
            cx.rooms.note_creator(applicant.identity, room);
        }
        if let Some(cluster) = &mut cx.cluster {
            cx.rooms[room].fallbacks = cluster.nodes.fallbacks(id);
            if let Some(grant) =
                grant.filter(|grant| !cluster.has_claimed(&grant.room) && grant.room == name)
            {
                cluster.claim(grant);
                departures.revoker.learn_history(cx, now, room, grant.history.clone());
            }
        }
        cx.rooms[room].since = cx.tickets.floor(now);
        room
    }

    fn unused_link_id(&mut self, cx: &Context, shard: usize) -> LinkId {
        std::iter::repeat_with(|| LinkId::new(shard, self.random.u32()))
            .filter(|&id| !looks_like_dtls(id))
            .find(|&id| cx.rooms.seat_of(id).is_none())
            .expect("the iterator is endless")
    }
}

/// Ends the link of whoever has this seat, and gives its id, which stays with the seat.
fn take_over(
    cx: &mut Context,
    departures: &mut Departures,
    now: Instant,
    (index, slot): (RoomIndex, Slot),
    takeover: Takeover,
    applicant: &Applicant,
) -> MemberId {
    let earlier = cx.rooms[index].member(slot).expect("admission has seen it");
    let (link, id, identity) = (earlier.link, earlier.profile.id, earlier.identity);
    let (room, member) = (cx.rooms[index].name.clone(), earlier.profile.name.clone());
    let code = CloseCode::REPLACED;
    if takeover == Takeover::Replacement {
        let gone = Departed::new(earlier, code);
        departures.revoke(cx, now, index, gone, code);
    }
    if takeover != Takeover::Relink {
        cx.outputs.send(link, Frame::Close { code, text: b"" });
        cx.outputs.event(RoomEvent::Replaced { room, member, address: applicant.from.observed() });
        cx.rooms.forget_creator(index, &identity);
    }
    cx.rooms.remove_link(link);
    id
}

/// Takes in what the ticket of a member from another run or node says.
fn arrive(
    cx: &mut Context,
    departures: &mut Departures,
    now: Instant,
    index: RoomIndex,
    ticket: &TicketBody,
) -> ShownTicket {
    departures.revoker.learn_revocations(cx, now, index, &ticket.revocations);
    let (room, until) = (&cx.rooms[index], now + tickets::grace(ticket.timeout));
    // The others of the room that merges into this one are on their way.
    if ticket.room_id != room.id && room.grace_ends + TICK < until {
        grace::prolong(cx, index, until);
    }
    ShownTicket {
        stay: ticket.serials.stay,
        expires: ticket.expires,
        // It would have been silent for three quarters of its timeout before it came.
        excused_from: cx.tickets.expiry(now) + ticket.timeout.get().as_millis() as u64 / 4,
    }
}

fn tell_of_absentees(
    cx: &mut Context,
    departures: &mut Departures,
    now: Instant,
    index: RoomIndex,
    slot: Slot,
) {
    let room = &mut cx.rooms[index];
    let absentees = departures.blocklist.absentees(&room.name, cx.tickets.time(now));
    for (id, code) in absentees.into_iter().take(MAX_MEMBERS) {
        if room.with_id(id).is_none() {
            room.tell_of_absentee(slot, id, code);
        }
    }
}

fn set_timeout(cx: &mut Context, index: RoomIndex, terms: &RoomTerms) {
    let room = &mut cx.rooms[index];
    room.token_timeout = terms.token_timeout;
    if std::mem::replace(&mut room.timeout, terms.timeout) != terms.timeout {
        room.renew_tickets();
    }
}

fn apply_terms(
    cx: &mut Context,
    departures: &mut Departures,
    now: Instant,
    index: RoomIndex,
    terms: &RoomTerms,
    applicant: MemberId,
) {
    let room = &mut cx.rooms[index];
    let is_owner = terms.becomes_owner || terms.is_host && terms.settings.migrates;
    let owner = if is_owner { Some(applicant) } else { terms.settings.owner };
    let settings = Settings { owner, ..terms.settings };
    (room.secret, room.token_size) = (terms.secret, terms.size);
    if terms.becomes_owner && !room.name.is_code() {
        room.token_owner = Some(applicant);
    }
    if terms.source.is_ticket() {
        room.recovered = settings.number;
    }
    if terms.source.is_ticket() && settings.number >= room.settings.number {
        // They keep their number, or an outdated ticket would pass for the latest next time.
        room.settings = settings;
        room.renew_tickets();
    } else if settings != room.settings {
        room.amend(settings, cx.tickets.time(now));
        // Every ticket of a room that is just being opened will have them.
        if room.members().next().is_some() {
            departures.revoker.record_orders(cx, now, index);
        }
    }
    cx.align_host(index);
}
