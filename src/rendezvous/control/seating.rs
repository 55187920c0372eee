//! Members coming and going.

use std::time::{Duration, Instant};

use super::{Output, Rendezvous, RoomEvent};
use crate::allowance::Rate;
use crate::crypto::Sealer;
use crate::drops::Dropped;
use crate::handoff::{Command, Endpoint, NewLink, RoomIndex};
use crate::rendezvous::admission::{Destination, Judge, Obstacle, Refusal, Terms};
use crate::rendezvous::gate::Applicant;
use crate::rendezvous::room::Entrant;
use crate::wire::{CloseCode, Frame, Join, Kind, LinkId, MemberId, Slot};

/// Anyone can earn a refusal, so only this many are logged in a minute. All are counted.
const LOGGED_REFUSALS: u32 = 60;

impl Rendezvous {
    pub(super) fn apply(&mut self, now: Instant, from: &Endpoint, applicant: Applicant) {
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
        };
        let verdict = Join::decode(&applicant.request)
            .map_err(|malformed| Refusal(CloseCode::BAD_REQUEST, malformed.to_string()))
            .and_then(|join| Ok((judge.terms(&join, &applicant.identity, from)?, join)));
        match verdict {
            Ok((terms, join)) => self.seat(from, applicant, join, terms),
            Err(refusal) => self.refuse(now, from, applicant, refusal),
        }
    }

    fn refuse(
        &mut self,
        now: Instant,
        from: &Endpoint,
        applicant: Applicant,
        Refusal(code, text): Refusal,
    ) {
        let close = Frame::Close { code, text: text.as_bytes() };
        let refusal =
            Sealer::new(applicant.keys.down, 0).datagram(Kind::Link, LinkId::NONE.0, &[close]);
        self.gate.remember_refusal(applicant.handshake, refusal.clone());
        self.transmit(from, refusal);
        self.quotas.join_failed(now, from.origin(), &self.rules.limits);
        *self.tally.refusals.entry(code.as_str()).or_default() += 1;
        let rate = Rate::per(LOGGED_REFUSALS, Duration::from_secs(60));
        if self.refusal_log.spend(self.clock.uptime(now), rate, 1) {
            let address = from.observed();
            self.outputs.push_back(Output::Event(RoomEvent::Refused { address, code, text }));
        }
    }

    fn seat(&mut self, from: &Endpoint, applicant: Applicant, mut join: Join, terms: Terms) {
        let room = self.room_for(from, &join, terms.destination);
        if terms.seniority > 0 && join.claim.as_ref().is_some_and(|claim| claim.live) {
            self.rooms[room].restored = true;
        }
        let link = self.unused_link_id(self.rooms[room].shard);
        let own_slot = match terms.obstacle {
            Obstacle::Nobody => None,
            Obstacle::Newcomer(slot, code) => {
                self.unseat(room, slot, code);
                None
            }
            Obstacle::Itself(slot) | Obstacle::Predecessor(slot) => {
                let earlier = self.rooms[room].member(slot).expect("the judge has seen it");
                // The late end of a handshake that its client has given up must not replace a newer.
                if earlier.linked > applicant.started && earlier.identity == applicant.identity {
                    return self.gate.drops.count(Dropped::Replayed);
                }
                let (link, restarted) = (earlier.link, earlier.profile.path_key != join.path_key);
                self.links.remove(&link);
                if restarted {
                    self.send(link, Frame::Close { code: CloseCode::REPLACED, text: b"" });
                    let (room, member, address) =
                        (join.room.clone(), terms.name.clone(), from.observed());
                    self.outputs.push_back(Output::Event(RoomEvent::Replaced {
                        room,
                        member,
                        address,
                    }));
                }
                Some(slot)
            }
        };
        if own_slot.is_none() {
            self.rooms.member_added(room);
            self.quotas.change(from.origin(), |usage| usage.members += 1);
            self.tally.joins += 1;
            let (room, member, address) = (join.room.clone(), terms.name.clone(), from.observed());
            self.outputs.push_back(Output::Event(RoomEvent::Joined { room, member, address }));
        }
        (join.name, join.relay_only) = (terms.name, join.relay_only || self.rules.relay_only);
        let entrant = Entrant {
            join,
            identity: applicant.identity,
            observed: from.observed(),
            origin: from.origin(),
            link,
            linked: applicant.started,
            id: terms.id.unwrap_or_else(|| MemberId(self.random.u64())),
            seniority: terms.seniority,
            token: terms.token,
        };
        let seat = self.rooms[room].admit(entrant, own_slot);
        self.links.insert(link, (room, seat.slot));
        self.touched.insert(room);
        let new = NewLink { id: link, room, seat, endpoint: *from, keys: applicant.keys };
        self.command(link, Command::Add(Box::new(new)));
    }

    fn room_for(&mut self, from: &Endpoint, join: &Join, destination: Destination) -> RoomIndex {
        let id = match destination {
            Destination::Existing(room) => return room,
            Destination::Restored(id, Some(room)) => {
                self.rooms.restore_as(room, id);
                return room;
            }
            Destination::Restored(id, None) => id,
            Destination::New => self.random.u64(),
        };
        self.quotas.change(from.origin(), |usage| usage.rooms += 1);
        self.rooms.create(&join.room, id, from.origin())
    }

    fn unused_link_id(&mut self, shard: usize) -> LinkId {
        std::iter::repeat_with(|| LinkId::new(shard, self.random.u32()))
            .find(|id| !self.links.contains_key(id))
            .expect("the iterator is endless")
    }

    /// Takes a member out, and ends its room if it was the last.
    pub(super) fn dismiss(&mut self, room: RoomIndex, slot: Slot, code: CloseCode) {
        self.unseat(room, slot, code);
        self.touched.insert(room);
        if let Some(ended) = self.rooms.remove_if_empty(room) {
            self.touched.remove(&room);
            self.quotas.change(ended.opener, |usage| usage.rooms -= 1);
        }
    }

    fn unseat(&mut self, room: RoomIndex, slot: Slot, code: CloseCode) {
        let member = self.rooms[room].remove(slot, code).expect("the slot is taken");
        self.rooms.member_removed(room);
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
