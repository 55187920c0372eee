//! The other members of the room: who they are, where they sit, and how each is reached.
//!
//! - `remote` is the entry for one other member, and `retired` keeps the keys of those who have gone.
//! - `traffic` sends to and receives from each member, and gives each path its turn to probe.
//! - `liveness` decides whether one member has fallen silent, and `silence` acts on that.
//! - `signals` acts on what members tell each other of their paths, and `birthday` runs birthday probing.
//! - `data_channels` is what the driver in a browser asks about its direct paths.
//! - `room_state` holds the room's settings, and the owner's orders until they have had their effect.

mod birthday;
mod byte_rate;
mod data_channels;
mod liveness;
mod remote;
mod retired;
mod room_state;
mod signals;
mod silence;
mod traffic;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use slab::Slab;

use self::birthday::Birthday;
use self::byte_rate::ByteRate;
pub(super) use self::remote::LocalMember;
use self::remote::{GONE_AFTER_GOODBYE, Presence, Remote, RemoteIndex};
use self::retired::Retired;
pub(super) use self::room_state::RoomState;
use crate::crypto::Random;
use crate::member::channels::PairInfo;
use crate::member::event::{Event, LeaveReason, MemberInfo, Via};
use crate::member::messages::Messages;
use crate::member::output::Output;
use crate::member::paths::{OwnAddresses, ProbeLimiter, StreamDetector, Timestamper, data_channel};
use crate::wire::drops::Dropped;
use crate::wire::{
    Echo, Features, Heard, MemberId, PathStatus, Profile, Seat, Signal, Slot, SlotSet,
};

/// It owns no messages. Its methods are lent `Messages` where a parcel arrives, or a member comes
/// or goes.
pub(super) struct Roster {
    pub own: LocalMember,
    /// Set whenever [`heard`](Self::heard) may have changed.
    pub hearing_changed: bool,
    /// Set while some path is being weighed against the relay.
    pub wants_server_rtt: bool,
    /// Set when a direct stream has stopped, since the fault may be in this member's own network.
    pub wants_link_check: bool,
    /// Set when this member's NAT should see the link in use, so as not to forget it.
    pub wants_link_refresh: bool,
    /// Those that are yet to be sent.
    pub signals: Vec<(MemberId, Signal)>,
    /// What other browsers have said, until the driver takes it. Only the latest of each counts.
    pub negotiations: BTreeMap<MemberId, Box<[u8]>>,
    /// The former seats of those to whom the parcel that is being sent must go by the former link.
    pub by_former_link: Vec<Seat>,
    pub birthday: Birthday,
    /// Some path has stayed relayed, for want of a way through the NATs.
    pub has_been_blocked: bool,
    /// The latest time that the member has been told.
    pub now: Instant,
    /// Those whom the server should ask for a sign of life.
    missed: Vec<MemberId>,
    /// When it was last asked.
    missed_at: Instant,
    server_answered_at: Option<Instant>,
    /// Messages sent and received directly, to and from anyone.
    outflow: StreamDetector,
    inflow: StreamDetector,
    /// Of broadcasts that have been left to the relay without a look at any member.
    sent_to_all: ByteRate,
    remotes: Slab<Remote>,
    by_id: HashMap<MemberId, RemoteIndex>,
    by_path_id: HashMap<u32, RemoteIndex>,
    /// Exactly the members who are [`Presence::Seated`].
    by_slot: Vec<Option<RemoteIndex>>,
    /// The slots that the server's table holds: members who do not hear this one.
    relay_to: SlotSet,
    retired: Retired,
    timestamper: Timestamper,
    random: Random,
    probe_limiter: ProbeLimiter,
    /// Whose turn it is to search when the rate limit does not reach everyone.
    next_searcher: RemoteIndex,
    last_pass: Instant,
    /// Nothing is due before this.
    due: Option<Instant>,
}

impl Roster {
    pub fn new(now: Instant, own: LocalMember, random: Random) -> Roster {
        Roster {
            own,
            hearing_changed: false,
            wants_server_rtt: false,
            wants_link_check: false,
            wants_link_refresh: false,
            signals: Vec::new(),
            negotiations: BTreeMap::new(),
            by_former_link: Vec::new(),
            birthday: Birthday::default(),
            has_been_blocked: false,
            now,
            missed: Vec::new(),
            missed_at: now,
            server_answered_at: None,
            outflow: StreamDetector::new(now),
            inflow: StreamDetector::new(now),
            sent_to_all: ByteRate::default(),
            remotes: Slab::new(),
            by_id: HashMap::new(),
            by_path_id: HashMap::new(),
            by_slot: Vec::new(),
            relay_to: SlotSet::default(),
            retired: Retired::default(),
            timestamper: Timestamper(now),
            random,
            probe_limiter: ProbeLimiter::new(now),
            next_searcher: 0,
            last_pass: now,
            due: None,
        }
    }

