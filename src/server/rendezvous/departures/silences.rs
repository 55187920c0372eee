//! Members whom the server no longer hears: when the others are told, and when they have timed out.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Departures;
use crate::server::handoff::{CHECK, Command, RoomIndex};
use crate::server::rendezvous::context::Context;
use crate::server::rendezvous::room::{Member, Room};
use crate::wire::{CloseCode, Features, LinkId, PageState, Slot, Timeout};

/// A shard takes this many questions for enough, which allows for a round trip of 300 ms. A slower
/// member gets as many more as its round trip takes, up to this.
const QUESTIONS_BESIDE_ROUND_TRIP: u16 = 4;
const MAX_ROUND_TRIP: Duration = Duration::from_secs(2);

/// By then the others' reports no longer name a member that has died, even in the largest room.
const REPORTS_ARE_CURRENT: Duration = Duration::from_millis(9_900);

/// One whose place another has asked for times out after this, if nobody hears it.
const CONTEST_TIMEOUT: Duration = Duration::from_secs(3);

/// A page that has closed keeps its seat for this long, in case it is being reloaded.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(5);

/// Times are counts of [`CHECK`], so a server that was itself stalled times nobody out for it.
struct Silence {
    /// When the server last heard the member.
    since: u64,
    /// When anyone last did, as far as the server knows.
    heard_at: u64,
    /// From when a reload is waited for, if its page is closing.
    closed_at: u64,
}

fn checks(time: Duration) -> u64 {
    (time.as_millis() / CHECK.as_millis()) as u64
}

/// Those whom the server hears, and who have a direct path from this member.
fn hearers(room: &Room, slot: Slot) -> impl Iterator<Item = &Member> {
    room.members().filter(move |other| !other.profile.is_silent && other.heard.counts(slot))
}

/// A game that knows nothing of timeouts has been promised the default.
fn timeout(room: &Room, member: &Member) -> Duration {
    match member.profile.features.has(Features::LIVENESS) {
        true if member.page == PageState::Hidden => Timeout::MAX.get(),
        true => room.timeout.get(),
        false => room.timeout.max(Timeout::DEFAULT).get(),
    }
}

pub(in crate::server::rendezvous) struct Silences {
    next_check: Instant,
    /// How many checks there have been.
    checks: u64,
    /// Some may be of links that have ended.
    silent: BTreeMap<LinkId, Silence>,
}

impl Silences {
    pub fn new(now: Instant) -> Silences {
        Silences { next_check: now, checks: 0, silent: BTreeMap::new() }
    }

    pub fn deadline(&self, cx: &Context) -> Option<Instant> {
        (cx.rooms.members() > 0).then_some(self.next_check)
    }

    /// Has the shards check their quiet links, if that is due. Being a little late is made up for, so
    /// that counts of checks are times. A stall is not.
    pub fn advance(&mut self, cx: &mut Context, now: Instant) {
        if now < self.next_check {
            return;
        }
        self.next_check = (self.next_check + CHECK).max(now + CHECK / 2);
        if cx.rooms.members() > 0 {
            self.checks += 1;
            cx.command_all_shards(|| Command::Check);
        }
    }

    /// Its shard has not heard this member for so many checks, and has asked it so often.
    pub fn note_silence(&mut self, cx: &mut Context, link: LinkId, quiet: u16, questions: u8) {
        let (index, slot) = cx.rooms.seat_of(link).expect("the link is seated");
        let rtt_ms = cx.rooms[index].member(slot).map_or(0, |member| member.profile.rtt_ms);
        let round_trip = checks(Duration::from_millis(rtt_ms.into()).min(MAX_ROUND_TRIP));
        if u64::from(questions) >= round_trip + u64::from(QUESTIONS_BESIDE_ROUND_TRIP) {
            let since = self.checks.saturating_sub(quiet.into());
            self.silent.entry(link).or_insert(Silence { since, heard_at: since, closed_at: since });
            cx.rooms[index].set_silent(slot, true);
            cx.outputs.command(link, Command::Noted { link, is_silent: true });
        }
    }

