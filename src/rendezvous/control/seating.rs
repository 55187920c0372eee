//! Members coming and going.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::{Output, Rendezvous, RoomEvent};
use crate::allowance::Rate;
use crate::crypto::Sealer;
use crate::drops::Dropped;
use crate::handoff::{Command, Endpoint, NewLink, RoomIndex};
use crate::rendezvous::admission::{Charter, Destination, Judge, Obstacle, Refusal, Terms};
use crate::rendezvous::cluster::{Grant, Purpose};
use crate::rendezvous::gate::Applicant;
use crate::rendezvous::room::Entrant;
use crate::rendezvous::tickets::GRACE;
use crate::wire::{CloseCode, Frame, Join, Kind, LinkId, MemberId, Settings, Slot, random_code};

/// Anyone can earn a refusal, so only this many are logged in a minute. All are counted.
const LOGGED_REFUSALS: u32 = 60;

impl Rendezvous {
    /// Seats the applicant or refuses it, unless the cluster's directory must be asked first.
    pub(super) fn apply(
        &mut self,
        now: Instant,
        from: &Endpoint,
        applicant: Applicant,
        grant: Option<&Grant>,
    ) {
        let join = match Join::decode(&applicant.request) {
            Ok(join) => join,
            Err(malformed) => {
                let refusal = Refusal::because(CloseCode::BAD_REQUEST, malformed);
                return self.refuse(now, from, applicant, refusal);
            }
        };
        let judge = Judge {
            now,
            wall: self.clock.wall(now) / 1000,
            rules: &self.rules,
            rooms: &self.rooms,
            tickets: &self.tickets,
            quotas: &self.quotas,
            blocklist: &self.blocklist,
            meter: &self.meter,
            members: self.links.len(),
            nodes: self.cluster.as_ref().map(|cluster| cluster.nodes.most),
            earlier: grant.map(|grant| grant.earlier).unwrap_or_default(),
        };
        let errand = if grant.is_none() && !self.is_about_a_room_here(&join, &applicant.identity) {
            let purpose = judge.purpose(&join, &applicant.identity, from);
            purpose.map(|it| (join.room.clone().filter(|_| it != Purpose::Create), it))
        } else {
            match judge.terms(&join, &applicant.identity, from) {
                Ok(terms) => match self.missing_claim(&join, terms.destination, grant) {
                    Some(errand) => Ok(errand),
                    None => return self.seat(now, from, applicant, (join, terms), grant),
                },
                Err(refusal) => Err(refusal),
            }
        };
        match errand {
            Ok(errand) => self.refer(now, (*from, applicant), &join, errand),
            Err(refusal) => self.refuse(now, from, applicant, refusal),
        }
    }

    /// Ends a handshake with this frame, and with no link.
    pub(super) fn turn_away(&mut self, from: &Endpoint, applicant: Applicant, frame: Frame<'_>) {
        let answer =
            Sealer::new(applicant.keys.down, 0).datagram(Kind::Link, LinkId::NONE.0, &[frame]);
        self.gate.remember_refusal(applicant.handshake, answer.clone());
        self.transmit(from, answer);
    }

    pub(super) fn refuse(
        &mut self,
        now: Instant,
        from: &Endpoint,
        applicant: Applicant,
        Refusal { code, text, doubted }: Refusal,
    ) {
        self.turn_away(from, applicant, Frame::Close { code, text: text.as_bytes() });
        if let Some(link) = doubted {
            self.command(link, Command::Doubt(link));
        }
        if code != CloseCode::UNAVAILABLE {
            self.quotas.join_failed(self.clock.uptime(now), from.origin(), &self.rules.limits);
        }
        *self.tally.refusals.entry(code.as_str()).or_default() += 1;
        let rate = Rate::per(LOGGED_REFUSALS, Duration::from_secs(60));
        if self.refusal_log.spend(self.clock.uptime(now), rate, 1) {
            let address = from.observed();
            self.outputs.push_back(Output::Event(RoomEvent::Refused { address, code, text }));
        }
    }