    pub fn len(&self) -> usize {
        self.remotes.len()
    }

    pub fn relay_to(&self) -> SlotSet {
        self.relay_to
    }

    pub fn seats(&self, slots: SlotSet) -> impl Iterator<Item = Seat> {
        slots.into_iter().filter_map(|slot| Some(self.remotes[self.seated(slot)?].profile.seat))
    }

    pub fn seat_of(&self, id: MemberId) -> Option<Seat> {
        let remote = &self.remotes[*self.by_id.get(&id)?];
        (remote.presence == Presence::Seated).then_some(remote.profile.seat)
    }

    pub fn members(&self, messages: &Messages) -> Vec<MemberInfo> {
        self.remotes.iter().map(|(_, remote)| self.info(remote, messages)).collect()
    }

    pub fn member(&self, id: MemberId, messages: &Messages) -> Option<MemberInfo> {
        Some(self.info(&self.remotes[*self.by_id.get(&id)?], messages))
    }

    fn info(&self, remote: &Remote, messages: &Messages) -> MemberInfo {
        let time = self.age(self.now);
        let mut stats = remote.stats(time, &self.own);
        stats.sent_bytes_per_second =
            stats.sent_bytes_per_second.saturating_add(self.sent_to_all.per_second(time));
        remote.info(self.now, &self.own, messages.channels.unacknowledged(remote.profile.id), stats)
    }

    #[inline]
    fn age(&self, now: Instant) -> Duration {
        now.duration_since(self.timestamper.0)
    }

    pub fn contains(&self, id: MemberId) -> bool {
        self.by_id.contains_key(&id)
    }

    /// How messages travel to this member, who must be on the roster.
    pub fn via(&self, id: MemberId) -> Via {
        self.remotes[self.by_id[&id]].path(&self.own).via
    }

    fn features(&self) -> impl Iterator<Item = Features> {
        self.remotes.iter().map(|(_, remote)| remote.profile.features)
    }

    pub fn ids(&self) -> Vec<MemberId> {
        self.remotes.iter().map(|(_, remote)| remote.profile.id).collect()
    }

    pub fn pair_info(&self, id: MemberId) -> Option<PairInfo> {
        Some(self.remotes[*self.by_id.get(&id)?].pair_info(&self.own))
    }

    pub fn heard(&self) -> Heard {
        let seated = self.by_slot.iter().flatten().map(|&index| &self.remotes[index]);
        seated.filter_map(|remote| Some((remote.profile.seat.slot, remote.echo()?))).collect()
    }

    pub fn statuses(&self) -> Vec<(Slot, PathStatus)> {
        let seated = self.by_slot.iter().flatten().map(|&index| &self.remotes[index]);
        seated.map(|remote| (remote.profile.seat.slot, remote.status(&self.own))).collect()
    }

    /// How long a message may still be on its way to anyone; `unknown` where that cannot be told.
    pub fn longest_flight(&self, unknown: Duration) -> Option<Duration> {
        self.remotes.iter().map(|(_, remote)| remote.flight(&self.own).unwrap_or(unknown)).max()
    }

    fn seated(&self, slot: Slot) -> Option<RemoteIndex> {
        *self.by_slot.get(usize::from(slot))?
    }

    /// Whether this is a member from an earlier link whose game has been started again since.
    pub fn has_restarted_while_absent(&self, profile: &Profile) -> bool {
        let remote = self.by_id.get(&profile.id).map(|&index| &self.remotes[index]);
        remote.is_some_and(|it| {
            it.presence != Presence::Seated && it.profile.path_key != profile.path_key
        })
    }

