//! What an operator can see and do.

use std::time::{Duration, Instant};

use ipnet::IpNet;

use super::Rendezvous;
use super::block::Block;
use super::census::Census;
use super::journal::JournalEntry;
use super::room::Room;
use super::rules::Rules;
use super::view::filter::RoomFilter;
use super::view::{RoomSummary, RoomView};
use crate::server::handoff::Command;
use crate::wire::{CloseCode, Frame, Name, Observed};

impl Rendezvous {
    /// Every room, sorted by game and name.
    pub fn rooms(&self) -> Vec<RoomSummary> {
        let mut rooms: Vec<RoomSummary> = self.cx.rooms.rooms().map(RoomSummary::from).collect();
        rooms.sort_by(|a, b| (&a.game, &a.name).cmp(&(&b.game, &b.name)));
        rooms
    }

    /// Adds those of a slice of the rooms that pass the filter, and gives where the next begins.
    pub fn find_rooms(
        &self,
        from: usize,
        filter: &RoomFilter,
        found: &mut Vec<RoomSummary>,
    ) -> Option<usize> {
        self.cx
            .rooms
            .visit_slice(from, |room| found.extend(filter.passes(room).then(|| room.into())))
    }

    /// What the other methods know this game's room by. A code needs no game, but must not be given
    /// with another than its own.
    pub fn room_in_game(&self, game: Option<&Name>, room: &Name) -> Option<Name> {
        let here = self.cx.rooms.named(room.as_str()).filter(|_| room.is_code() && game.is_some());
        here.is_none_or(|index| self.cx.rooms[index].game.as_ref() == game)
            .then(|| room.in_game(game))
    }

    /// The room of this name, with the answers to a recent [`inquire`](Self::inquire).
    pub fn room(&self, name: &str) -> Option<RoomView> {
        let index = self.cx.rooms.named(name)?;
        Some(RoomView::new(&self.cx.rooms[index], self.inquiries.of(&self.cx.rooms[index])))
    }

    /// The totals, all in one go. It looks at every member.
    pub fn census(&self) -> Census {
        let (mut census, mut next) = (self.counters(), Some(0));
        while let Some(from) = next {
            next = self.count_rooms(from, &mut census);
        }
        census
    }

    /// A census that still lacks what [`count_rooms`](Self::count_rooms) adds.
    pub fn counters(&self) -> Census {
        Census {
            addresses: self.cx.quotas.addresses(),
            handshakes: self.joins.handshakes.started_handshakes,
            ..self.cx.census.clone()
        }
    }

    /// Adds a slice of the rooms, with their members and paths, and gives where the next begins.
    pub fn count_rooms(&self, from: usize, census: &mut Census) -> Option<usize> {
        self.cx.rooms.visit_slice(from, |room| {
            let (paths, direct) = room.paths();
            census.rooms += 1;
            census.public_rooms += usize::from(room.settings.public);
            census.paths += paths;
            census.direct_paths += direct;
            for member in room.members() {
                census.members += 1;
                match member.observed {
                    Observed::Udp(_) => {}
                    Observed::WebSocket(_) => census.websocket_members += 1,
                    Observed::WebRtc(_) => census.webrtc_members += 1,
                }
            }
        })
    }

    /// The networks that are banned now.
    pub fn banned_networks(&self) -> Vec<IpNet> {
        self.departures.blocklist.banned_networks().collect()
    }

    /// Removes a member, voids its tickets and its token, and says whether there was one.
    pub fn remove_member(&mut self, now: Instant, room: &str, name: &str) -> bool {
        let Rendezvous { cx, departures, .. } = self;
        let named = cx.rooms.seats_in(room, |member| member.profile.name.as_str() == name);
        departures.expel(cx, now, &named, CloseCode::REMOVED) > 0
    }

    /// Likewise for everyone in a room. Others may open a new room of its name.
    pub fn close_room(&mut self, now: Instant, room: &str) -> bool {
        let Rendezvous { cx, departures, .. } = self;
        let everyone = cx.rooms.seats_in(room, |_| true);
        if !everyone.is_empty() {
            let until = cx.tickets.void_all_so_far(now);
            departures.blocklist.publish(cx, now, Block::Closure { room: room.into(), until });
        }
        departures.expel(cx, now, &everyone, CloseCode::ROOM_CLOSED) > 0
    }

