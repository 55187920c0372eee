//! Who must stay out. The list outlives the process on disk, and every node of a cluster has all of it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Instant;

use ipnet::IpNet;

use crate::server::auth::{Dates, TicketBody};
use crate::server::rendezvous::block::{Block, LIFTING_MEMORY, token_expiry};
use crate::server::rendezvous::context::Context;
use crate::server::rendezvous::id::Id;
use crate::server::rendezvous::output::Output;
use crate::wire::{CloseCode, MemberId, Name};

/// Each join is held against every ban, which for this many takes less than its handshake.
pub const MAX_BANS: usize = 10_000;

/// Anyone can own a room and remove members, so past this many entries, some 10 MiB, owners' removals
/// revoke tickets but void no token.
const MAX_REMOVALS: usize = 50_000;

/// The server cannot know how long a member's older tokens live, so a removal that voids them is kept
/// for good. Only past this many entries are the oldest forgotten, a tenth of them at a time.
const MAX_KEPT: usize = 40_000;

/// A removal from a public room keeps matches away for this long beyond its tickets, in milliseconds.
const UNMATCHED_FOR: u64 = 24 * 3600 * 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::server::rendezvous) enum Added {
    New,
    /// The list says as much already, or something later.
    Known,
    NoRoom,
}

#[derive(Clone, Copy)]
struct Ban {
    until: Option<u64>,
    at: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Removal {
    until: u64,
    token: Option<Dates>,
    origin: Option<u32>,
}

impl Removal {
    /// Without `iat` tokens rank by `exp`, so the void ones have all expired when this one has.
    fn is_for_good(&self) -> bool {
        self.token.is_some_and(|token| token.issued > 0)
    }

