//! From the engine's packets to the client's messages.

use pinhole::MemberId;

use super::batch::{MAX_BATCHED, Stream};
use super::record::{Dismissal, Record};
use super::remote::Remote;
use super::scene::{self, Command};
use super::{HOST, Known, MAX_PACKET, Mode, PeerId, Role, Session};

/// A peer who is this far behind with reliable packets is disconnected, so that none is silently left out.
const MAX_QUEUED: usize = 4 * MAX_PACKET;

/// A game that alternates between modes or channels more often than this in a frame loses their order among
/// each other, which no network promises. Otherwise each of its packets would take a datagram.
const MAX_EARLY_FLUSHES: usize = 8;

/// A flush sends the reliable channels from 0 up, and then the unreliable packets.
const UNRELIABLE_RANK: u16 = 256;

#[derive(Default)]
pub struct Unflushed {
    /// The last place in a flush that a waiting packet has.
    rank: u16,
    early_flushes: usize,
}

pub struct NoSuchPeer;

impl Session {
    /// Queues a packet for the next flush. `target` is as in `MultiplayerPeer.set_target_peer`.
    pub fn send(
        &mut self,
        target: PeerId,
        mode: Mode,
        channel: u8,
        packet: &[u8],
    ) -> Result<(), NoSuchPeer> {
        if self.id == HOST {
            return self.send_as_host(target, mode, channel, packet);
        }
        let relay = Command::Relay.read(packet).filter(|_| self.carries_scene && !self.is_star);
        match relay {
            Some((target, packet)) => self.send_to_targets(target, mode, channel, packet),
            _ if target.unsigned_abs() > 1 => return Err(NoSuchPeer),
            _ => self.send_to(HOST, mode, channel, packet),
        }
        Ok(())
    }

    fn send_as_host(
        &mut self,
        target: PeerId,
        mode: Mode,
        channel: u8,
        packet: &[u8],
    ) -> Result<(), NoSuchPeer> {
        let member_of = |peer: PeerId| Some(self.peers.get(&peer)?.member);
        if target != 0 {
            let to = target.checked_abs().and_then(member_of).ok_or(NoSuchPeer)?;
            if self.carries_scene
                && !self.is_star
                && let Some((peer, [])) = Command::AddPeer.read(packet)
                && let Some(member) = member_of(peer)
            {
                self.queue(to, 0, Record::Introduce(peer, member));
                return Ok(());
            }
        }
        self.send_to_targets(target, mode, channel, packet);
        Ok(())
    }

    fn send_to_targets(&mut self, target: PeerId, mode: Mode, channel: u8, packet: &[u8]) {
        if target > 0 {
            return self.send_to(target, mode, channel, packet);
        }
        for peer in Vec::from_iter(self.peers.keys().copied().filter(|&peer| -peer != target)) {
            self.send_to(peer, mode, channel, packet);
        }
    }

    fn send_to(&mut self, peer: PeerId, mode: Mode, channel: u8, packet: &[u8]) {
        let Some(&Known { member: to, .. }) = self.peers.get(&peer) else { return };
        let Some(remote) = self.remotes.get(&to).filter(|remote| remote.peer().is_some()) else {
            // It has gone and the engine will soon be told, or only the host still reaches it.
            if self.id != HOST && peer != HOST {
                self.send_to(HOST, mode, channel, &Command::Relay.write(peer, packet));
            }
            return;
        };
        let (is_ordered, is_oversize) = (mode == Mode::Ordered, packet.len() > MAX_BATCHED);
        if mode == Mode::Reliable {
            // A synchronizer's changes come between the copies of its state, and do not depend on those.
            if !(self.carries_scene && scene::is_delta(packet)) {
                self.keep_order(channel.into());
            }
            self.queue(to, channel, Record::Packet(packet));
        } else if is_oversize && remote.queue.len() > MAX_PACKET / 16 {
            self.count_drop("congested");
        } else if is_oversize {
            if is_ordered {
                // What is in the batch must get lower sequence numbers.
                self.flush();
            }
            let sequence = is_ordered.then(|| self.batch.next_sequence());
            self.queue(to, channel, Record::Oversize(sequence, packet));
        } else {
            if self.batch.is_full() {
                self.flush();
            }
            self.keep_order(UNRELIABLE_RANK);
            let may_be_state = self.carries_scene && !is_ordered && channel == 0;
            match may_be_state.then(|| scene::sync_entries(packet)).flatten() {
                Some(entries) => self.batch.push_sync_entries(to, &entries),
                None => self.batch.push(to, Stream { channel, is_ordered }, packet),
            }
        }
    }

    /// Flushes first if a packet of this rank would otherwise leave before one that was sent earlier. A
    /// node's last call must not arrive after its removal.
    fn keep_order(&mut self, rank: u16) {
        if rank < self.unflushed.rank && self.unflushed.early_flushes < MAX_EARLY_FLUSHES {
            self.unflushed.early_flushes += 1;
            self.flush();
        }
        self.unflushed.rank = self.unflushed.rank.max(rank);
    }

    pub(super) fn queue(&mut self, to: MemberId, channel: u8, record: Record) {
        let Some(remote) = self.remotes.get_mut(&to).filter(|it| it.peer().is_some()) else {
            return;
        };
        if remote.queue.len() > MAX_QUEUED {
            self.count_drop("peer_behind");
            return self.dismiss(to, Dismissal::Behind);
        }
        if self.role == Role::Host {
            self.is_epoch_open |= channel == 0;
        } else if self.role != Role::GuestOf(to) {
            let seen = self.epoch.wrapping_add(self.is_epoch_open.into());
            if remote.told_epochs.insert(channel, seen) != Some(seen) {
                remote.queue.push(channel, Record::After(seen));
            }
        }
        remote.queue.push(channel, record);
    }

    /// Hands all that has been sent to the client, which puts it on the network before this returns.
    pub fn flush(&mut self) {
        self.unflushed.rank = 0;
        if self.role == Role::Host && self.is_epoch_open {
            self.finish_epoch();
        }
        let Some(client) = &self.client else { return };
        // The client would skip a member that it has not heard of yet.
        for (&member, remote) in self.remotes.iter_mut().filter(|(_, it)| it.name.is_some()) {
            remote.queue.send(client, member);
        }
        // This fails only once the client has closed, which an event reports.
        self.batch.drain(|to, message| _ = client.send(to, message));
    }

    /// Through a host, a guest's packet could never overtake what the host had sent before, such as the
    /// spawning of the node that it is about. Epochs let its recipient restore that order.
    fn finish_epoch(&mut self) {
        let guests = self.remotes.values().filter_map(Remote::peer).count();
        if self.is_star || !self.carries_scene || guests < 2 {
            return;
        }
        (self.epoch, self.is_epoch_open) = (self.epoch.wrapping_add(1), false);
        for remote in self.remotes.values_mut().filter(|remote| remote.peer().is_some()) {
            remote.queue.push(0, Record::Epoch(self.epoch));
        }
    }
}