    /// Adds a member, or takes in its changed profile or its new seat.
    pub fn introduce(
        &mut self,
        now: Instant,
        profile: Profile,
        messages: &mut Messages,
        out: &mut Output,
    ) {
        let (seat, known) = (profile.seat, self.by_id.get(&profile.id).copied());
        if self.seated(seat.slot).is_some_and(|occupant| Some(occupant) != known) {
            return out.drops.count(Dropped::Unexpected);
        }
        let index = match known {
            Some(index) if self.keeps_its_keys(index, &profile) => index,
            // It has been started again: the same member to the game, with new keys and numbers.
            Some(index) => {
                if self.remotes[index].profile.path_key != profile.path_key
                    && let Some(unacknowledged) = messages.forget(profile.id, out)
                {
                    out.emit(Event::ChannelsReset { with: profile.id, unacknowledged });
                }
                let is_silent = self.remotes[index].liveness.is_silent;
                self.retire(index, messages, out);
                let index = self.add(now, profile.clone(), messages);
                self.remotes[index].liveness.is_silent = is_silent;
                index
            }
            None => {
                self.remove_namesake(&profile, messages, out);
                out.emit(Event::MemberJoined {
                    id: profile.id,
                    name: profile.name.as_str().to_owned(),
                });
                self.add(now, profile.clone(), messages)
            }
        };
        let newly_seated = self.remotes[index].presence != Presence::Seated
            || self.remotes[index].profile.seat != seat;
        if newly_seated {
            self.unseat(index);
        }
        let remote = &mut self.remotes[index];
        remote.direct.iter_mut().for_each(|direct| direct.set_receiver(profile.features));
        remote.liveness.server_says(now, profile.is_silent);
        // A router may have mapped the very port that has been probed in vain.
        if remote.profile.candidates != profile.candidates
            && let Some(direct) = &mut remote.direct
        {
            direct.prober.search_again(now);
        }
        remote.profile = profile;
        messages.set_receivers(self.features());
        self.recheck_liveness(now, index, out);
        self.update_candidates(now, index, false);
        self.remotes[index].announce_path(&self.own, out);
        if newly_seated {
            self.seat(now, index, messages, out);
        }
    }

    fn keeps_its_keys(&self, index: RemoteIndex, profile: &Profile) -> bool {
        let remote = &self.remotes[index];
        let probed = self.own.bar_to(profile).is_none();
        remote.profile.path_key == profile.path_key && remote.direct.is_some() == probed
    }

    /// Names are unique, so an absent member whose name is given to another has left.
    fn remove_namesake(&mut self, newcomer: &Profile, messages: &mut Messages, out: &mut Output) {
        let namesake = self.remotes.iter().find(|(_, remote)| remote.profile.name == newcomer.name);
        if let Some(id) = namesake.map(|(_, remote)| remote.profile.id) {
            self.remove(id, LeaveReason::TimedOut, messages, out);
        }
    }

    fn add(&mut self, now: Instant, profile: Profile, messages: &mut Messages) -> RemoteIndex {
        let remote = self.retired.member_added(now, &self.own, profile);
        messages.channels.member_added(now, remote.pair_info(&self.own));
        let index = self.remotes.vacant_key();
        if let Some(direct) = &remote.direct {
            // If two path ids ever collide, the later member stays unheard and is relayed.
            self.by_path_id.entry(direct.incoming_id).or_insert(index);
        }
        self.by_id.insert(remote.profile.id, index);
        self.remotes.insert(remote)
    }

    fn seat(
        &mut self,
        now: Instant,
        index: RemoteIndex,
        messages: &mut Messages,
        out: &mut Output,
    ) {
        let remote = &mut self.remotes[index];
        let seat = remote.profile.seat;
        self.by_slot.resize(self.by_slot.len().max(usize::from(seat.slot) + 1), None);
        self.by_slot[usize::from(seat.slot)] = Some(index);
        self.relay_to.insert(seat.slot);
        remote.presence = Presence::Seated;
        remote.direct.iter_mut().for_each(|direct| direct.prober.await_confirmation(now));
        self.hearing_changed |= remote.echo().is_some();
        messages.release_held(now, seat, &mut (&self.own, remote), out);
    }

    fn unseat(&mut self, index: RemoteIndex) {
        let remote = &mut self.remotes[index];
        if remote.presence == Presence::Seated {
            remote.presence = Presence::Absent(None);
            self.by_slot[usize::from(remote.profile.seat.slot)] = None;
            self.relay_to.remove(remote.profile.seat.slot);
        }
    }

    fn retire(&mut self, index: RemoteIndex, messages: &mut Messages, out: &mut Output) {
        self.unseat(index);
        if self.birthday.is_with(index) {
            self.birthday.end(self.now, out);
        }
        let mut remote = self.remotes.remove(index);
        remote.direct.iter_mut().for_each(|direct| direct.close_extra_socket(out));
        self.by_id.remove(&remote.profile.id);
        self.negotiations.remove(&remote.profile.id);
        self.by_path_id.retain(|_, owner| *owner != index);
        self.retired.push(remote);
        messages.set_receivers(self.features());
    }

