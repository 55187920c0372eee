//! The other members of the room, and the direct paths to all of them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::budget::Budget;
use super::candidates::Whereabouts;
use super::direct::Direct;
use super::held::Held;
use super::keepalive::Pace;
use super::output::Output;
use super::remote::Remote;
use super::rtt::Clock;
use super::{Event, LeaveReason, MemberInfo, Via};
use crate::crypto::{KeyPair, PathKeys, Random};
use crate::drops::Dropped;
use crate::wire::{
    Echo, Frame, Header, Heard, MAX_DATAGRAM, MemberId, Profile, Seat, Slot, SlotSet, frames,
};

/// Departed members whose counters and windows are kept, in case the same keys come back.
const MAX_RETIRED: usize = 64;

/// A pass over all paths waits this long for each of them, so that a large room is served in a few
/// passes a second and not in one for every deadline.
const PASS_SPACING: Duration = Duration::from_micros(100);

/// This member, as far as its paths are concerned.
pub(super) struct Own {
    pub id: MemberId,
    pub path_key: KeyPair,
    pub relay_only: bool,
    pub whereabouts: Whereabouts,
    pub server_rtt: Duration,
}

pub(super) struct Roster {
    pub own: Own,
    /// Set whenever [`heard`](Self::heard) may have changed.
    pub hearing_changed: bool,
    /// The slots that the server's table holds: members who do not hear this one.
    relay_to: SlotSet,
    occupied: SlotSet,
    remotes: Vec<Option<Box<Remote>>>,
    slots: HashMap<MemberId, Slot>,
    by_path_id: HashMap<u32, Slot>,
    held: Held,
    retired: VecDeque<Box<Remote>>,
    /// New keys count from here: above every counter that has been forgotten, so that no nonce
    /// repeats even if a forgotten key returns.
    first_counter: u64,
    clock: Clock,
    random: Random,
    budget: Budget,
    /// Whose turn it is to search when the budget does not reach everyone.
    next_searcher: usize,
    last_pass: Instant,
    /// No path has anything due before this.
    due: Option<Instant>,
}

