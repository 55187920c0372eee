//! One room: its roster, its members' reports, and what each member has yet to be told.

pub mod history;
mod hosting;
pub mod invert;
mod member;
pub mod properties;
mod sharing;
pub mod table;
mod updates;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use history::History;
use invert::relay_to;
pub use member::{Member, NewMember, ShownTicket};
use properties::RoomProperties;
use updates::{Change, ChangeKind, UpdateStream};

use super::tickets::Tickets;
use crate::server::auth::{Bearer, Revocations, SecretCheck, TicketBody};
use crate::server::handoff::{Command, Origin};
use crate::wire::{
    CloseCode, Features, Heard, LinkQuality, MemberId, Name, Node, Observed, Profile, Record,
    Report, RoomClock, Seat, Settings, Slot, SlotSet, Timeout, Welcome, millis,
};

/// A full room's slots end one short of it.
const NO_SLOT: Slot = Slot::MAX;

/// Only a game that crashes again and again before it has reported anything has more.
const MAX_REPLACED_STAYS: usize = 8;

#[derive(Default)]
struct SlotState {
    generation: u8,
    member: Option<Box<Member>>,
}

/// Once all members have had time to get a new ticket, one time revokes all the earlier ones.
#[derive(Default)]
pub struct Renewal {
    /// How many of the latest serials that time does not cover yet.
    pub uncovered: usize,
    pub pending: Option<Box<PendingRenewal>>,
}

#[derive(Clone, Copy)]
pub struct PendingRenewal {
    /// By then every member has its new ticket, or has timed out.
    pub due: Instant,
    /// No new ticket expires before this.
    pub before: u64,
    /// How many serials were uncovered when it began.
    pub covers: usize,
}

pub struct Room {
    /// As [`Name::in_game`] gives it.
    pub name: Name,
    pub game: Option<Name>,
    pub id: u64,
    /// Members who outlived the last server have brought it back.
    pub restored: bool,
    /// Until then members with tickets from before a restart, or from another node, are expected.
    pub grace_ends: Instant,
    /// By then all of them who are running have noticed the restart or the move, and are back.
    pub settles_at: Instant,
    /// The expiry of the first tickets made for it here.
    pub since: u64,
    pub history: History,
    pub renewal: Renewal,
    /// Those who have gone during the grace, and whom an owner's order can therefore no longer mean.
    pub gone: Vec<MemberId>,
    /// What tokens have said here, which no ticket overrules.
    pub token_size: Option<u8>,
    pub token_owner: Option<MemberId>,
    pub token_timeout: Option<Timeout>,
    pub timeout: Timeout,
    pub fallbacks: Box<[Node]>,
    /// The address that it counts against.
    pub opener: Option<Origin>,
    pub shard: usize,
    pub settings: Settings,
    /// The number of the latest settings that a ticket from before a restart has brought.
    pub recovered: u64,
    pub secret: Option<SecretCheck>,
    /// Its members are being sent to another node.
    pub is_moving: bool,
    /// What its clock is ahead of the server's uptime, in microseconds.
    pub clock_offset: i64,
    /// A member who has come back has said what that clock reads.
    pub clock_is_confirmed: bool,
    pub properties: Option<Box<RoomProperties>>,
    slots: Vec<SlotState>,
}

