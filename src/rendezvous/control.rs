//! All of a server's rooms: who gets in, on which shard, and when each member is sent what.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::Instant;

use slab::Slab;

use super::gate::{Applicant, Gate, Step};
use super::room::{Entrant, Room};
use super::view::{RoomSummary, RoomView};
use crate::crypto::{KeyPair, Random, Sealer};
use crate::drops::{Dropped, Drops};
use crate::handoff::{Command, Endpoint, NewLink, Notice, RoomIndex, TICK};
use crate::wire::{CloseCode, Frame, Join, Kind, LinkId, MAX_MEMBERS, MemberId, Name, Seat, Slot};

/// How much the server takes on. A join past a limit is refused with the reason.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Members in one room, at most [`MAX_MEMBERS`].
    pub room_size: usize,
    /// Members in all rooms together.
    pub members: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        // 100,000 members take about 200 MiB, and leave a shard's 24 bits of link id mostly free.
        Limits { room_size: MAX_MEMBERS, members: 100_000 }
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
    limits: Limits,
    random: Random,
    gate: Gate,
    rooms: Slab<Room>,
    /// Strangers choose the names, hence the standard library's keyed hasher.
    by_name: HashMap<Name, RoomIndex>,
    links: hashbrown::HashMap<LinkId, (RoomIndex, Slot)>,
    /// For each shard, its members and rooms added up.
    shard_load: Vec<usize>,
    /// Rooms in which some member may have an update ready.
    touched: BTreeSet<RoomIndex>,
    /// When to look whether a link's update needs resending. Stale entries find nothing due.
    resends: BinaryHeap<Reverse<(Instant, LinkId)>>,
    next_tick: Instant,
    outputs: VecDeque<Output>,
    drops: Drops,
}

impl Rendezvous {
    /// A server with no rooms.
    pub fn new(
        now: Instant,
        key: KeyPair,
        shards: usize,
        limits: Limits,
        mut random: Random,
    ) -> Self {
        Rendezvous {
            limits,
            gate: Gate::new(key, &mut random, now),
            random,
            rooms: Slab::new(),
            by_name: HashMap::new(),
            links: hashbrown::HashMap::new(),
            shard_load: vec![0; shards],
            touched: BTreeSet::new(),
            resends: BinaryHeap::new(),
            next_tick: now + TICK,
            outputs: VecDeque::new(),
            drops: Drops::default(),
        }
    }

    /// Handles a datagram that arrived on socket 0.
    pub fn handle_datagram(&mut self, now: Instant, from: &Endpoint, datagram: &[u8]) {
        match self.gate.receive(now, from.remote, datagram, &mut self.random, &mut self.drops) {
            Ok(Step::Answer(answer)) => self.outputs.push_back(Output::Transmit(*from, answer)),
            Ok(Step::Apply(applicant)) => self.apply(from, applicant),
            Ok(Step::Nothing) => {}
            Err(reason) => self.drops.count(reason),
        }
    }

    fn apply(&mut self, from: &Endpoint, applicant: Applicant) {
        let Applicant { handshake, identity, request, keys } = applicant;
        let join =
            Join::decode(&request).map_err(|error| (CloseCode::BAD_REQUEST, error.to_string()));
        let seated = join.and_then(|join| {
            self.seat(join, identity, from.remote).map_err(|code| (code, String::new()))
        });
        match seated {
            Ok((id, room, seat)) => {
                let link = NewLink { id, room, seat, endpoint: *from, keys };
                self.command(id, Command::Add(Box::new(link)));
            }
            Err((code, text)) => {
                let close = Frame::Close { code, text: text.as_bytes() };
                let refusal =
                    Sealer::new(keys.down, 0).datagram(Kind::Link, LinkId::NONE.0, &[close]);
                self.gate.remember_refusal(handshake, refusal.clone());
                self.outputs.push_back(Output::Transmit(*from, refusal));
            }
        }
    }

