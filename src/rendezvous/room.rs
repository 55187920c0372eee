//! One room: its roster, its members' reports, and what each member has yet to be told.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::feed::{Change, Feed, Happened};
use super::invert::relay_to;
use super::tickets::Tickets;
use crate::crypto::{Bearer, Dates};
use crate::handoff::{Command, Origin};
use crate::wire::{
    CloseCode, Heard, Join, LinkId, MemberId, Name, Profile, PublicKey, Record, Report, Seat, Slot,
    SlotSet, Welcome, millis,
};

pub(super) struct Member {
    pub profile: Profile,
    pub link: LinkId,
    /// When the handshake of that link began.
    pub linked: Instant,
    pub observed: SocketAddr,
    pub heard: Heard,
    pub feed: Feed,
    /// The key that the member proved in its handshake.
    pub identity: PublicKey,
    /// See `Terms::seniority`.
    pub seniority: u64,
    pub token: Option<Dates>,
    /// The address that it counts against, which is the one that it first joined from.
    pub origin: Option<Origin>,
    last_report: u32,
}

impl Member {
    pub fn is_by_websocket(&self) -> bool {
        self.observed.port() == 0
    }
}

/// A join request that has been granted, and what is known about it.
pub(super) struct Entrant {
    pub join: Join,
    pub identity: PublicKey,
    pub observed: SocketAddr,
    pub link: LinkId,
    pub linked: Instant,
    pub id: MemberId,
    pub seniority: u64,
    pub token: Option<Dates>,
    pub origin: Option<Origin>,
}

#[derive(Default)]
struct Chair {
    generation: u8,
    member: Option<Box<Member>>,
}

pub(super) struct Room {
    pub name: Name,
    pub id: u64,
    /// Members who outlived the last server have brought it back.
    pub restored: bool,
    /// The address that it counts against.
    pub opener: Option<Origin>,
    pub shard: usize,
    chairs: Vec<Chair>,
}

impl Room {
    pub fn new(name: Name, id: u64, shard: usize, opener: Option<Origin>) -> Room {
        Room { name, id, restored: false, opener, shard, chairs: Vec::new() }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.chairs.iter().filter_map(|chair| chair.member.as_deref())
    }

