//! The control thread's logic: handshakes, rooms, rosters, reports and their inversion. No I/O.
//!
//! [`Rendezvous`] only hands each input and each timer to the part that it concerns:
//!
//! | Part | Job |
//! |---|---|
//! | `joins` | Runs the `handshake`, has its `admission` decide, and then refuses or seats |
//! | `departures` | Takes members out, and keeps them out through its `blocklist` and `revoker` |
//! | `departures::silences` | Tells a room who has fallen silent, and times those members out |
//! | `departures::moves` | Sends rooms to other nodes of a cluster |
//! | `lobby` | Keeps the listings of public rooms, and answers lists |
//! | `properties` | Changes the shared state of rooms and members, and restores it |
//! | `updater` | Sends each member the changes to its roster and its route |
//! | `view::inquiry` | Gathers members' answers to an operator |
//!
//! What they all work on, the table of rooms above all, is in `context`. `operator` has the methods
//! behind the admin routes, and `node` those that a cluster needs.

mod block;
mod census;
mod clock;
pub mod cluster;
mod context;
mod departures;
mod handshake;
mod id;
mod joins;
mod journal;
mod listings;
mod lobby;
mod node;
mod operator;
mod output;
mod properties;
mod quotas;
mod room;
mod room_clock;
mod rules;
mod tickets;
mod updater;
mod view;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

pub use block::Block;
pub use census::Census;
use clock::Clock;
use cluster::Grant;
use context::Context;
pub use departures::blocklist::MAX_BANS;
use departures::moves::Moves;
use departures::silences::Silences;
use departures::{Departures, orders};
use handshake::Applicant;
use joins::{Joins, grace};
pub use journal::JournalEntry;
use listings::Listings;
use output::Outputs;
pub use output::{Output, RoomEvent};
use quotas::Quotas;
pub use room::invert::{relay_to, unheard};
use room::table::RoomTable;
pub use rules::Rules;
use tickets::{CUT_OFF_RENEWAL_TICKS, RENEWAL_TICKS, Tickets};
use updater::Updater;
pub use view::filter::RoomFilter;
use view::inquiry::Inquiries;
pub use view::{MemberView, PathView, RoomSummary, RoomView};

use crate::crypto::{KeyPair, Random};
use crate::server::auth::LobbyKey;
use crate::server::handoff::{Command, Endpoint, Notice, RoomIndex, TICK};
use crate::server::limits::meter::Meter;
use crate::wire::drops::{Dropped, Drops};
use crate::wire::{CloseCode, Frame, LinkId, Report, Slot};

/// What has run out is forgotten every this many ticks, since finding it looks at everything.
const SWEEP_TICKS: usize = 10;

/// Handshakes and notices go in; datagrams, shard commands and the next deadline come out.
pub struct Rendezvous {
    cx: Context,
    joins: Joins,
    departures: Departures,
    silences: Silences,
    moves: Moves,
    updater: Updater,
    inquiries: Inquiries,
    unfinished_requests: properties::Unfinished,
    next_tick: Instant,
    ticks: usize,
    stopping: bool,
}

impl Rendezvous {
    /// A server with no rooms, at this moment of both clocks.
    pub fn new(
        clocks: (Instant, SystemTime),
        key: KeyPair,
        shards: usize,
        rules: Rules,
        meter: Arc<Meter>,
        mut random: Random,
    ) -> Rendezvous {
        let cx = Context {
            rules,
            meter,
            clock: Clock::new(clocks),
            tickets: Tickets::new(clocks, &key, random.u64()),
            lobby_key: LobbyKey::new(&key),
            rooms: RoomTable::new(shards),
            listings: Listings::default(),
            quotas: Quotas::default(),
            cluster: None,
            census: Census::default(),
            outputs: Outputs::default(),
        };
        Rendezvous {
            cx,
            joins: Joins::new(key, random),
            departures: Departures::default(),
            silences: Silences::new(clocks.0),
            moves: Moves::default(),
            updater: Updater::default(),
            inquiries: Inquiries::default(),
            unfinished_requests: properties::Unfinished::default(),
            next_tick: clocks.0 + TICK,
            ticks: 0,
            stopping: false,
        }
    }

    /// Tells the time on both clocks, so that tokens and tickets go by the wall clock even if it jumps.
    pub fn set_clocks(&mut self, clocks: (Instant, SystemTime)) {
        let (cx, now) = (&mut self.cx, clocks.0);
        cx.clock.set(clocks);
        let wall = cx.clock.wall(now);
        if cx.cluster.is_none() && cx.tickets.follow_step(now, wall..=wall) {
            self.departures.revoker.date_tickets_anew(cx, now);
        }
    }

    /// Handles a datagram that names no shard.
    pub fn handle_datagram(&mut self, now: Instant, from: &Endpoint, datagram: &[u8]) {
        if self.stopping {
            self.count_drops(Dropped::Unexpected, 1);
        } else if let Some(applicant) =
            self.joins.receive(&mut self.cx, &self.departures, now, from, datagram)
        {
            self.apply(now, applicant, None);
        }
    }

    fn apply(&mut self, now: Instant, applicant: Applicant, grant: Option<&Grant>) {
        if let Some(link) =
            self.joins.apply(&mut self.cx, &mut self.departures, now, applicant, grant)
        {
            self.silences.contest(&mut self.cx, link);
        }
    }