    fn is_in_force(&self, ticket_time: u64, wall: u64) -> bool {
        self.until > ticket_time || token_expiry(self.token) > wall
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Departure {
    until: u64,
    removed: bool,
    issued: Option<u32>,
}

impl Departure {
    fn code(&self) -> CloseCode {
        if self.removed { CloseCode::REMOVED } else { CloseCode::LEFT }
    }
}

#[derive(Default)]
pub(in crate::server::rendezvous) struct Blocklist {
    bans: BTreeMap<IpNet, Ban>,
    /// No network is both here and among the bans. A lone server keeps none.
    liftings: BTreeMap<IpNet, u64>,
    remembers_liftings: bool,
    removals: BTreeMap<(String, String), Removal>,
    departures: BTreeMap<(String, MemberId), Departure>,
    closures: BTreeMap<String, u64>,
}

impl Blocklist {
    pub fn remember_liftings(&mut self) {
        self.remembers_liftings = true;
    }

    /// Makes a block, has it stored and shared, and says whether there was room for it.
    pub fn publish(&mut self, cx: &mut Context, now: Instant, block: Block) -> bool {
        let has_room = self.take_in(cx, now, block.clone()) != Added::NoRoom;
        if has_room {
            cx.outputs.push(Output::BlocksChanged);
            cx.cluster.iter_mut().for_each(|cluster| cluster.share(block.clone()));
        }
        has_room
    }

    /// Whichever clock has made the block, it must not void tickets that are made after it.
    pub fn take_in(&mut self, cx: &mut Context, now: Instant, block: Block) -> Added {
        if let Block::Removal { until, .. }
        | Block::Departure { until, .. }
        | Block::Closure { until, .. } = block
        {
            cx.tickets.outlast(now, until);
        }
        self.add(block)
    }

    /// A node forgets nothing by its own clock, before it has heard the directory's.
    pub fn expire_due(&mut self, cx: &mut Context, now: Instant) {
        if cx.cluster.as_ref().is_none_or(|cluster| cluster.has_been_answered()) {
            self.expire(cx.tickets.time(now), cx.wall(now));
        }
    }

    /// A ban or lifting replaces an earlier one of its network; other entries only ever void more.
    /// So nodes end up with the same list, in whatever order they learn of its entries.
    fn add(&mut self, block: Block) -> Added {
        let is_new = match block {
            Block::Ban { network, at, .. } | Block::Lifting { network, at }
                if self.last_change_of(&network) >= Some(at) =>
            {
                false
            }
            Block::Ban { network, .. }
                if self.bans.len() >= MAX_BANS && !self.has_ban(&network) =>
            {
                return Added::NoRoom;
            }
            Block::Ban { network, until, at } => {
                self.liftings.remove(&network);
                self.bans.insert(network, Ban { until, at });
                true
            }
            Block::Lifting { network, at } => {
                self.bans.remove(&network);
                self.remember_lifting(network, at);
                true
            }
            Block::Removal { room, member, until, token, origin } => {
                let held = self.removals.entry((room, member)).or_default();
                let is_newer = |new: &Dates| held.token.is_none_or(|old| new.is_newer_than(old));
                let token = token.filter(is_newer).or(held.token);
                let merged = Removal {
                    until: until.max(held.until),
                    token,
                    origin: origin.max(held.origin),
                };
                std::mem::replace(held, merged) != merged
            }
            Block::Departure { room, id, until, removed, issued } => {
                let held = self.departures.entry((room, MemberId(id.0))).or_default();
                let merged = Departure {
                    until: until.max(held.until),
                    removed: removed || held.removed,
                    issued: issued.max(held.issued),
                };
                std::mem::replace(held, merged) != merged
            }
            Block::Closure { room, until } => {
                let held = self.closures.entry(room).or_default();
                std::mem::replace(held, until.max(*held)) < until
            }
        };
        if is_new { Added::New } else { Added::Known }
    }

    /// Past as many as there may be bans, a lifting is remembered only by the directory.
    fn remember_lifting(&mut self, network: IpNet, at: u64) {
        if self.remembers_liftings && self.liftings.len() < MAX_BANS {
            self.liftings.insert(network, at);
        }
    }

    fn last_change_of(&self, network: &IpNet) -> Option<u64> {
        self.bans.get(network).map(|ban| ban.at).or(self.liftings.get(network).copied())
    }

    /// The time for a new ban or lifting, which must win even if another node's clock is ahead.
    pub fn next_change_of(&self, network: &IpNet, wall: u64) -> u64 {
        self.last_change_of(network).map_or(wall, |last| wall.max(last.saturating_add(1)))
    }

    pub fn has_ban(&self, network: &IpNet) -> bool {
        self.bans.contains_key(network)
    }

    pub fn is_crowded(&self) -> bool {
        self.removals.len() + self.departures.len() >= MAX_REMOVALS
    }

    pub fn banned_networks(&self) -> impl Iterator<Item = IpNet> {
        self.bans.keys().copied()
    }

    pub fn is_banned(&self, address: IpAddr) -> bool {
        self.bans.keys().any(|network| network.contains(&address))
    }

    /// Why this member's ticket is void.
    pub fn voids_ticket(
        &self,
        room: &Name,
        member: &Name,
        ticket: &TicketBody,
    ) -> Option<CloseCode> {
        let voids = |until: u64| ticket.expires <= until;
        let closed = self.closures.get(room.as_str()).is_some_and(|&until| voids(until));
        let removed = self.removal(room, member).is_some_and(|removal| voids(removal.until));
        let departure = self.departures(room, ticket.member..=ticket.member).next();
        let departed = departure.filter(|(_, it)| voids(it.until)).map(|(_, it)| it.code());
        closed
            .then_some(CloseCode::ROOM_CLOSED)
            .or(removed.then_some(CloseCode::REMOVED))
            .or(departed)
    }

    /// `ids` are those that a member of this name can have had.
    pub fn voids_token(
        &self,
        (room, member, ids): (&Name, &Name, RangeInclusive<MemberId>),
        token: Dates,
        ticket_time: u64,
    ) -> bool {
        let voided = self.removal(room, member).and_then(|removal| removal.token);
        // A token that does not say when it was issued must not be void for good.
        let voids = |departure: &Departure| match (departure.issued, token.issued) {
            (None, _) => false,
            (Some(_), 0) => departure.until > ticket_time,
            (Some(latest), issued) => issued <= latest,
        };
        voided.is_some_and(|voided| !token.is_newer_than(voided))
            || self.departures(room, ids).any(|(_, departure)| voids(departure))
    }

    /// Whether somebody who has chosen this name, or has come from the address with this fingerprint,
    /// has been removed from the room. `ids` are as above.
    pub fn has_removed(
        &self,
        (room, member, ids): (&Name, &Name, RangeInclusive<MemberId>),
        origin: Option<u32>,
    ) -> bool {
        let from_room = self.removals.range((room.as_str().to_owned(), String::new())..);
        let mut from_room = from_room.take_while(|((other, _), _)| other == room.as_str());
        from_room.any(|((_, name), it)| {
            member.may_become(name) || origin.is_some() && it.origin == origin
        }) || self.departures(room, ids).any(|(_, departure)| departure.removed)
    }

    /// Those who have gone from this room while it could not unseat them, and whose tickets live.
    pub fn absentees(&self, room: &Name, ticket_time: u64) -> Vec<(MemberId, CloseCode)> {
        let all = self.departures(room, MemberId(0)..=MemberId(u64::MAX));
        all.filter(|(_, it)| it.until > ticket_time).map(|(id, it)| (id, it.code())).collect()
    }

    fn departures(
        &self,
        room: &Name,
        ids: RangeInclusive<MemberId>,
    ) -> impl Iterator<Item = (MemberId, &Departure)> {
        let [first, last] = [*ids.start(), *ids.end()].map(|id| (room.as_str().to_owned(), id));
        self.departures.range(first..=last).map(|((_, id), departure)| (*id, departure))
    }

    fn removal(&self, room: &Name, member: &Name) -> Option<Removal> {
        self.removals.get(&(room.as_str().into(), member.as_str().into())).copied()
    }

    /// Forgets what has run out, by the tickets' clock and by the wall's.
    fn expire(&mut self, ticket_time: u64, wall: u64) {
        let mut over = Vec::new();
        self.bans.retain(|&network, ban| {
            let is_over = ban.until.is_some_and(|until| until <= wall);
            over.extend(is_over.then_some((network, ban.at)));
            !is_over
        });
        over.into_iter().for_each(|(network, at)| self.remember_lifting(network, at));
        self.liftings.retain(|_, at| at.saturating_add(LIFTING_MEMORY) > wall);
        self.closures.retain(|_, until| *until > ticket_time);
        let forget_until = self.forget_until(ticket_time, wall);
        self.removals.retain(|_, it| {
            let keeps_matches_away =
                it.origin.is_some() && it.until.saturating_add(UNMATCHED_FOR) > ticket_time;
            it.is_in_force(ticket_time, wall)
                || (it.is_for_good() || keeps_matches_away) && it.until > forget_until
        });
        self.departures.retain(|_, it| {
            it.until > ticket_time || it.issued.is_some() && it.until > forget_until
        });
    }

    /// The `until` up to which the entries that are kept for good must make room.
    fn forget_until(&self, ticket_time: u64, wall: u64) -> u64 {
        if self.removals.len() + self.departures.len() <= MAX_KEPT {
            return 0;
        }
        let removals = self.removals.values().filter(|it| !it.is_in_force(ticket_time, wall));
        let all = removals.map(|it| it.until).chain(self.departures.values().map(|it| it.until));
        let mut lapsed: Vec<u64> = all.filter(|&until| until <= ticket_time).collect();
        let last = lapsed.len().min(MAX_KEPT / 10).checked_sub(1);
        last.map_or(0, |last| *lapsed.select_nth_unstable(last).1)
    }

    pub fn blocks(&self) -> Vec<Block> {
        let bans = self.bans.iter().map(|(&network, &Ban { until, at })| Block::Ban {
            network,
            until,
            at,
        });
        let liftings = self.liftings.iter().map(|(&network, &at)| Block::Lifting { network, at });
        let closures =
            self.closures.iter().map(|(room, &until)| Block::Closure { room: room.clone(), until });
        let removals =
            self.removals.iter().map(|((room, member), &Removal { until, token, origin })| {
                Block::Removal { room: room.clone(), member: member.clone(), until, token, origin }
            });
        let departures = self.departures.iter().map(|((room, id), departure)| {
            let Departure { until, removed, issued } = *departure;
            Block::Departure { room: room.clone(), id: Id(id.0), until, removed, issued }
        });
        bans.chain(liftings).chain(closures).chain(removals).chain(departures).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_removals_whose_known_tokens_have_expired_make_room() {
        let mut list = Blocklist::default();
        let removal = |until: u64, expires: u32| Block::Removal {
            room: "r".into(),
            member: until.to_string(),
            until,
            origin: None,
            token: Some(Dates { issued: 1, expires: expires.try_into().unwrap() }),
        };
        list.add(removal(1, 2000));
        (2..=MAX_KEPT as u64).for_each(|until| _ = list.add(removal(until, 2)));
        list.expire(1_000_000, 1_000_000);
        assert_eq!(list.blocks().len(), MAX_KEPT);

        list.add(removal(999_999, 2));
        list.expire(1_000_000, 1_000_000);
        let mut kept: Vec<_> = list.blocks().iter().map(Block::rank).collect();
        kept.sort_unstable();
        assert_eq!((kept.len(), kept[0], kept[1]), (MAX_KEPT * 9 / 10 + 1, 1, 4002));
    }
}