    fn members_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.chairs.iter_mut().filter_map(|chair| chair.member.as_deref_mut())
    }

    pub fn member(&self, slot: Slot) -> Option<&Member> {
        self.chairs.get(usize::from(slot))?.member.as_deref()
    }

    pub fn member_mut(&mut self, slot: Slot) -> Option<&mut Member> {
        self.chairs.get_mut(usize::from(slot))?.member.as_deref_mut()
    }

    pub fn slots(&self) -> SlotSet {
        self.members().map(|member| member.profile.seat.slot).collect()
    }

    pub fn relay_to(&self, sender: Slot) -> SlotSet {
        relay_to(sender, self.members().map(|member| (member.profile.seat.slot, &member.heard)))
    }

    /// How many paths there are, and how many of them are direct.
    pub fn paths(&self) -> (usize, usize) {
        let count = self.members().count();
        (
            count * count.saturating_sub(1),
            self.members().map(|member| member.heard.counting()).sum(),
        )
    }

    /// Seats a member: in the slot that it has already, where it keeps its id, or in a free one.
    pub fn admit(&mut self, entrant: Entrant, own_slot: Option<Slot>) -> Seat {
        let Entrant {
            join,
            identity,
            observed,
            link,
            linked,
            mut id,
            mut seniority,
            token,
            mut origin,
        } = entrant;
        let slot = own_slot.unwrap_or_else(|| self.free_slot());
        let chair = &mut self.chairs[usize::from(slot)];
        let (mut happened, mut heard) = (Happened::Joined, Heard::default());
        if let Some(earlier) = chair.member.take() {
            (id, seniority, origin, happened) =
                (earlier.profile.id, earlier.seniority, earlier.origin, Happened::Restarted);
            if (earlier.profile.path_key, earlier.profile.relay_only)
                == (join.path_key, join.relay_only)
            {
                (happened, heard) = (Happened::Changed, earlier.heard);
            }
        }
        // A new process numbers its messages afresh, and nobody has heard it yet.
        if happened != Happened::Changed {
            chair.generation = chair.generation.wrapping_add(1);
        }
        let seat = Seat { slot, generation: chair.generation };
        if happened == Happened::Restarted {
            self.unhear(slot);
        }
        let profile = Profile {
            seat,
            id,
            path_key: join.path_key,
            relay_only: join.relay_only,
            rtt_ms: join.rtt_ms,
            name: join.name,
            candidates: candidates(join.relay_only, observed, &join.offered),
        };

        // Step 1: each member gets the others' candidates.
        let mut feed = Feed::default();
        feed.mark_welcome();
        for other in self.members() {
            feed.push(introduction(Happened::Joined, &other.profile));
            if other.heard.echo(slot).is_some() {
                feed.mark_route(other.profile.seat.slot);
            }
        }
        self.tell_others(slot, &introduction(happened, &profile));
        let member = Member {
            profile,
            link,
            linked,
            observed,
            heard,
            feed,
            identity,
            seniority,
            token,
            origin,
            last_report: 0,
        };
        self.chairs[usize::from(slot)].member = Some(Box::new(member));
        seat
    }

    fn free_slot(&mut self) -> Slot {
        let free = self.chairs.iter().position(|chair| chair.member.is_none());
        free.unwrap_or_else(|| {
            self.chairs.push(Chair::default());
            self.chairs.len() - 1
        }) as Slot
    }

    pub fn remove(&mut self, slot: Slot, code: CloseCode) -> Option<Box<Member>> {
        let member = self.chairs.get_mut(usize::from(slot))?.member.take()?;
        let id = member.profile.id;
        self.unhear(slot);
        self.tell_others(slot, &Change::new(Happened::Left, id, slot, &Record::Left { id, code }));
        Some(member)
    }

    fn unhear(&mut self, slot: Slot) {
        self.members_mut().for_each(|other| other.heard.retain(|sender| sender != slot));
    }

    pub fn renew_tickets(&mut self) {
        self.members_mut().for_each(|member| member.feed.mark_welcome());
    }

    /// Step 4 arrives here. Says whether the report should be acknowledged.
    pub fn take_report(&mut self, slot: Slot, report: Report, observed: SocketAddr) -> bool {
        let others = self.members().filter(|other| !other.profile.relay_only);
        let mut audible: SlotSet = others.map(|other| other.profile.seat.slot).collect();
        let Some(member) = self.member_mut(slot) else { return false };
        member.feed.acknowledge(report.applied, 0..=u8::MAX);
        // An older report, or one that numbers the members as an older roster did, says nothing.
        if report.number <= member.last_report
            || !member.feed.is_latest_acknowledged(report.applied)
        {
            return false;
        }
        member.last_report = report.number;

        audible.remove(slot);
        member.feed.unsettled().into_iter().for_each(|unsettled| audible.remove(unsettled));
        let mut heard = report.heard;
        heard.retain(|sender| audible.contains(sender) && !member.profile.relay_only);
        let senders = heard.slots().chain(member.heard.slots());
        let rerouted: SlotSet =
            senders.filter(|&sender| heard.echo(sender) != member.heard.echo(sender)).collect();
        member.heard = heard;

        if std::mem::replace(&mut member.observed, observed) != observed {
            member.feed.mark_welcome();
        }
        let candidates = candidates(member.profile.relay_only, observed, &report.offered);
        if (&candidates, report.rtt_ms) != (&member.profile.candidates, member.profile.rtt_ms) {
            (member.profile.candidates, member.profile.rtt_ms) = (candidates, report.rtt_ms);
            let change = introduction(Happened::Changed, &member.profile);
            self.tell_others(slot, &change);
        }
        for sender in rerouted {
            self.member_mut(sender).expect("only members are heard").feed.mark_route(slot);
        }
        true
    }

    fn tell_others(&mut self, about: Slot, change: &Arc<Change>) {
        let others = self.members_mut().filter(|member| member.profile.seat.slot != about);
        others.for_each(|member| member.feed.push(change.clone()));
    }

    /// Starts the member's next update, if one is ready, and gives the route that its shard must
    /// hold before the member can learn of it.
    pub fn start_update(&mut self, now: Instant, slot: Slot, tickets: &Tickets) -> Option<Command> {
        let mut feed = std::mem::take(
            &mut self.member_mut(slot).filter(|member| member.feed.is_ready())?.feed,
        );
        let member = self.member(slot)?;
        let (link, rtt) = (member.link, Duration::from_millis(member.profile.rtt_ms.into()));
        let route = |receiver| Record::Route {
            slot: receiver,
            echo: self.member(receiver).and_then(|receiver| receiver.heard.echo(slot)),
        };
        let update = feed.start(now, rtt, || self.welcome(now, member, tickets), route);
        self.member_mut(slot)?.feed = feed;
        Some(Command::Route { link, update, relay_to: self.relay_to(slot) })
    }

    fn welcome(&self, now: Instant, member: &Member, tickets: &Tickets) -> Record {
        let Profile { seat, id, relay_only, ref name, .. } = member.profile;
        let bearer = Bearer { identity: &member.identity, room: &self.name, name };
        Record::Welcome(Welcome {
            seat,
            id,
            observed: member.observed,
            relay_only,
            grace_ms: if self.restored { millis(tickets.grace(now)) } else { 0 },
            ticket: tickets.issue(now, bearer, (self.id, id), member.token),
            name: name.clone(),
            room: self.name.clone(),
        })
    }
}

fn introduction(happened: Happened, profile: &Profile) -> Arc<Change> {
    Change::new(happened, profile.id, profile.seat.slot, &Record::Member(profile.clone()))
}

/// A relay-only member's addresses go to nobody.
fn candidates(relay_only: bool, observed: SocketAddr, offered: &[SocketAddr]) -> Vec<SocketAddr> {
    if relay_only { Vec::new() } else { [&[observed], offered].concat() }
}