    /// Handles what a shard has heard on a link.
    pub fn handle_notice(&mut self, now: Instant, link: LinkId, notice: Notice) {
        let Rendezvous { cx, departures, silences, .. } = self;
        // The link may have been removed while the notice was queued.
        let Some((index, slot)) = cx.rooms.seat_of(link) else { return };
        cx.rooms.touch(index);
        let room = &mut cx.rooms[index];
        let member = room.member_mut(slot).expect("a link has a member");
        let observed = match &notice {
            Notice::Moved(address) => *address,
            Notice::Report(report) => report.1,
            _ => member.observed,
        };
        if std::mem::replace(&mut member.observed, observed) != observed {
            member.updates.mark_welcome();
            if departures.blocklist.is_banned(observed.ip()) {
                departures.expel(cx, now, &[(index, slot)], CloseCode::BANNED);
                return;
            }
        }
        match notice {
            Notice::Moved(_) => {}
            Notice::Report(report) => self.handle_report(now, index, slot, report.0),
            Notice::UpdateAck { number, parts } => member.updates.acknowledge(number, parts),
            Notice::Gauges(gauges) => self.inquiries.take_gauges(room, link, gauges),
            Notice::Status(status) => self.inquiries.take_status(room, link, *status),
            Notice::Order(order) => orders::carry_out(cx, departures, now, index, slot, order),
            Notice::Request(part) => {
                if let Err(reason) = properties::receive(
                    cx,
                    &mut self.unfinished_requests,
                    now,
                    (index, slot),
                    *part,
                ) {
                    self.count_drops(reason, 1);
                }
            }
            Notice::Silent { checks, questions } => {
                silences.note_silence(cx, link, checks, questions)
            }
            Notice::PageClosing => silences.note_closing(member),
            Notice::Back => silences.note_return(cx, link),
            Notice::Gone(CloseCode::MOVED) => {
                if !std::mem::replace(&mut member.has_moved, true) {
                    self.moves.member_has_moved(cx, departures, now, index);
                }
            }
            Notice::Gone(code) => departures.dismiss(cx, now, index, slot, code),
        }
    }

    fn handle_report(&mut self, now: Instant, index: RoomIndex, slot: Slot, report: Report) {
        let Rendezvous { cx, departures, silences, .. } = self;
        let number = report.number;
        if !cx.rooms[index].take_report(slot, report) {
            return;
        }
        let member = cx.rooms[index].member_mut(slot).expect("a link has a member");
        let (link, stays) = (member.link, std::mem::take(&mut member.replaced_stays));
        if !stays.is_empty() {
            departures.revoker.revoke_serials(cx, now, index, stays.into());
        }
        cx.outputs.send(link, Frame::ReportAck(number));
        silences.time_out_in(cx, departures, now, index);
    }

    /// Does what is due, and starts the updates that earlier calls have made ready. Call it after
    /// each burst of input, so that the whole burst shares its updates.
    pub fn advance(&mut self, now: Instant) {
        self.silences.advance(&mut self.cx, now);
        if self.next_tick <= now {
            self.tick(now);
        }
        self.moves.advance(&mut self.cx, &mut self.departures, now);
        self.advance_cluster(now);
        self.updater.advance(&mut self.cx, now);
    }

    fn tick(&mut self, now: Instant) {
        (self.next_tick, self.ticks) = (now + TICK, self.ticks + 1);
        let Rendezvous { ref mut cx, ref mut departures, ticks, .. } = *self;
        self.joins.handshakes.expire(now);
        self.silences.time_out_all(cx, departures, now);
        grace::prolong_under_load(cx, now, self.joins.seating.take_returns());
        grace::announce_if_long(cx, now, ticks);
        departures.give_up_on_owners(cx, now);
        self.inquiries.expire(now);
        cx.listings.tick();
        departures.blocklist.expire_due(cx, now);
        departures.revoker.tick(cx, now);
        if ticks.is_multiple_of(SWEEP_TICKS) {
            cx.quotas.sweep(cx.clock.uptime(now));
            cx.tickets.sweep(now);
        }
        for room in cx.rooms.every(ticks % RENEWAL_TICKS, RENEWAL_TICKS) {
            cx.renew_tickets(room);
            cx.renew_claim(&cx.rooms[room].name.clone());
            lobby::renew(cx, room);
        }
        if cx.is_cut_off() {
            for room in cx.rooms.every(ticks % CUT_OFF_RENEWAL_TICKS, CUT_OFF_RENEWAL_TICKS) {
                cx.renew_tickets(room);
            }
        }
        cx.command_all_shards(|| Command::Tick);
    }

    /// When [`advance`](Self::advance) is next due if no input comes.
    pub fn deadline(&self) -> Instant {
        let cluster = self.cx.cluster.as_ref().and_then(|cluster| cluster.deadline());
        [self.updater.deadline(), self.silences.deadline(&self.cx), cluster, self.moves.deadline()]
            .into_iter()
            .flatten()
            .fold(self.next_tick, Ord::min)
    }

    /// The next thing to do. Commands must reach each shard in this order, and none may be lost.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.cx.outputs.pop()
    }

    /// Counts drops that happened around the control thread, in its driver or its queues.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.joins.handshakes.drops.add(reason, count);
    }

    /// Drops by reason.
    pub fn drops(&self) -> Drops {
        self.joins.handshakes.drops
    }
}
