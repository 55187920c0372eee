//! All of a server's rooms: who gets in, on which shard, and when each member is sent what.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::net::SocketAddr;
use std::time::{Instant, SystemTime};

use super::admission::{Destination, Judge, Obstacle, Terms};
use super::directory::Directory;
use super::gate::{Applicant, Gate, Step};
use super::room::{Entrant, Origin};
use super::tickets::{RENEWAL_TICKS, Tickets};
use super::view::{RoomSummary, RoomView};
use crate::crypto::{KeyPair, Random, Sealer};
use crate::drops::{Dropped, Drops};
use crate::handoff::{Command, Endpoint, NewLink, Notice, RoomIndex, TICK};
use crate::wire::{CloseCode, Frame, Join, Kind, LinkId, MAX_MEMBERS, MemberId, Name, Slot};

/// What the server allows. A join past a limit is refused with the reason.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Members in one room, at most [`MAX_MEMBERS`].
    pub room_size: usize,
    /// Members in all rooms together.
    pub members: usize,
    /// Every member is relay-only, whatever it asks for.
    pub relay_only: bool,
}

impl Default for Rules {
    fn default() -> Rules {
        // 100,000 members take about 200 MiB, and leave a shard's 24 bits of link id mostly free.
        Rules { room_size: MAX_MEMBERS, members: 100_000, relay_only: false }
    }
}

/// Something that the control thread must do.
pub enum Output {
    /// Send this datagram from socket 0.
    Transmit(Endpoint, Vec<u8>),
    /// Queue this for the shard with that index.
    Command(usize, Command),
    /// Log this.
    Event(RoomEvent),
}

/// A member has come or gone.
#[derive(Debug)]
pub struct RoomEvent {
    /// In which room.
    pub room: Name,
    /// Who.
    pub member: Name,
    /// From where.
    pub address: SocketAddr,
    /// Why it has gone; `None` if it has come.
    pub left: Option<CloseCode>,
}

/// Handshakes and notices go in; datagrams, shard commands and the next deadline come out.
pub struct Rendezvous {
    rules: Rules,
    random: Random,
    gate: Gate,
    tickets: Tickets,
    rooms: Directory,
    links: hashbrown::HashMap<LinkId, (RoomIndex, Slot)>,
    /// Rooms in which some member may have an update ready.
    touched: BTreeSet<RoomIndex>,
    /// When to look whether a link's update needs resending. Stale entries find nothing due.
    resends: BinaryHeap<Reverse<(Instant, LinkId)>>,
    next_tick: Instant,
    ticks: usize,
    outputs: VecDeque<Output>,
}

impl Rendezvous {
    /// A server with no rooms, at this moment of both clocks.
    pub fn new(
        clocks: (Instant, SystemTime),
        key: KeyPair,
        shards: usize,
        rules: Rules,
        mut random: Random,
    ) -> Rendezvous {
        Rendezvous {
            rules,
            tickets: Tickets::new(clocks, &key, random.u64()),
            gate: Gate::new(clocks.0, key, random.fork()),
            random,
            rooms: Directory::new(shards),
            links: hashbrown::HashMap::new(),
            touched: BTreeSet::new(),
            resends: BinaryHeap::new(),
            next_tick: clocks.0 + TICK,
            ticks: 0,
            outputs: VecDeque::new(),
        }
    }

    /// Handles a datagram that names no shard.
    pub fn handle_datagram(&mut self, now: Instant, from: &Endpoint, datagram: &[u8]) {
        match self.gate.receive(now, from.remote, datagram) {
            Ok(Step::Answer(answer)) => self.outputs.push_back(Output::Transmit(*from, answer)),
            Ok(Step::Apply(applicant)) => self.apply(now, from, *applicant),
            Ok(Step::Nothing) => {}
            Err(reason) => self.gate.drops.count(reason),
        }
    }

    fn apply(&mut self, now: Instant, from: &Endpoint, applicant: Applicant) {
        let (rules, members) = (self.rules, self.links.len());
        let judge = Judge { now, rules, rooms: &self.rooms, tickets: &self.tickets, members };
        let (code, text) = match Join::decode(&applicant.request) {
            Err(malformed) => (CloseCode::BAD_REQUEST, malformed.to_string()),
            Ok(join) => match judge.terms(&join, &applicant.identity) {
                Ok(terms) => return self.seat(from, applicant, join, terms),
                Err(code) => (code, String::new()),
            },
        };
        let close = Frame::Close { code, text: text.as_bytes() };
        let refusal =
            Sealer::new(applicant.keys.down, 0).datagram(Kind::Link, LinkId::NONE.0, &[close]);
        self.gate.remember_refusal(applicant.handshake, refusal.clone());
        self.outputs.push_back(Output::Transmit(*from, refusal));
    }