impl Room {
    pub fn new(name: Name, id: u64, shard: usize, opener: Option<Origin>, now: Instant) -> Room {
        Room {
            name,
            game: None,
            settles_at: now,
            clock_offset: 0,
            clock_is_confirmed: false,
            properties: None,
            id,
            restored: false,
            grace_ends: now,
            since: 0,
            history: History::default(),
            renewal: Renewal::default(),
            gone: Vec::new(),
            token_size: None,
            token_owner: None,
            token_timeout: None,
            timeout: Timeout::DEFAULT,
            fallbacks: Box::default(),
            opener,
            shard,
            settings: Settings::default(),
            recovered: 0,
            secret: None,
            is_moving: false,
            slots: Vec::new(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.slots.iter().filter_map(|state| state.member.as_deref())
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.slots.iter_mut().filter_map(|state| state.member.as_deref_mut())
    }

    pub fn member(&self, slot: Slot) -> Option<&Member> {
        self.slots.get(usize::from(slot))?.member.as_deref()
    }

    pub fn member_mut(&mut self, slot: Slot) -> Option<&mut Member> {
        self.slots.get_mut(usize::from(slot))?.member.as_deref_mut()
    }

    pub fn slots(&self) -> SlotSet {
        self.members().map(|member| member.slot()).collect()
    }

    pub fn named(&self, name: &Name) -> Option<&Member> {
        self.members().find(|member| member.profile.name == *name)
    }

    pub fn with_id(&self, id: MemberId) -> Option<&Member> {
        self.members().find(|member| member.profile.id == id)
    }

    pub fn host(&self) -> Option<&Member> {
        self.members().find(|member| member.is_host)
    }

    /// An owner who has come with a token since the restart, and whom no older ticket can unseat.
    pub fn owner_by_new_token(&self) -> Option<MemberId> {
        self.token_owner.filter(|&owner| self.settings.owner == Some(owner))
    }

    pub fn lacks_its_owner(&self) -> bool {
        self.settings.owner.is_some_and(|owner| self.with_id(owner).is_none())
    }

    /// Whom a member knows of and reaches, and so who knows of it: in a star, a guest only the host.
    pub fn neighbours(&self, slot: Slot, is_host: bool) -> impl Iterator<Item = &Member> {
        let sees_all = is_host || !self.settings.star;
        self.members().filter(move |other| other.slot() != slot && (sees_all || other.is_host))
    }

    pub fn relay_to(&self, sender: &Member) -> SlotSet {
        let reports = self
            .neighbours(sender.slot(), sender.is_host)
            .map(|member| (member.slot(), &member.heard));
        relay_to(sender.slot(), reports)
    }

    /// How many paths there are, and how many of them are direct.
    pub fn paths(&self) -> (usize, usize) {
        let count = self.members().count();
        let each = if self.settings.star { 2 * usize::from(self.host().is_some()) } else { count };
        (each * count.saturating_sub(1), self.members().map(|member| member.heard.counting()).sum())
    }

    /// Changes the settings, and sends everyone a ticket that holds them. Their number is the time,
    /// so that it keeps rising when a restarted server begins from an outdated ticket.
    pub fn amend(&mut self, settings: Settings, time: u64) {
        self.settings = Settings {
            number: time.max(self.settings.number.max(settings.number) + 1),
            ..settings
        };
        self.renew_tickets();
    }

    /// Seats a member: in the slot that it has already, where it keeps its id, or in a free one.
    pub fn admit(&mut self, new: NewMember, own_slot: Option<Slot>) -> Seat {
        let NewMember {
            join,
            identity,
            observed,
            link,
            linked,
            mut id,
            mut seniority,
            token,
            mut origin,
            is_host,
            is_allowed_to_host,
            since,
            serials,
            mut arrival,
        } = new;
        let slot = own_slot.unwrap_or_else(|| self.free_slot());
        let state = &mut self.slots[usize::from(slot)];
        let (mut kind, mut heard) = (ChangeKind::Joined, Heard::default());
        let mut replaced_stays = Vec::new();
        if let Some(earlier) = state.member.take() {
            if earlier.serials == serials {
                replaced_stays = earlier.replaced_stays.to_vec();
            } else if earlier.serials.membership == serials.membership {
                replaced_stays = earlier.stays();
                replaced_stays.drain(..replaced_stays.len().saturating_sub(MAX_REPLACED_STAYS));
            }
            (id, seniority, origin, kind) =
                (earlier.profile.id, earlier.seniority, earlier.origin, ChangeKind::Restarted);
            arrival = earlier.arrival.filter(|_| earlier.serials.membership == serials.membership);
            if (earlier.profile.path_key, earlier.profile.relay_only)
                == (join.path_key, join.relay_only)
            {
                (kind, heard) = (ChangeKind::Changed, earlier.heard);
            }
        }
        // A new process numbers its messages afresh, and nobody has heard it yet.
        if kind != ChangeKind::Changed {
            state.generation = state.generation.wrapping_add(1);
        }
        let seat = Seat { slot, generation: state.generation };
        if kind == ChangeKind::Restarted {
            self.unhear(slot);
        }
        let profile = Profile {
            seat,
            id,
            path_key: join.path_key,
            relay_only: join.relay_only,
            is_silent: false,
            quality: LinkQuality::default(),
            may_host: join.lobby.volunteers && is_allowed_to_host,
            features: join.features,
            rtt_ms: join.rtt_ms,
            name: join.name,
            candidates: candidates(join.relay_only, observed, &join.offered),
        };

        // Step 1: each member gets the others' candidates.
        let mut updates = UpdateStream::default();
        updates.mark_welcome();
        for other in self.neighbours(slot, is_host) {
            updates.push(introduction(ChangeKind::Joined, &other.profile));
            if other.heard.echo(slot).is_some() {
                updates.mark_route(other.slot());
            }
        }
        self.tell_others(slot, is_host, &introduction(kind, &profile));
        let member = Member {
            profile,
            link,
            linked,
            observed,
            heard,
            updates,
            identity,
            seniority,
            token,
            origin,
            is_host,
            is_allowed_to_host,
            since,
            serials,
            arrival,
            replaced_stays: replaced_stays.into(),
            has_moved: false,
            contested_at: None,
            page: Default::default(),
            last_report: 0,
        };
        self.slots[usize::from(slot)].member = Some(Box::new(member));
        self.send_all_properties(slot);
        seat
    }

    fn free_slot(&mut self) -> Slot {
        let free = self.slots.iter().position(|state| state.member.is_none());
        free.unwrap_or_else(|| {
            self.slots.push(SlotState::default());
            self.slots.len() - 1
        }) as Slot
    }

    pub fn remove(&mut self, slot: Slot, code: CloseCode) -> Option<Box<Member>> {
        let member = self.slots.get_mut(usize::from(slot))?.member.take()?;
        let id = member.profile.id;
        self.unhear(slot);
        self.properties.iter_mut().for_each(|properties| _ = properties.members.remove(&id));
        self.tell_others(
            slot,
            member.is_host,
            &Change::new(ChangeKind::Left, id, slot, &Record::Left { id, code }),
        );
        Some(member)
    }

    /// Tells a member that another, who has not come back since the room has, never will.
    pub fn tell_of_absentee(&mut self, slot: Slot, id: MemberId, code: CloseCode) {
        let is_news_to_guests = !self.settings.star || self.settings.owner == Some(id);
        if let Some(member) = self.member_mut(slot).filter(|it| it.is_host || is_news_to_guests) {
            member.updates.push(Change::new(
                ChangeKind::Left,
                id,
                NO_SLOT,
                &Record::Left { id, code },
            ));
        }
    }

    /// Tells the others, if that is news.
    pub fn set_silent(&mut self, slot: Slot, is_silent: bool) {
        let member = self.member_mut(slot).expect("the slot is taken");
        if std::mem::replace(&mut member.profile.is_silent, is_silent) != is_silent {
            let (is_host, change) =
                (member.is_host, introduction(ChangeKind::Changed, &member.profile));
            self.tell_others(slot, is_host, &change);
        }
    }

    fn unhear(&mut self, slot: Slot) {
        self.members_mut().for_each(|other| other.heard.retain(|sender| sender != slot));
    }

    pub fn renew_tickets(&mut self) {
        self.members_mut().for_each(|member| member.updates.mark_welcome());
    }

    /// Step 4 arrives here. Says whether the report should be acknowledged.
    pub fn take_report(&mut self, slot: Slot, report: Report) -> bool {
        let Some(is_host) = self.member(slot).map(|member| member.is_host) else { return false };
        let others = self.neighbours(slot, is_host).filter(|other| !other.profile.relay_only);
        let mut audible: SlotSet = others.map(|other| other.slot()).collect();
        let member = self.member_mut(slot).expect("it has just been found");
        member.updates.acknowledge(report.applied, 0..=u8::MAX);
        // A page that is closing sends no second report, so this does not wait for the latest roster.
        if report.number > member.last_report {
            member.page = report.page;
        }
        // An older report, or one that numbers the members as an older roster did, says nothing.
        if report.number <= member.last_report
            || !member.updates.is_latest_acknowledged(report.applied)
        {
            return false;
        }
        member.last_report = report.number;

        member.updates.unsettled().into_iter().for_each(|unsettled| audible.remove(unsettled));
        let mut heard = report.heard;
        heard.retain(|sender| audible.contains(sender) && !member.profile.relay_only);
        let senders = heard.slots().chain(member.heard.slots());
        let rerouted: SlotSet =
            senders.filter(|&sender| heard.echo(sender) != member.heard.echo(sender)).collect();
        member.heard = heard;

        let candidates = candidates(member.profile.relay_only, member.observed, &report.offered);
        let profile = &mut member.profile;
        if (&candidates, report.rtt_ms, report.quality)
            != (&profile.candidates, profile.rtt_ms, profile.quality)
        {
            (profile.candidates, profile.rtt_ms, profile.quality) =
                (candidates, report.rtt_ms, report.quality);
            let change = introduction(ChangeKind::Changed, &member.profile);
            self.tell_others(slot, is_host, &change);
        }
        for sender in rerouted {
            self.member_mut(sender).expect("only members are heard").updates.mark_route(slot);
        }
        true
    }

    fn tell_others(&mut self, about: Slot, is_host: bool, change: &Arc<Change>) {
        for slot in self.neighbours(about, is_host).map(Member::slot).collect::<SlotSet>() {
            let updates = &mut self.member_mut(slot).expect("it is a neighbour").updates;
            updates.push(change.clone());
            // A welcome says who the host is.
            if is_host && change.is_coming_or_going() {
                updates.mark_welcome();
            }
        }
    }

    /// Starts the member's next update, if one is ready, and gives the route that its shard must
    /// hold before the member can learn of it. `uptime` is in nanoseconds.
    pub fn start_update(
        &mut self,
        (now, uptime): (Instant, u64),
        slot: Slot,
        tickets: &Tickets,
    ) -> Option<Command> {
        let mut updates = std::mem::take(
            &mut self.member_mut(slot).filter(|member| member.updates.is_ready())?.updates,
        );
        let member = self.member(slot)?;
        let (link, rtt) = (member.link, Duration::from_millis(member.profile.rtt_ms.into()));
        let route = |receiver| Record::Route {
            slot: receiver,
            echo: self.member(receiver).and_then(|receiver| receiver.heard.echo(slot)),
        };
        if let Some(properties) = &self.properties {
            let known = self.neighbours(slot, member.is_host).chain([member]);
            updates.fill_in_snapshot(|| properties.snapshot(known.map(|it| it.profile.id)));
        }
        let (update, parts) =
            updates.start(now, rtt, || self.welcome((now, uptime), member, tickets), route);
        let relay_to = self.relay_to(member);
        self.member_mut(slot)?.updates = updates;
        Some(Command::Route { link, update, parts, relay_to })
    }

    fn ticket(&self, now: Instant, member: &Member, tickets: &Tickets) -> Vec<u8> {
        let bearer =
            Bearer { identity: &member.identity, room: &self.name, name: &member.profile.name };
        let body = TicketBody {
            room_id: self.id,
            member: member.profile.id,
            run: tickets.run(),
            expires: tickets.expiry(now),
            token: member.token,
            is_host: member.is_host,
            may_host: member.is_allowed_to_host,
            game: self.game.clone(),
            settings: self.settings,
            secret: self.secret,
            timeout: self.timeout,
            serials: member.serials,
            // A guest of a star must not be able to count the others.
            revocations: match self.settings.star && !member.is_host {
                true => Revocations::default(),
                false => self.history.revocations.clone(),
            },
        };
        tickets.issue(bearer, &body)
    }

    fn welcome(&self, (now, uptime): (Instant, u64), member: &Member, tickets: &Tickets) -> Record {
        let Profile { seat, id, relay_only, ref name, .. } = member.profile;
        Record::Welcome(Welcome {
            seat,
            id,
            observed: member.observed.to_wire(),
            relay_only,
            features: Features::OWN,
            grace_ms: if self.restored {
                millis(self.grace_ends.saturating_duration_since(now))
            } else {
                0
            },
            ticket: self.ticket(now, member, tickets),
            name: name.clone(),
            room: self.name.without_game(),
            game: self.game.clone(),
            clock: Some(RoomClock { uptime: uptime / 1000, offset: self.clock_offset }),
            settings: self.settings,
            host: self.host().map(|host| host.profile.id),
            fallbacks: self.fallbacks.to_vec(),
        })
    }
}

fn introduction(kind: ChangeKind, profile: &Profile) -> Arc<Change> {
    Change::new(kind, profile.id, profile.seat.slot, &Record::Member(profile.clone()))
}

/// A relay-only member's addresses go to nobody.
fn candidates(relay_only: bool, observed: Observed, offered: &[SocketAddr]) -> Vec<SocketAddr> {
    if relay_only { Vec::new() } else { [&[observed.to_wire()], offered].concat() }
}
