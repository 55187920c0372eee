//! One room: its roster, its members' reports, and what each member has yet to be told.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::feed::{Change, Feed, Happened};
use super::invert::relay_to;
use crate::handoff::Command;
use crate::wire::{
    CloseCode, Heard, Join, LinkId, MemberId, Name, Profile, PublicKey, Record, Report, Seat, Slot,
    SlotSet,
};

pub(super) struct Member {
    pub profile: Profile,
    pub link: LinkId,
    pub observed: SocketAddr,
    pub heard: Heard,
    pub feed: Feed,
    /// The key that the member proved in its handshake.
    identity: PublicKey,
    last_report: u32,
}

/// A join request and what the handshake has proven about it.
pub(super) struct Entrant {
    pub join: Join,
    pub identity: PublicKey,
    pub observed: SocketAddr,
    pub link: LinkId,
    /// Its id, unless it is in the room already.
    pub id: MemberId,
}

#[derive(Default)]
struct Chair {
    generation: u8,
    member: Option<Box<Member>>,
}

pub(super) struct Room {
    pub name: Name,
    pub shard: usize,
    chairs: Vec<Chair>,
}

impl Room {
    pub fn new(name: Name, shard: usize) -> Room {
        Room { name, shard, chairs: Vec::new() }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> + Clone {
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

    /// Seats a member, and gives its seat and the link that it had before, if any. A client that
    /// starts its handshake over finds itself here already, and keeps its seat and id.
    pub fn admit(
        &mut self,
        entrant: Entrant,
        max_members: usize,
    ) -> Result<(Seat, Option<LinkId>), CloseCode> {
        let Entrant { join, identity, observed, link, id } = entrant;
        let namesake = self.members().find(|member| member.profile.name == join.name);
        let (seat, id, earlier_link) = match namesake {
            Some(same) if same.identity == identity && same.profile.path_key == join.path_key => {
                (same.profile.seat, same.profile.id, Some(same.link))
            }
            Some(_) => return Err(CloseCode::NAME_TAKEN),
            None if self.members().count() >= max_members => return Err(CloseCode::ROOM_FULL),
            None => (self.free_seat(), id, None),
        };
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
        let earlier = self.chairs[usize::from(seat.slot)].member.take();
        let mut feed = Feed::default();
        feed.push(Change::new(
            Happened::Changed,
            id,
            seat.slot,
            &Record::Welcome { seat, id, observed },
        ));
        for other in self.members() {
            feed.push(introduction(Happened::Joined, &other.profile));
            if other.heard.echo(seat.slot).is_some() {
                feed.mark_route(other.profile.seat.slot);
            }
        }
        let happened = if earlier.is_some() { Happened::Changed } else { Happened::Joined };
        self.tell_others(seat.slot, &introduction(happened, &profile));

        let heard = earlier.map(|member| member.heard).unwrap_or_default();
        let member = Member { profile, link, observed, heard, feed, identity, last_report: 0 };
        self.chairs[usize::from(seat.slot)].member = Some(Box::new(member));
        Ok((seat, earlier_link))
    }

    fn free_seat(&mut self) -> Seat {
        let slot =
            self.chairs.iter().position(|chair| chair.member.is_none()).unwrap_or_else(|| {
                self.chairs.push(Chair::default());
                self.chairs.len() - 1
            });
        let chair = &mut self.chairs[slot];
        chair.generation = chair.generation.wrapping_add(1);
        Seat { slot: slot as Slot, generation: chair.generation }
    }

    pub fn remove(&mut self, slot: Slot, code: CloseCode) -> Option<Box<Member>> {
        let member = self.chairs.get_mut(usize::from(slot))?.member.take()?;
        let id = member.profile.id;
        self.members_mut().for_each(|other| other.heard.retain(|sender| sender != slot));
        self.tell_others(slot, &Change::new(Happened::Left, id, slot, &Record::Left { id, code }));
        Some(member)
    }

    /// Step 4 arrives here. Says whether the report should be acknowledged.
    pub fn take_report(&mut self, slot: Slot, report: Report) -> bool {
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

        let candidates = candidates(member.profile.relay_only, member.observed, &report.offered);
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
    pub fn start_update(&mut self, now: Instant, slot: Slot) -> Option<Command> {
        let member = self.member_mut(slot).filter(|member| member.feed.is_ready())?;
        let (link, rtt) = (member.link, Duration::from_millis(member.profile.rtt_ms.into()));
        let mut feed = std::mem::take(&mut member.feed);
        let update = feed.start(now, rtt, |receiver| Record::Route {
            slot: receiver,
            echo: self.member(receiver).and_then(|receiver| receiver.heard.echo(slot)),
        });
        self.member_mut(slot)?.feed = feed;
        Some(Command::Route { link, update, relay_to: self.relay_to(slot) })
    }
}

fn introduction(happened: Happened, profile: &Profile) -> Arc<Change> {
    Change::new(happened, profile.id, profile.seat.slot, &Record::Member(profile.clone()))
}

/// A relay-only member's addresses go to nobody.
fn candidates(relay_only: bool, observed: SocketAddr, offered: &[SocketAddr]) -> Vec<SocketAddr> {
    if relay_only { Vec::new() } else { [&[observed], offered].concat() }
}