    fn seat(&mut self, from: &Endpoint, applicant: Applicant, mut join: Join, terms: Terms) {
        let room = match terms.destination {
            Destination::Existing(room) => room,
            Destination::New => self.rooms.create(&join.room, self.random.u64()),
            Destination::Restored(id, None) => self.rooms.create(&join.room, id),
            Destination::Restored(id, Some(room)) => {
                self.rooms.restore_as(room, id);
                room
            }
        };
        if terms.seniority > 0 && join.claim.as_ref().is_some_and(|claim| claim.live) {
            self.rooms[room].origin = Origin::Restored;
        }
        let link = self.unused_link_id(self.rooms[room].shard);
        let own_slot = match terms.obstacle {
            Obstacle::Nobody => None,
            Obstacle::Newcomer(slot, code) => {
                self.unseat(room, slot, code);
                None
            }
            Obstacle::Itself(slot) => {
                let earlier = self.rooms[room].member(slot).expect("the judge has seen it");
                // The late end of a handshake that its client has given up must not replace a newer.
                if earlier.linked > applicant.started {
                    return self.gate.drops.count(Dropped::Replayed);
                }
                self.links.remove(&earlier.link);
                Some(slot)
            }
        };
        if own_slot.is_none() {
            self.rooms.member_added(room);
            let (room, member) = (join.room.clone(), join.name.clone());
            self.outputs.push_back(Output::Event(RoomEvent {
                room,
                member,
                address: from.observed(),
                left: None,
            }));
        }
        join.relay_only |= self.rules.relay_only;
        let entrant = Entrant {
            join,
            identity: applicant.identity,
            observed: from.observed(),
            link,
            linked: applicant.started,
            id: terms.id.unwrap_or_else(|| MemberId(self.random.u64())),
            seniority: terms.seniority,
        };
        let seat = self.rooms[room].admit(entrant, own_slot);
        self.links.insert(link, (room, seat.slot));
        self.touched.insert(room);
        let new = NewLink { id: link, room, seat, endpoint: *from, keys: applicant.keys };
        self.command(link, Command::Add(Box::new(new)));
    }

    fn unused_link_id(&mut self, shard: usize) -> LinkId {
        std::iter::repeat_with(|| LinkId::new(shard, self.random.u32()))
            .find(|id| !self.links.contains_key(id))
            .expect("the iterator is endless")
    }

    /// Handles what a shard has heard on a link.
    pub fn handle_notice(&mut self, link: LinkId, notice: Notice) {
        // The link may have been removed while the notice was queued.
        let Some(&(index, slot)) = self.links.get(&link) else { return };
        let room = &mut self.rooms[index];
        self.touched.insert(index);
        match notice {
            Notice::Report(report) => {
                let (number, (report, observed)) = (report.0.number, *report);
                if room.take_report(slot, report, observed) {
                    self.command(
                        link,
                        Command::Send { link, frames: Frame::ReportAck(number).encode() },
                    );
                }
            }
            Notice::UpdateAck { number, parts } => {
                room.member_mut(slot).expect("a link has a member").feed.acknowledge(number, parts);
            }
            Notice::Gone(code) => {
                self.unseat(index, slot, code);
                if self.rooms.remove_if_empty(index) {
                    self.touched.remove(&index);
                }
            }
        }
    }

    fn unseat(&mut self, room: RoomIndex, slot: Slot, code: CloseCode) {
        let member = self.rooms[room].remove(slot, code).expect("the slot is taken");
        self.rooms.member_removed(room);
        self.links.remove(&member.link);
        self.command(member.link, Command::Remove { link: member.link, code });
        self.outputs.push_back(Output::Event(RoomEvent {
            room: self.rooms[room].name.clone(),
            member: member.profile.name,
            address: member.observed,
            left: Some(code),
        }));
    }

    /// Does what is due, and starts the updates that earlier calls have made ready. Call it after
    /// each burst of input, so that the whole burst shares its updates.
    pub fn advance(&mut self, now: Instant) {
        if self.next_tick <= now {
            self.tick(now);
        }
        while let Some(room) = self.touched.pop_first() {
            for slot in self.rooms[room].slots() {
                if let Some(route) = self.rooms[room].start_update(now, slot, &self.tickets) {
                    self.outputs.push_back(Output::Command(self.rooms[room].shard, route));
                    self.send_update(now, room, slot);
                }
            }
        }
        while let Some(&Reverse((due, link))) = self.resends.peek()
            && due <= now
        {
            self.resends.pop();
            if let Some(&(room, slot)) = self.links.get(&link) {
                self.send_update(now, room, slot);
            }
        }
    }

    fn tick(&mut self, now: Instant) {
        (self.next_tick, self.ticks) = (now + TICK, self.ticks + 1);
        self.gate.expire(now);
        for room in self.rooms.every(self.ticks % RENEWAL_TICKS, RENEWAL_TICKS) {
            self.rooms[room].renew_tickets();
            self.touched.insert(room);
        }
        self.outputs
            .extend((0..self.rooms.shards()).map(|shard| Output::Command(shard, Command::Tick)));
    }

    fn send_update(&mut self, now: Instant, room: RoomIndex, slot: Slot) {
        let member = self.rooms[room].member_mut(slot).expect("the slot is taken");
        let link = member.link;
        let next = member.feed.send_due(now, |frames| {
            self.outputs.push_back(Output::Command(link.shard(), Command::Send { link, frames }));
        });
        self.resends.extend(next.map(|due| Reverse((due, link))));
    }

    fn command(&mut self, link: LinkId, command: Command) {
        self.outputs.push_back(Output::Command(link.shard(), command));
    }

    /// When [`advance`](Self::advance) is next due if no input comes.
    pub fn deadline(&self) -> Instant {
        self.resends.peek().map_or(self.next_tick, |&Reverse((due, _))| due.min(self.next_tick))
    }

    /// The next thing to do. Commands must reach each shard in this order, and none may be lost.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// Every room, sorted by name.
    pub fn rooms(&self) -> Vec<RoomSummary> {
        let mut rooms: Vec<RoomSummary> = self.rooms.rooms().map(RoomSummary::from).collect();
        rooms.sort_by(|a, b| a.name.cmp(&b.name));
        rooms
    }

    /// The room of this name.
    pub fn room(&self, name: &str) -> Option<RoomView> {
        self.rooms.named(name).map(|index| (&self.rooms[index]).into())
    }

    /// Counts drops that happened around the control thread, in its driver or its queues.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.gate.drops.add(reason, count);
    }

    /// Drops by reason.
    pub fn drops(&self) -> Drops {
        self.gate.drops
    }
}