    fn seat(
        &mut self,
        now: Instant,
        from: &Endpoint,
        applicant: Applicant,
        (mut join, terms): (Join, Terms),
        grant: Option<&Grant>,
    ) {
        let room = self.room_for(now, (from, &applicant), &join, terms.destination, grant);
        terms.ticket_expires.into_iter().for_each(|expires| self.tickets.outlast(now, expires));
        let link = self.unused_link_id(self.rooms[room].shard);
        let (name, member, address) =
            (self.rooms[room].name.clone(), terms.name.clone(), from.observed());
        let (own_slot, id) = match terms.obstacle {
            Obstacle::Others(evicted) => {
                evicted.into_iter().for_each(|(slot, code)| self.unseat(room, slot, code));
                self.rooms.member_added(room);
                self.quotas.change(from.origin(), |usage| usage.members += 1);
                self.tally.joins += 1;
                self.outputs.push_back(Output::Event(RoomEvent::Joined {
                    room: name,
                    member,
                    address,
                }));
                (None, terms.id.unwrap_or_else(|| MemberId(self.random.u64().max(1))))
            }
            Obstacle::Itself(slot) => {
                let earlier = self.rooms[room].member(slot).expect("the judge has seen it");
                // The late end of a handshake that its client has given up must not replace a newer.
                if earlier.linked > applicant.started && earlier.identity == applicant.identity {
                    return self.gate.drops.count(Dropped::Replayed);
                }
                let (link, id, identity) = (earlier.link, earlier.profile.id, earlier.identity);
                if earlier.profile.path_key != join.path_key || identity != applicant.identity {
                    self.send(link, Frame::Close { code: CloseCode::REPLACED, text: b"" });
                    self.outputs.push_back(Output::Event(RoomEvent::Replaced {
                        room: name,
                        member,
                        address,
                    }));
                    self.rooms.forget_creator(room, &identity);
                }
                self.links.remove(&link);
                (Some(slot), id)
            }
        };
        let Charter { settings, is_host, .. } = terms.charter;
        self.apply_charter(now, room, &terms.charter, id);
        self.rooms[room].restored |=
            terms.seniority > 0 && join.claim.as_ref().is_some_and(|claim| claim.live);
        join.name = terms.name;
        join.relay_only |= self.rules.relay_only || settings.relay_only;
        let entrant = Entrant {
            join,
            identity: applicant.identity,
            observed: address,
            origin: from.origin(),
            link,
            linked: applicant.started,
            id,
            seniority: terms.seniority,
            token: terms.token,
            is_host,
            since: terms.ticket_expires.unwrap_or(self.tickets.expiry(now)),
        };
        let seat = self.rooms[room].admit(entrant, own_slot);
        self.links.insert(link, (room, seat.slot));
        self.touched.insert(room);
        if self.rooms[room].lacks_its_owner() {
            self.awaiting_owner.insert(self.rooms[room].id);
        }
        let is_guest = settings.star && !is_host;
        let new = NewLink { id: link, room, seat, is_guest, endpoint: *from, keys: applicant.keys };
        self.command(link, Command::Add(Box::new(new)));
    }

    fn apply_charter(
        &mut self,
        now: Instant,
        index: RoomIndex,
        charter: &Charter,
        applicant: MemberId,
    ) {
        let room = &mut self.rooms[index];
        let owner = if charter.becomes_owner { Some(applicant) } else { charter.settings.owner };
        let settings = Settings { owner, ..charter.settings };
        room.secret = charter.secret;
        if charter.recovered {
            room.recovered = settings.number;
        }
        if charter.recovered && settings.number >= room.settings.number {
            // They keep their number, or an outdated ticket would pass for the latest next time.
            room.settings = settings;
            room.renew_tickets();
        } else if settings != room.settings {
            room.amend(settings, self.tickets.time(now));
        }
    }