    /// Has the node that holds the room remove this member, or close the room.
    pub fn order_expulsion(&mut self, now: Instant, room: &Name, member: Option<&Name>) {
        let Rendezvous { cx, departures, .. } = self;
        let (room, until) = (room.as_str().into(), cx.tickets.void_all_so_far(now));
        departures.blocklist.publish(
            cx,
            now,
            match member.map(|member| member.as_str().into()) {
                Some(member) => Block::Removal { room, member, until, token: None, origin: None },
                None => Block::Closure { room, until },
            },
        );
    }

    /// Keeps a network out, for a time or for good, and removes its members. Gives how many, or
    /// `None` if there are [`MAX_BANS`](crate::server::rendezvous::MAX_BANS) already.
    pub fn ban(
        &mut self,
        now: Instant,
        network: IpNet,
        duration: Option<Duration>,
    ) -> Option<usize> {
        let Rendezvous { cx, departures, .. } = self;
        let millis = |duration: Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
        let until = duration.map(|duration| cx.wall(now).saturating_add(millis(duration)));
        let network = network.trunc();
        let at = departures.blocklist.next_change_of(&network, cx.wall(now));
        departures
            .blocklist
            .publish(cx, now, Block::Ban { network, until, at })
            .then(|| departures.expel_networks(cx, now, &[network]))
    }

    /// Lifts the ban of exactly this network, and says whether there was one.
    pub fn unban(&mut self, now: Instant, network: IpNet) -> bool {
        let Rendezvous { cx, departures, .. } = self;
        let network = network.trunc();
        let at = departures.blocklist.next_change_of(&network, cx.wall(now));
        departures.blocklist.has_ban(&network)
            && departures.blocklist.publish(cx, now, Block::Lifting { network, at })
    }

    /// All that must be stored, to be given to [`restore_blocks`](Self::restore_blocks) at the next
    /// start.
    pub fn blocks(&self) -> Vec<Block> {
        self.departures.blocklist.blocks()
    }

    /// Takes in what an earlier run has stored.
    pub fn restore_blocks(&mut self, now: Instant, blocks: impl IntoIterator<Item = Block>) {
        let Rendezvous { cx, departures, .. } = self;
        blocks.into_iter().for_each(|block| _ = departures.blocklist.take_in(cx, now, block));
        departures.blocklist.expire_due(cx, now);
    }

    /// Takes in what earlier runs have stored of [`Output::Journal`](super::Output::Journal). Call it
    /// once, at the start.
    pub fn restore_journal(&mut self, now: Instant, entries: &[JournalEntry]) {
        self.departures.revoker.restore_journal(&mut self.cx, now, entries);
    }

    /// Asks the members of this room how their paths are doing, and says whether there is such a
    /// room. With `afresh` earlier answers are forgotten; without, only those who have not answered
    /// are asked again.
    pub fn inquire(&mut self, now: Instant, name: &str, afresh: bool) -> bool {
        let Some(index) = self.cx.rooms.named(name) else { return false };
        self.inquiries.ask(&mut self.cx.outputs, now, &self.cx.rooms[index], afresh);
        true
    }

    /// New rules hold from the next join or message on. Nobody is removed for them.
    pub fn set_rules(&mut self, rules: Rules) {
        self.cx.command_all_shards(|| Command::Limits(Box::new(rules.limits)));
        self.cx.rules = rules;
        // A listing shows the limit that its room really has.
        self.cx.rooms.every(0, 1).into_iter().for_each(|room| self.cx.rooms.touch(room));
    }

    /// Takes no more handshakes, and tells every member to resume with the next server.
    pub fn stop(&mut self, now: Instant) {
        self.stopping = true;
        self.departures.revoker.write_held_orders(&mut self.cx, now);
        for member in self.cx.rooms.rooms().flat_map(Room::members) {
            self.cx.outputs.send(member.link, Frame::Resume(&[]));
        }
        self.leave_cluster(now);
    }
}