    fn seat(
        &mut self,
        join: Join,
        identity: [u8; 32],
        observed: SocketAddr,
    ) -> Result<(LinkId, RoomIndex, Seat), CloseCode> {
        if self.links.len() >= self.limits.members {
            return Err(CloseCode::SERVER_FULL);
        }
        let index = self.find_or_create_room(&join.room);
        let shard = self.rooms[index as usize].shard;
        let link = self.unused_link_id(shard);
        let event = RoomEvent {
            room: join.room.clone(),
            member: join.name.clone(),
            address: observed,
            left: None,
        };
        let entrant = Entrant { join, identity, observed, link, id: MemberId(self.random.u64()) };
        let (seat, earlier_link) =
            self.rooms[index as usize].admit(entrant, self.limits.room_size)?;
        match earlier_link {
            Some(earlier) => drop(self.links.remove(&earlier)),
            None => {
                self.shard_load[shard] += 1;
                self.outputs.push_back(Output::Event(event));
            }
        }
        self.links.insert(link, (index, seat.slot));
        self.touched.insert(index);
        Ok((link, index, seat))
    }

    fn find_or_create_room(&mut self, name: &Name) -> RoomIndex {
        *self.by_name.entry(name.clone()).or_insert_with(|| {
            let shards = 0..self.shard_load.len();
            let shard =
                shards.min_by_key(|&shard| self.shard_load[shard]).expect("there is a shard");
            self.shard_load[shard] += 1;
            self.rooms.insert(Room::new(name.clone(), shard)) as RoomIndex
        })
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
        let room = &mut self.rooms[index as usize];
        self.touched.insert(index);
        match notice {
            Notice::Report(report) => {
                let number = report.number;
                if room.take_report(slot, report) {
                    let frames = Frame::ReportAck(number).encode();
                    self.command(link, Command::Send { link, frames });
                }
            }
            Notice::UpdateAck { number, parts } => {
                room.member_mut(slot).expect("a link has a member").feed.acknowledge(number, parts);
            }
            Notice::Gone(code) => self.remove(index, slot, code),
        }
    }

    fn remove(&mut self, index: RoomIndex, slot: Slot, code: CloseCode) {
        let room = &mut self.rooms[index as usize];
        let member = room.remove(slot, code).expect("a link has a member");
        self.links.remove(&member.link);
        self.shard_load[room.shard] -= 1;
        self.outputs.push_back(Output::Event(RoomEvent {
            room: room.name.clone(),
            member: member.profile.name,
            address: member.observed,
            left: Some(code),
        }));
        if room.members().next().is_none() {
            let room = self.rooms.remove(index as usize);
            self.shard_load[room.shard] -= 1;
            self.by_name.remove(&room.name);
            self.touched.remove(&index);
        }
        self.command(member.link, Command::Remove { link: member.link, code });
    }

    /// Does what is due, and starts the updates that earlier calls have made ready. Call it after
    /// each burst of input, so that the whole burst shares its updates.
    pub fn advance(&mut self, now: Instant) {
        while let Some(index) = self.touched.pop_first() {
            for slot in self.rooms[index as usize].slots() {
                let room = &mut self.rooms[index as usize];
                if let Some(route) = room.start_update(now, slot) {
                    self.outputs.push_back(Output::Command(room.shard, route));
                    self.send_update(now, index, slot);
                }
            }
        }
        while let Some(&Reverse((due, link))) = self.resends.peek()
            && due <= now
        {
            self.resends.pop();
            if let Some(&(index, slot)) = self.links.get(&link) {
                self.send_update(now, index, slot);
            }
        }
        if self.next_tick <= now {
            self.next_tick = now + TICK;
            self.gate.expire(now);
            let ticks =
                (0..self.shard_load.len()).map(|shard| Output::Command(shard, Command::Tick));
            self.outputs.extend(ticks);
        }
    }

    fn send_update(&mut self, now: Instant, index: RoomIndex, slot: Slot) {
        let member = self.rooms[index as usize].member_mut(slot).expect("the slot is taken");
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
        let mut rooms: Vec<RoomSummary> = self.rooms.iter().map(|(_, room)| room.into()).collect();
        rooms.sort_by(|a, b| a.name.cmp(&b.name));
        rooms
    }

    /// The room of this name.
    pub fn room(&self, name: &str) -> Option<RoomView> {
        self.by_name.get(name).map(|&index| (&self.rooms[index as usize]).into())
    }

    /// Counts drops that happened in the control thread's driver.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.drops.add(reason, count);
    }

    /// Drops by reason.
    pub fn drops(&self) -> Drops {
        self.drops
    }
}