    fn room_for(
        &mut self,
        now: Instant,
        (from, applicant): (&Endpoint, &Applicant),
        join: &Join,
        destination: Destination,
        grant: Option<&Grant>,
    ) -> RoomIndex {
        let grace_ends = match destination {
            Destination::Restored(..) if self.cluster.is_some() => now + GRACE,
            _ => self.tickets.grace_ends,
        };
        let (id, name) = match destination {
            Destination::Existing(room) => return room,
            Destination::Restored(id, Some(room)) => {
                self.rooms.restore_as(room, id);
                self.rooms[room].grace_ends = grace_ends;
                self.renew_claim(&self.rooms[room].name.clone());
                return room;
            }
            Destination::Restored(id, None) => (id, join.room.clone()),
            Destination::New => (self.random.u64(), join.room.clone()),
            Destination::Created => {
                let id = self.random.u64();
                let mut codes = std::iter::repeat_with(|| random_code(|| self.random.u64()));
                let granted = grant.map(|grant| grant.room.clone());
                (
                    id,
                    granted
                        .or_else(|| codes.find(|code| self.rooms.named(code.as_str()).is_none())),
                )
            }
        };
        self.quotas.change(from.origin(), |usage| usage.rooms += 1);
        let name = name.expect("a request names a room or creates one");
        let room = self.rooms.create(&name, id, from.origin(), grace_ends);
        if matches!(destination, Destination::Created) {
            self.rooms.note_creator(applicant.identity, room);
        }
        if let Some(cluster) = &mut self.cluster {
            self.rooms[room].fallbacks = cluster.nodes.fallbacks(id);
            if let Some(grant) =
                grant.filter(|grant| !cluster.has_claimed(&grant.room) && grant.room == name)
            {
                self.rooms[room].awaits = grant.earlier.awaited_by(id);
                cluster.claim(&name, grant.epoch, self.rooms[room].lineage());
            }
        }
        room
    }

    fn unused_link_id(&mut self, shard: usize) -> LinkId {
        std::iter::repeat_with(|| LinkId::new(shard, self.random.u32()))
            .find(|id| !self.links.contains_key(id))
            .expect("the iterator is endless")
    }

    pub(super) fn dismiss(&mut self, now: Instant, room: RoomIndex, slot: Slot, code: CloseCode) {
        self.dismiss_all(now, &[(room, slot)], code);
    }

    /// Takes members out, and then sees to the rooms that have lost their owner or their last member.
    pub(super) fn dismiss_all(
        &mut self,
        now: Instant,
        seats: &[(RoomIndex, Slot)],
        code: CloseCode,
    ) {
        let mut ownerless = BTreeSet::new();
        for &(room, slot) in seats {
            if self.rooms[room].member(slot).map(|member| member.profile.id)
                == self.rooms[room].settings.owner
            {
                ownerless.insert(room);
            }
            self.unseat(room, slot, code);
        }
        ownerless.into_iter().for_each(|room| self.succeed(now, room));
        let rooms: BTreeSet<_> = seats.iter().map(|&(room, _)| room).collect();
        rooms.into_iter().for_each(|room| self.end_if_empty(room));
    }

    pub(super) fn end_if_empty(&mut self, room: RoomIndex) {
        self.touched.insert(room);
        if let Some(ended) = self.rooms.remove_if_empty(room) {
            self.touched.remove(&room);
            self.awaiting_owner.remove(&ended.id);
            self.quotas.change(ended.opener, |usage| usage.rooms -= 1);
            if let Some(cluster) = &mut self.cluster {
                match self.rooms.named(ended.name.as_str()) {
                    Some(namesake) => cluster.hold(&ended.name, self.rooms[namesake].lineage()),
                    None => cluster.release(&ended.name, ended.awaits),
                }
            }
        }
    }

    pub(super) fn unseat(&mut self, room: RoomIndex, slot: Slot, code: CloseCode) {
        let member = self.rooms[room].remove(slot, code).expect("the slot is taken");
        self.rooms.member_removed(room);
        self.rooms.forget_creator(room, &member.identity);
        self.quotas.change(member.origin, |usage| usage.members -= 1);
        *self.tally.leaves.entry(code.as_str()).or_default() += 1;
        self.links.remove(&member.link);
        self.command(member.link, Command::Remove { link: member.link, code });
        self.outputs.push_back(Output::Event(RoomEvent::Left {
            room: self.rooms[room].name.clone(),
            member: member.profile.name,
            address: member.observed,
            code,
        }));
    }
}