impl Roster {
    pub fn new(now: Instant, own: Own, random: Random) -> Roster {
        Roster {
            own,
            hearing_changed: false,
            relay_to: SlotSet::default(),
            occupied: SlotSet::default(),
            remotes: Vec::new(),
            slots: HashMap::new(),
            by_path_id: HashMap::new(),
            held: Held::default(),
            retired: VecDeque::new(),
            first_counter: 0,
            clock: Clock(now),
            random,
            budget: Budget::new(now),
            next_searcher: 0,
            last_pass: now,
            due: None,
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn everyone(&self) -> SlotSet {
        self.occupied
    }

    pub fn relay_to(&self) -> SlotSet {
        self.relay_to
    }

    pub fn slot_of(&self, id: MemberId) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    pub fn seats(&self, slots: SlotSet) -> impl Iterator<Item = Seat> {
        slots.into_iter().filter_map(|slot| Some(self.remote(slot)?.profile.seat))
    }

    pub fn info(&self, slot: Slot) -> Option<MemberInfo> {
        let remote = self.remote(slot)?;
        Some(remote.info(remote.path(self.own.relay_only, self.own.server_rtt)))
    }

    pub fn heard(&self) -> Heard {
        self.occupied
            .into_iter()
            .filter_map(|slot| Some((slot, self.remote(slot)?.echo()?)))
            .collect()
    }

    /// How long a message may still be on its way to anyone; `unknown` where that cannot be told.
    pub fn longest_flight(&self, unknown: Duration) -> Duration {
        let remotes = self.remotes.iter().flatten();
        let flights = remotes.map(|remote| remote.flight(self.own.server_rtt).unwrap_or(unknown));
        flights.max().unwrap_or_default()
    }

    fn remote(&self, slot: Slot) -> Option<&Remote> {
        self.remotes.get(usize::from(slot))?.as_deref()
    }

    fn announce_path(&self, slot: Slot, out: &mut Output) {
        if let Some(MemberInfo { id, path, .. }) = self.info(slot) {
            out.emit(Event::Path { to: id, path });
        }
    }

    fn wake_by(&mut self, deadline: Instant) {
        self.due = Some(self.due.map_or(deadline, |due| due.min(deadline)));
    }

    /// Adds a member, or takes in its changed profile.
    pub fn introduce(&mut self, now: Instant, profile: Profile, out: &mut Output) {
        let (seat @ Seat { slot, .. }, id) = (profile.seat, profile.id);
        let known = self.remote(slot).is_some_and(|remote| remote.profile.id == id);
        if !known {
            if self.occupied.contains(slot) || self.slots.contains_key(&id) {
                return out.drops.count(Dropped::Unexpected);
            }
            let remote = self.meet(now, &profile);
            self.seat(slot, remote);
            out.emit(Event::MemberJoined { id, name: profile.name.as_str().to_owned() });
        }

        let remote = remote_mut(&mut self.remotes, slot).expect("it has been seated");
        remote.profile = profile;
        if let Some(direct) = &mut remote.direct {
            let candidates = self.own.whereabouts.plausible(&remote.profile.candidates);
            direct.prober.set_candidates(now, &candidates, &mut self.random);
            self.wake_by(now);
        }
        if !known {
            self.announce_path(slot, out);
            let remote = remote_mut(&mut self.remotes, slot).expect("it has been seated");
            self.held.expire(now, &mut out.drops);
            self.held.release(seat, |parcel| remote.deliver(Via::Relay, parcel, out));
        }
    }

    fn meet(&mut self, now: Instant, profile: &Profile) -> Box<Remote> {
        let same_keys = |old: &Profile| (old.id, old.path_key) == (profile.id, profile.path_key);
        if let Some(index) = self.retired.iter().position(|old| same_keys(&old.profile)) {
            let mut remote = self.retired.remove(index).expect("it was just found");
            remote.direct.iter_mut().for_each(|direct| direct.start_over(now));
            return remote;
        }
        let own = (self.own.id, &self.own.path_key);
        let direct = (!self.own.relay_only && !profile.relay_only)
            .then(|| PathKeys::derive(own, (profile.id, &profile.path_key)))
            .flatten()
            .map(|keys| Box::new(Direct::new(now, keys, self.first_counter)));
        Box::new(Remote::new(profile.clone(), direct))
    }

    fn seat(&mut self, slot: Slot, remote: Box<Remote>) {
        if self.remotes.len() <= usize::from(slot) {
            self.remotes.resize_with(usize::from(slot) + 1, || None);
        }
        if let Some(direct) = &remote.direct {
            // If two path ids ever collide, the later member stays unheard and is relayed.
            self.by_path_id.entry(direct.incoming_id).or_insert(slot);
        }
        self.slots.insert(remote.profile.id, slot);
        self.occupied.insert(slot);
        self.relay_to.insert(slot);
        self.remotes[usize::from(slot)] = Some(remote);
    }

    pub fn remove(&mut self, id: MemberId, reason: LeaveReason, out: &mut Output) {
        let Some(slot) = self.slots.remove(&id) else { return };
        let remote = self.remotes[usize::from(slot)].take().expect("`slots` names seated members");
        self.by_path_id.retain(|_, owner| *owner != slot);
        self.occupied.remove(slot);
        self.relay_to.remove(slot);
        out.emit(Event::MemberLeft { id, name: remote.profile.name.as_str().to_owned(), reason });

        self.retired.push_back(remote);
        if self.retired.len() > MAX_RETIRED
            && let Some(direct) = self.retired.pop_front().and_then(|oldest| oldest.direct)
        {
            self.first_counter = self.first_counter.max(direct.counter());
        }
    }

    /// Takes in what the member in this slot hears of this one.
    pub fn route(&mut self, now: Instant, slot: Slot, echo: Option<Echo>, out: &mut Output) {
        let Some(remote) = remote_mut(&mut self.remotes, slot) else { return };
        match echo {
            Some(Echo { counts: true, .. }) => self.relay_to.remove(slot),
            _ => self.relay_to.insert(slot),
        }
        let before = remote.via();
        let Some(direct) = &mut remote.direct else { return };
        direct.prober.route(now, echo);
        if remote.via() != before {
            self.announce_path(slot, out);
        }
        self.wake_by(now);
    }

    /// Sends the parcel to those of these members that a direct path reaches, and gives the rest.
    pub fn send_directly(
        &mut self,
        now: Instant,
        to: SlotSet,
        parcel: &[u8],
        out: &mut Output,
    ) -> SlotSet {
        let pace = Pace::new(self.len());
        let mut rest = to;
        for slot in to {
            if let Some(direct) = direct_mut(&mut self.remotes, slot)
                && direct.send(now, pace, parcel, out)
            {
                rest.remove(slot);
                let deadline = direct.prober.deadline();
                self.wake_by(deadline);
            }
        }
        rest
    }

    pub fn handle_relayed(&mut self, now: Instant, from: Seat, parcel: &[u8], out: &mut Output) {
        match remote_mut(&mut self.remotes, from.slot).filter(|remote| remote.profile.seat == from)
        {
            Some(remote) => remote.deliver(Via::Relay, parcel, out),
            None => self.held.push(now, from, parcel, &mut out.drops),
        }
    }

    /// Only a datagram under the key of a member on the roster has any effect.
    pub fn handle_direct(
        &mut self,
        now: Instant,
        source: SocketAddr,
        datagram: &mut [u8],
        out: &mut Output,
    ) -> Result<(), Dropped> {
        let header = Header::decode(datagram)?;
        let full_size = datagram.len() == MAX_DATAGRAM;
        let slot = *self.by_path_id.get(&header.id).ok_or(Dropped::UnknownId)?;
        let direct = direct_mut(&mut self.remotes, slot).expect("a path id has its keys");
        let opened = direct.opener.open(header, datagram)?;

        for frame in frames(opened.frames) {
            let remote = remote_mut(&mut self.remotes, slot).expect("it is still seated");
            let direct = remote.direct.as_mut().expect("it still has its keys");
            match frame? {
                Frame::Direct { parcel } => {
                    direct.hearing.message(now);
                    remote.deliver(Via::Direct, parcel, out);
                }
                Frame::Probe(probe) => {
                    let before = direct.hearing.echo();
                    direct.handle_probe(
                        (now, self.clock),
                        source,
                        &probe,
                        full_size,
                        &mut self.random,
                    );
                    self.hearing_changed |= direct.hearing.echo() != before;
                    let deadline = direct.deadline();
                    self.wake_by(deadline);
                }
                Frame::Padding(_) => {}
                _ => out.drops.count(Dropped::Unexpected),
            }
        }
        Ok(())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due.map(|due| due.max(self.last_pass + PASS_SPACING * self.len() as u32))
    }

    /// Lets evidence expire and sends the probes that are due. Keepalives always go; searches take
    /// turns at what is left of the budget.
    pub fn advance(&mut self, now: Instant, out: &mut Output) {
        self.held.expire(now, &mut out.drops);
        if self.deadline().is_none_or(|deadline| deadline > now) {
            return;
        }
        (self.last_pass, self.due) = (now, None);
        let (pace, first, count) = (Pace::new(self.len()), self.next_searcher, self.remotes.len());
        for index in (first..first + count).map(|index| index % count) {
            let Some(direct) = direct_mut(&mut self.remotes, index as Slot) else { continue };
            let before = direct.hearing.echo();
            direct.hearing.expire(now);
            self.hearing_changed |= direct.hearing.echo() != before;

            let searching = direct.prober.address().is_none();
            let allowed_at = if searching { self.budget.available_at(now) } else { now };
            if direct.prober.deadline().max(allowed_at) <= now {
                direct.probe((now, self.clock), pace, &mut self.budget, out);
                if searching {
                    self.next_searcher = index + 1;
                }
            }
            let probing = direct.prober.deadline().max(allowed_at);
            let deadline = direct.hearing.deadline().map_or(probing, |expiry| expiry.min(probing));
            self.wake_by(deadline);
        }
    }
}

// These borrow one field, so that their callers can still use the others.

fn remote_mut(remotes: &mut [Option<Box<Remote>>], slot: Slot) -> Option<&mut Remote> {
    remotes.get_mut(usize::from(slot))?.as_deref_mut()
}

fn direct_mut(remotes: &mut [Option<Box<Remote>>], slot: Slot) -> Option<&mut Direct> {
    remote_mut(remotes, slot)?.direct.as_deref_mut()
}
