//! What an operator can see and do.

use std::time::{Duration, Instant};

use ipnet::IpNet;

use super::{Output, Rendezvous, Rules};
use crate::handoff::{Command, RoomIndex};
use crate::rendezvous::blocklist::Block;
use crate::rendezvous::inquiry::Inquiry;
use crate::rendezvous::room::{Member, Room};
use crate::rendezvous::view::{Census, RoomSummary, RoomView};
use crate::wire::{CloseCode, Frame, LinkId, Slot};

impl Rendezvous {
    /// Every room, sorted by name.
    pub fn rooms(&self) -> Vec<RoomSummary> {
        let mut rooms: Vec<RoomSummary> = self.rooms.rooms().map(RoomSummary::from).collect();
        rooms.sort_by(|a, b| a.name.cmp(&b.name));
        rooms
    }

    /// The room of this name, with the answers to a recent [`inquire`](Self::inquire).
    pub fn room(&self, name: &str) -> Option<RoomView> {
        let index = self.rooms.named(name)?;
        Some(RoomView::new(&self.rooms[index], self.inquiries.get(&self.rooms[index].id)))
    }

    /// Asks the members of this room how their paths are doing, and says whether there is such a
    /// room. With `afresh` earlier answers are forgotten; without, only those who have not answered
    /// are asked again.
    pub fn inquire(&mut self, now: Instant, name: &str, afresh: bool) -> bool {
        let Some(room) = self.rooms.named(name).map(|index| &self.rooms[index]) else {
            return false;
        };
        let inquiry = self.inquiries.entry(room.id).or_insert_with(|| Inquiry::new(now));
        if afresh {
            *inquiry = Inquiry::new(now);
        }
        let silent =
            room.members().map(|member| member.link).filter(|&link| !inquiry.has_status(link));
        self.outputs
            .extend(silent.map(|link| Output::Command(link.shard(), Command::Inquire(link))));
        true
    }

    /// The totals, for metrics. It looks at every member.
    pub fn census(&self) -> Census {
        let mut census = Census {
            rooms: self.rooms.len(),
            members: self.links.len(),
            addresses: self.quotas.addresses(),
            handshakes: self.gate.started_handshakes,
            ..self.tally.clone()
        };
        for room in self.rooms.rooms() {
            let (paths, direct) = room.paths();
            (census.paths, census.direct_paths) =
                (census.paths + paths, census.direct_paths + direct);
            census.websocket_members +=
                room.members().filter(|member| member.is_by_websocket()).count();
        }
        census
    }

    /// New rules hold from the next join or message on. Nobody is removed for them.
    pub fn set_rules(&mut self, rules: Rules) {
        let tell = |shard| Output::Command(shard, Command::Limits(Box::new(rules.limits)));
        self.outputs.extend((0..self.rooms.shards()).map(tell));
        self.rules = rules;
    }

    /// Removes a member, voids its tickets and its token, and says whether there was one.
    pub fn remove_member(&mut self, now: Instant, room: &str, name: &str) -> bool {
        let named = self.seats(
            |found| found.name.as_str() == room,
            |member| member.profile.name.as_str() == name,
        );
        self.expel(now, &named, CloseCode::REMOVED) > 0
    }

    /// Likewise for everyone in a room. Others may open a new room of its name.
    pub fn close_room(&mut self, now: Instant, room: &str) -> bool {
        let everyone = self.seats(|found| found.name.as_str() == room, |_| true);
        if !everyone.is_empty() {
            let until = self.tickets.void_all_so_far(now);
            self.block(Block::Closure { room: room.into(), until });
        }
        self.expel(now, &everyone, CloseCode::ROOM_CLOSED) > 0
    }

    /// Keeps a network out, for a time or for good, and removes its members. Gives how many, or
    /// `None` if there are [`MAX_BANS`](crate::rendezvous::MAX_BANS) already.
    pub fn ban(
        &mut self,
        now: Instant,
        network: IpNet,
        duration: Option<Duration>,
    ) -> Option<usize> {
        let millis = |duration: Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
        let until = duration.map(|duration| self.clock.wall(now).saturating_add(millis(duration)));
        self.block(Block::Ban { network: network.trunc(), until }).then(|| {
            let banned = self.seats(|_| true, |member| network.contains(&member.observed.ip()));
            self.expel(now, &banned, CloseCode::BANNED)
        })
    }

    /// Lifts the ban of exactly this network, and says whether there was one.
    pub fn unban(&mut self, network: IpNet) -> bool {
        self.outputs.push_back(Output::BlocksChanged);
        self.blocklist.unban(network.trunc())
    }

    /// All that must be stored, to be given to [`restore_blocks`](Self::restore_blocks) at the next
    /// start.
    pub fn blocks(&self) -> Vec<Block> {
        self.blocklist.blocks()
    }

    /// Takes in what an earlier run has stored.
    pub fn restore_blocks(&mut self, now: Instant, blocks: impl IntoIterator<Item = Block>) {
        blocks.into_iter().for_each(|block| _ = self.blocklist.add(block));
        self.blocklist.expire(self.tickets.time(now), self.clock.wall(now));
    }

    /// Takes no more handshakes, and tells every member to resume with the next server.
    pub fn stop(&mut self) {
        self.stopping = true;
        let links: Vec<LinkId> =
            self.rooms.rooms().flat_map(Room::members).map(|member| member.link).collect();
        links.into_iter().for_each(|link| self.send(link, Frame::Resume));
    }

    fn seats(
        &self,
        in_room: impl Fn(&Room) -> bool,
        is_meant: impl Fn(&Member) -> bool,
    ) -> Vec<(RoomIndex, Slot)> {
        let members = self.rooms.rooms().filter(|room| in_room(room)).flat_map(Room::members);
        members.filter(|member| is_meant(member)).map(|member| self.links[&member.link]).collect()
    }

    /// Gives how many they were.
    pub(super) fn expel(
        &mut self,
        now: Instant,
        seats: &[(RoomIndex, Slot)],
        code: CloseCode,
    ) -> usize {
        let until = self.tickets.void_all_so_far(now);
        for &(index, slot) in seats {
            let room = &self.rooms[index];
            let member = room.member(slot).expect("the slot is taken");
            self.block(Block::Removal {
                room: room.name.as_str().into(),
                member: member.profile.name.as_str().into(),
                until,
                token: member.token,
            });
        }
        self.dismiss_all(now, seats, code);
        seats.len()
    }

    fn block(&mut self, block: Block) -> bool {
        self.outputs.push_back(Output::BlocksChanged);
        self.blocklist.add(block)
    }
}
