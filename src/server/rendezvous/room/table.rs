//! The rooms of a server, found by name or by a member's link, and spread over its shards.

use std::collections::{BTreeSet, HashMap};

use slab::Slab;

use super::{Member, Room};
use crate::server::handoff::RoomIndex;
use crate::wire::{LinkId, Name, PublicKey, Slot};

/// Rooms and members together in one slice, which takes well under a millisecond to look at.
const SLICE: usize = 2048;

pub struct RoomTable {
    rooms: Slab<Room>,
    /// Strangers choose the names, hence the standard library's keyed hasher.
    by_name: HashMap<Name, RoomIndex>,
    /// Created and matched rooms, by the key of whoever asked for them.
    by_creator: HashMap<PublicKey, RoomIndex>,
    /// For each shard, its members and rooms added up.
    load: Vec<usize>,
    /// The server chooses the ids, so the fast unkeyed hasher is safe.
    by_link: hashbrown::HashMap<LinkId, (RoomIndex, Slot)>,
    /// Rooms in which some member may have an update ready.
    touched: BTreeSet<RoomIndex>,
}

impl RoomTable {
    pub fn new(shards: usize) -> RoomTable {
        RoomTable {
            rooms: Slab::new(),
            by_name: HashMap::new(),
            by_creator: HashMap::new(),
            load: vec![0; shards],
            by_link: hashbrown::HashMap::new(),
            touched: BTreeSet::new(),
        }
    }

    pub fn shards(&self) -> usize {
        self.load.len()
    }

    pub fn len(&self) -> usize {
        self.rooms.len()
    }

    /// In all rooms together.
    pub fn members(&self) -> usize {
        self.by_link.len()
    }

    pub fn seat_of(&self, link: LinkId) -> Option<(RoomIndex, Slot)> {
        self.by_link.get(&link).copied()
    }

    /// The seats of those members of this room who are meant.
    pub fn seats_in(
        &self,
        name: &str,
        is_meant: impl Fn(&Member) -> bool,
    ) -> Vec<(RoomIndex, Slot)> {
        let members = self.members_of(name).filter(|member| is_meant(member));
        members.map(|member| self.by_link[&member.link]).collect()
    }

    pub fn add_link(&mut self, link: LinkId, index: RoomIndex, slot: Slot) {
        self.by_link.insert(link, (index, slot));
    }

    pub fn remove_link(&mut self, link: LinkId) {
        self.by_link.remove(&link);
    }

    /// Some member of the room may have an update ready.
    pub fn touch(&mut self, index: RoomIndex) {
        self.touched.insert(index);
    }

    pub fn pop_touched(&mut self) -> Option<RoomIndex> {
        self.touched.pop_first()
    }

    pub fn named(&self, name: &str) -> Option<RoomIndex> {
        self.by_name.get(name).copied()
    }

    pub fn members_of(&self, name: &str) -> impl Iterator<Item = &Member> {
        self.named(name).into_iter().flat_map(|index| self[index].members())
    }

    pub fn get_mut(&mut self, index: RoomIndex) -> Option<&mut Room> {
        self.rooms.get_mut(index as usize)
    }

    /// The room that this key has created or been matched with, while that member is still in it.
    pub fn created_by(&self, creator: &PublicKey) -> Option<RoomIndex> {
        self.by_creator.get(creator).copied()
    }

    pub fn note_creator(&mut self, creator: PublicKey, index: RoomIndex) {
        self.by_creator.insert(creator, index);
    }

    pub fn rooms(&self) -> impl Iterator<Item = &Room> {
        self.rooms.iter().map(|(_, room)| room)
    }

    /// Visits a slice of the rooms, and gives where the next begins; the first does at 0. Rooms keep
    /// their places, so one that lasts from the first slice to the last is visited exactly once.
    pub fn visit_slice(&self, from: usize, mut visit: impl FnMut(&Room)) -> Option<usize> {
        let mut visited = 0;
        for index in from..self.rooms.capacity() {
            if visited >= SLICE {
                return Some(index);
            }
            if let Some(room) = self.rooms.get(index) {
                visit(room);
                visited += 1 + room.members().count();
            }
        }
        None
    }

    /// Every `step`th room from `first` on.
    pub fn every(&self, first: usize, step: usize) -> Vec<RoomIndex> {
        let indexes = (first..self.rooms.capacity()).step_by(step);
        indexes
            .filter(|&index| self.rooms.contains(index))
            .map(|index| index as RoomIndex)
            .collect()
    }

    /// An empty room on the least loaded shard, with a name that no other has. The caller must seat
    /// someone in it.
    pub fn create(&mut self, room: impl FnOnce(usize) -> Room) -> RoomIndex {
        let shard =
            (0..self.shards()).min_by_key(|&shard| self.load[shard]).expect("there is a shard");
        self.load[shard] += 1;
        let index = self.rooms.insert(room(shard)) as RoomIndex;
        self.by_name.insert(self[index].name.clone(), index);
        index
    }

    pub fn member_added(&mut self, index: RoomIndex) {
        self.load[self.rooms[index as usize].shard] += 1;
    }

    pub fn forget_creator(&mut self, index: RoomIndex, identity: &PublicKey) {
        if self.created_by(identity) == Some(index) {
            self.by_creator.remove(identity);
        }
    }

    pub fn member_removed(&mut self, index: RoomIndex) {
        self.load[self.rooms[index as usize].shard] -= 1;
    }

    /// Gives the room if it was empty, and is now gone.
    pub fn remove_if_empty(&mut self, index: RoomIndex) -> Option<Room> {
        if self[index].members().next().is_some() {
            return None;
        }
        let room = self.rooms.remove(index as usize);
        self.load[room.shard] -= 1;
        self.touched.remove(&index);
        self.by_name.remove(&room.name);
        Some(room)
    }
}

impl std::ops::Index<RoomIndex> for RoomTable {
    type Output = Room;

    fn index(&self, index: RoomIndex) -> &Room {
        &self.rooms[index as usize]
    }
}

impl std::ops::IndexMut<RoomIndex> for RoomTable {
    fn index_mut(&mut self, index: RoomIndex) -> &mut Room {
        &mut self.rooms[index as usize]
    }
}
