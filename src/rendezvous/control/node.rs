//! In a cluster: exchanges with the directory, and what their news does to the rooms.

use std::time::Instant;

use super::{Output, Rendezvous};
use crate::limits::is_reached;
use crate::rendezvous::blocklist::{Added, Block};
use crate::rendezvous::cluster::{
    Cluster, ClusterView, Failure, Load, News, NodeState, Reply, Waiter,
};
use crate::rendezvous::tickets::GRACE;
use crate::wire::{CloseCode, Name, Node};

/// With each reply this many rooms get new fallbacks, so that a change of nodes is no burst.
const REFRESHED_AT_ONCE: usize = 256;

impl Rendezvous {
    /// Makes the server a node of a cluster, before it has any room. From now on it gives
    /// [`Output::Exchange`].
    pub fn join_cluster(&mut self, now: Instant, own: Node) {
        let cluster = Cluster::new(now, own, self.gate.public_key(), self.random.u64());
        self.cluster = Some(Box::new(cluster));
        self.blocklist.remember_liftings();
    }

    /// The nodes and the directory's health, if there is a cluster.
    pub fn cluster(&self) -> Option<ClusterView> {
        self.cluster.as_ref().map(|cluster| cluster.view(self.moves.is_draining()))
    }

    pub(super) fn load(&self) -> Load {
        let (limits, rooms, members) = (&self.rules.limits, self.rooms.len(), self.links.len());
        let is_full = is_reached(limits.rooms, rooms)
            || is_reached(limits.members, members)
            || self.meter.is_nearly_spent();
        let state = match (self.moves.is_draining(), is_full) {
            (true, _) => NodeState::Draining,
            (false, true) => NodeState::Full,
            (false, false) => NodeState::Open,
        };
        Load { state, rooms, members }
    }

    pub(super) fn advance_cluster(&mut self, now: Instant) {
        let load = self.load();
        let Some(cluster) = &mut self.cluster else { return };
        let (request, news) = cluster.advance(now, load);
        self.outputs.extend(request.map(|request| Output::Exchange(Box::new(request))));
        news.into_iter().for_each(|news| self.heed(now, news));
    }

    /// Takes in the outcome of the last [`Output::Exchange`].
    pub fn conclude_exchange(&mut self, now: Instant, outcome: Result<Reply, Failure>) {
        let Some(cluster) = &mut self.cluster else { return };
        cluster.conclude(now, outcome).into_iter().for_each(|news| self.heed(now, news));
        self.refresh_fallbacks();
    }

    fn heed(&mut self, now: Instant, news: News) {
        match news {
            News::Blocks(blocks) => self.learn_blocks(now, blocks),
            News::BlocksLost => {
                self.cluster.iter_mut().for_each(|it| it.share_all(self.blocklist.blocks()))
            }
            News::Settling => self.tickets.grace_ends = now + GRACE,
            News::NodesChanged => self.stale_fallbacks = self.rooms.every(0, 1),
            News::HandedOver(room, to) => self.start_move(now, room, to, false),
            News::Lost(room, to) => self.start_move(now, room, to, true),
            News::Granted(Waiter { from, applicant, .. }, grant) => {
                self.end_move(now, &grant.room);
                self.apply(now, &from, applicant, Some(&grant));
            }
            News::StartOver(Waiter { from, applicant, .. }) => {
                self.apply(now, &from, applicant, None)
            }
            News::Elsewhere(waiter, node) => self.redirect(waiter, &node),
            News::Refused(Waiter { from, applicant, .. }, code) => {
                self.refuse(now, &from, applicant, code.into())
            }
        }
    }

    /// Takes in other nodes' blocks, and removes the members whom they are about.
    fn learn_blocks(&mut self, now: Instant, mut blocks: Vec<Block>) {
        blocks.retain(|block| self.take_in(now, block.clone()) == Added::New);
        if blocks.is_empty() {
            return;
        }
        self.outputs.push_back(Output::BlocksChanged);
        self.blocklist.expire(self.tickets.time(now), self.clock.wall(now));
        let mut banned = Vec::new();
        for block in blocks {
            let (room, member, until, code) = match &block {
                Block::Ban { network, .. } if self.blocklist.has_ban(network) => {
                    banned.push(*network);
                    continue;
                }
                Block::Ban { .. } | Block::Lifting { .. } => continue,
                Block::Removal { room, member, until, .. } => {
                    (room, Some(member.as_str()), *until, CloseCode::REMOVED)
                }
                Block::Closure { room, until } => (room, None, *until, CloseCode::ROOM_CLOSED),
            };
            let seats = self.seats_in(room, |seated| {
                seated.since <= until && member.is_none_or(|it| seated.profile.name.as_str() == it)
            });
            self.expel(now, &seats, code);
        }
        self.expel_networks(now, &banned);
    }

    /// Tells the directory again that this node has the room, if it has.
    pub(super) fn renew_claim(&mut self, room: &Name) {
        if let Some((cluster, index)) = self.cluster.as_mut().zip(self.rooms.named(room.as_str())) {
            cluster.hold(room, self.rooms[index].lineage());
        }
    }

    fn refresh_fallbacks(&mut self) {
        let Some(cluster) = &self.cluster else { return };
        let first = self.stale_fallbacks.len().saturating_sub(REFRESHED_AT_ONCE);
        for index in self.stale_fallbacks.drain(first..) {
            let Some(room) = self.rooms.get_mut(index) else { continue };
            let fallbacks = cluster.nodes.fallbacks(room.id);
            if std::mem::replace(&mut room.fallbacks, fallbacks) != room.fallbacks {
                room.renew_tickets();
                self.touched.insert(index);
            }
        }
    }
}