    pub fn note_return(&mut self, cx: &mut Context, link: LinkId) {
        let (index, slot) = cx.rooms.seat_of(link).expect("the link is seated");
        self.silent.remove(&link);
        cx.rooms[index].set_silent(slot, false);
        cx.outputs.command(link, Command::Noted { link, is_silent: false });
    }

    /// A browser has closed this link's connection. A page that is still there does so when it has a new one, maybe
    /// after a long silence, and corrects this with the report that follows its link's move.
    pub fn note_closing(&mut self, member: &mut Member) {
        // A proxy that stops may close a native member's in the same way.
        if member.profile.features.has(Features::BROWSER) {
            member.page = PageState::Closing;
            self.silent.entry(member.link).and_modify(|silence| silence.closed_at = self.checks);
        }
    }

    /// Another wants the place of this link, whose member may have crashed.
    pub fn contest(&mut self, cx: &mut Context, link: LinkId) {
        let (index, slot) = cx.rooms.seat_of(link).expect("the link is seated");
        let member = cx.rooms[index].member_mut(slot).expect("a link has a member");
        let since = self.silent.get(&link).map(|silence| silence.since);
        // A contest from before it was last heard has been answered.
        member.contested_at.take_if(|at| {
            since.is_none_or(|since| *at < since) && self.checks > *at + checks(CONTEST_TIMEOUT)
        });
        member.contested_at.get_or_insert(self.checks);
        cx.outputs.command(link, Command::Contest(link));
    }

    pub fn time_out_all(&mut self, cx: &mut Context, departures: &mut Departures, now: Instant) {
        self.silent.retain(|&link, _| cx.rooms.seat_of(link).is_some());
        let links: Vec<LinkId> = self.silent.keys().copied().collect();
        self.time_out(cx, departures, now, &links);
    }

    /// A report may have been the last to name a silent member of this room.
    pub fn time_out_in(
        &mut self,
        cx: &mut Context,
        departures: &mut Departures,
        now: Instant,
        index: RoomIndex,
    ) {
        if !self.silent.is_empty() {
            let contested = cx.rooms[index].members().filter(|it| it.contested_at.is_some());
            self.time_out(
                cx,
                departures,
                now,
                &Vec::from_iter(contested.map(|member| member.link)),
            );
        }
    }

    fn time_out(
        &mut self,
        cx: &mut Context,
        departures: &mut Departures,
        now: Instant,
        links: &[LinkId],
    ) {
        for link in links {
            // A created star ends with its host, so some may have gone meanwhile.
            let Some((index, slot)) = cx.rooms.seat_of(*link) else { continue };
            let Some(silence) = self.silent.get_mut(link) else { continue };
            let room = &cx.rooms[index];
            let member = room.member(slot).expect("a link has a member");
            let has_lasted = |since, time| self.checks > since + checks(time);
            let reports_are_current = has_lasted(silence.since, REPORTS_ARE_CURRENT);
            // Only these drop a silent member from their reports at once.
            let is_current = |it: &Member| it.profile.features.has(Features::LIVENESS);
            let is_heard = hearers(room, slot).any(|it| reports_are_current || is_current(it));
            if is_heard && reports_are_current {
                silence.heard_at = self.checks;
            }
            let is_given_up = member.contested_at.is_some_and(|at| {
                at >= silence.since
                    && !is_heard
                    && has_lasted(at.max(silence.heard_at), CONTEST_TIMEOUT)
            });
            if member.page == PageState::Closing && has_lasted(silence.closed_at, RELOAD_TIMEOUT) {
                departures.dismiss(cx, now, index, slot, CloseCode::LEFT);
            } else if is_given_up
                || has_lasted(silence.heard_at, timeout(room, member))
                || has_lasted(silence.since, Timeout::MAX.get())
            {
                departures.dismiss(cx, now, index, slot, CloseCode::TIMED_OUT);
            }
        }
    }
}