    pub fn remove(
        &mut self,
        id: MemberId,
        reason: LeaveReason,
        messages: &mut Messages,
        out: &mut Output,
    ) {
        if let Some(&index) = self.by_id.get(&id) {
            let unacknowledged = messages.forget(id, out).unwrap_or(0);
            let has_left = reason == LeaveReason::TimedOut && self.remotes[index].has_said_goodbye;
            let reason = if has_left { LeaveReason::Left } else { reason };
            out.emit(Event::MemberLeft {
                id,
                name: self.remotes[index].profile.name.as_str().to_owned(),
                reason,
                unacknowledged,
            });
            self.retire(index, messages, out);
        }
    }

    /// A new link numbers the members anew. Direct paths go on meanwhile, and so does the former link if
    /// it `is_kept`.
    pub fn forget_seats(&mut self, is_kept: bool) {
        for (_, remote) in &mut self.remotes {
            let is_seated = remote.presence == Presence::Seated;
            remote.former_seat = (is_kept && is_seated).then_some(remote.profile.seat);
        }
        self.by_slot.clone().into_iter().flatten().for_each(|index| self.unseat(index));
    }

    pub fn forget_former_seats(&mut self) {
        self.remotes.iter_mut().for_each(|(_, remote)| remote.former_seat = None);
    }

    /// Whether somebody who is expected on the new link can as yet be reached only by the former.
    pub fn needs_former_link(&self) -> bool {
        self.remotes.iter().any(|(_, remote)| {
            let is_expected = !remote.liveness.is_silent && !remote.has_said_goodbye;
            is_expected && remote.presence != Presence::Seated && remote.former_seat.is_some()
        })
    }

    /// Those whom the new link has not seated by this time have left.
    pub fn await_absent(&mut self, now: Instant, until: Instant) {
        for (_, remote) in
            self.remotes.iter_mut().filter(|(_, remote)| remote.presence != Presence::Seated)
        {
            let until = if remote.has_said_goodbye { now + GONE_AFTER_GOODBYE } else { until };
            remote.presence = Presence::Absent(Some(until));
            remote.liveness.is_absent(now);
            (remote.due, self.due) = (Some(now), Some(now));
        }
    }

    /// Takes in this member's own addresses. If they have changed, every search starts again.
    pub fn set_own_addresses(&mut self, now: Instant, addresses: OwnAddresses, out: &mut Output) {
        // Their mappings were in another NAT, and they would stand in the way of the member's own port.
        // Only what the server sees by UDP over IPv4 tells of that NAT.
        let [old, new] = [self.own.addresses.observed, addresses.observed];
        if old.ip() != new.ip() && [old, new].iter().all(|it| it.is_ipv4() && it.port() != 0) {
            self.close_extra_sockets(now, out);
        }
        if self.own.addresses != addresses {
            self.own.addresses = addresses;
            let indices: Vec<_> = self.remotes.iter().map(|(index, _)| index).collect();
            indices.into_iter().for_each(|index| self.update_candidates(now, index, true));
        }
    }

    fn update_candidates(&mut self, now: Instant, index: RemoteIndex, moved: bool) {
        let remote = &mut self.remotes[index];
        if let Some(direct) = &mut remote.direct {
            let candidates = match self.own.is_browser {
                true => vec![data_channel::candidate(remote.profile.id)],
                false => self.own.addresses.to_probe(&remote.profile.candidates),
            };
            direct.prober.set_candidates(now, &candidates, moved, &mut self.random);
            self.wake(index, now);
        }
    }

    /// Takes in what the member in this slot hears of this one.
    pub fn route(&mut self, now: Instant, slot: Slot, echo: Option<Echo>, out: &mut Output) {
        let Some(index) = self.seated(slot) else { return };
        match echo {
            Some(Echo { counts: true, .. }) => self.relay_to.remove(slot),
            _ => self.relay_to.insert(slot),
        }
        if let Some(direct) = &mut self.remotes[index].direct {
            direct.prober.route(now, echo);
            self.remotes[index].announce_path(&self.own, out);
            self.wake(index, now);
        }
    }

    /// Sees to it that this member's paths are looked at by that time.
    fn wake(&mut self, index: RemoteIndex, by: Instant) {
        for due in [&mut self.remotes[index].due, &mut self.due] {
            *due = Some(due.map_or(by, |due| due.min(by)));
        }
    }
}
