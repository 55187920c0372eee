//! From the client's messages to the engine's packets.

use pinhole::MemberId;

use super::batch::{self, Stream};
use super::record::{Dismissal, Malformed, Record};
use super::remote::{Standing, is_later};
use super::scene::Command;
use super::{End, HOST, MAX_INBOX, MAX_PACKET, Mode, Packet, PeerId, Role, Session};

/// Unreliable messages that are kept from a member who is not connected yet: a second's worth.
const MAX_EARLY_MESSAGES: usize = 64;

/// What may be unread from one member. A sender's channels take turns, so several packets can be unfinished.
const MAX_UNREAD: usize = 4 * MAX_PACKET;

/// The same for one who is not connected, which anyone can be who can enter the room. A host needs only its
/// hello. A guest keeps what another guest sends in the moment before the host's introduction arrives.
const MAX_UNREAD_BY_HOST: usize = 1 << 10;
const MAX_UNREAD_BY_GUEST: usize = MAX_PACKET + (1 << 20);

impl Session {
    pub(super) fn receive_unreliable(&mut self, from: MemberId, message: Vec<u8>) {
        let Some(remote) = self.remotes.get_mut(&from) else { return };
        match remote.standing {
            Standing::Connected(peer) => {
                let outcome = batch::read(&message, |sequence, stream, packet| {
                    self.take_unreliable((from, peer), sequence, stream, packet);
                });
                outcome.unwrap_or_else(|Malformed| self.count_drop("malformed_packet"));
            }
            Standing::Stranger
                if self.role != Role::Host && remote.early.len() < MAX_EARLY_MESSAGES =>
            {
                remote.early.push(message);
            }
            _ => self.count_drop("not_a_peer"),
        }
    }

    fn take_unreliable(
        &mut self,
        (member, peer): (MemberId, PeerId),
        sequence: u32,
        stream: Stream,
        packet: &[u8],
    ) {
        let Stream { channel, is_ordered } = stream;
        if !is_ordered {
            self.deliver(peer, Mode::Unreliable, channel, packet);
        } else if self.remotes.get_mut(&member).is_some_and(|it| it.is_in_order(channel, sequence))
        {
            self.deliver(peer, Mode::Ordered, channel, packet);
        } else {
            self.count_drop("overtaken");
        }
    }

    fn deliver(&mut self, from: PeerId, mode: Mode, channel: u8, packet: &[u8]) {
        // The engine takes another guest's packet only as one that the host has passed on.
        let (from, bytes) = match self.id != HOST && from != HOST {
            true => (HOST, Command::Relay.write(from, packet)),
            false => (from, packet.to_vec()),
        };
        self.push_packet(Packet { from, mode, channel, bytes });
    }

    pub(super) fn receive_reliable(&mut self, from: MemberId, channel: u8, mut piece: Vec<u8>) {
        let Some(remote) = self.remotes.get_mut(&from) else { return };
        let limit = match remote.standing {
            Standing::Dismissed(_) => return self.count_drop("not_a_peer"),
            Standing::Stranger if self.role == Role::Host => MAX_UNREAD_BY_HOST,
            Standing::Stranger => MAX_UNREAD_BY_GUEST,
            Standing::Connected(_) => MAX_UNREAD,
        };
        remote.unread.entry(channel).or_default().append(&mut piece);
        let had_joined = self.has_joined;
        self.read_channel(from, channel);
        if self.has_joined != had_joined {
            self.resume_reading();
        }
        let unread = self.remotes.get(&from).into_iter().flat_map(|remote| remote.unread.values());
        if unread.map(Vec::len).sum::<usize>() > limit {
            self.reject(from);
        }
    }

    /// Goes on with all that has been waiting for the host.
    pub(super) fn resume_reading(&mut self) {
        let waits =
            self.remotes.iter().filter(|(_, it)| !it.unread.is_empty() || !it.early.is_empty());
        let waits = waits.map(|(&member, it)| (member, Vec::from_iter(it.unread.keys().copied())));
        for (member, channels) in Vec::from_iter(waits) {
            channels.into_iter().for_each(|channel| self.read_channel(member, channel));
            if let Some(remote) = self.remotes.get_mut(&member).filter(|it| it.peer().is_some()) {
                let early = std::mem::take(&mut remote.early);
                early.into_iter().for_each(|message| self.receive_unreliable(member, message));
            }
        }
    }

    fn read_channel(&mut self, from: MemberId, channel: u8) {
        // While it is out of the map, a nested `resume_reading` cannot come back to it.
        let stream = self.remotes.get_mut(&from).and_then(|remote| remote.unread.remove(&channel));
        let Some(mut stream) = stream else { return };
        let mut rest = &stream[..];
        while !self.has_ended && !rest.is_empty() {
            if self.inbox_bytes > MAX_INBOX {
                self.is_reading_paused = true;
                break;
            }
            match Record::read(rest) {
                Ok(Some((record, after))) if self.take_record(from, channel, record) => {
                    rest = after
                }
                Ok(_) => break,
                Err(Malformed) => return self.reject(from),
            }
        }
        stream.drain(..stream.len() - rest.len());
        if let Some(remote) = self.remotes.get_mut(&from).filter(|_| !stream.is_empty()) {
            remote.unread.insert(channel, stream);
        }
    }

    /// Gives false if the record has to wait.
    fn take_record(&mut self, from: MemberId, channel: u8, record: Record) -> bool {
        let standing = self.remotes.get(&from).map_or(Standing::Dismissed(None), |it| it.standing);
        let is_hosts_channel = self.role == Role::GuestOf(from) && channel == 0;
        self.is_epoch_open |= is_hosts_channel;
        match (standing, record) {
            (Standing::Dismissed(_), _) | (Standing::Connected(_), Record::Unknown) => {}
            (_, Record::Goodbye(why)) if is_hosts_channel => self.end(End::Dismissed(why)),
            (_, Record::Goodbye(_)) => self.dismiss(from, Dismissal::Disconnected),
            (Standing::Stranger, Record::Hello(peer)) if self.role == Role::Host => {
                self.greet(from, peer)
            }
            (Standing::Stranger, _) if self.role == Role::Host => self.reject(from),
            (Standing::Stranger, Record::Welcome(epoch)) if is_hosts_channel => {
                self.take_welcome(from, epoch)
            }
            (Standing::Stranger, _) => return false,
            (Standing::Connected(peer), Record::Packet(packet)) => {
                self.deliver(peer, Mode::Reliable, channel, packet);
                if is_hosts_channel && let Some((gone, [])) = Command::DeletePeer.read(packet) {
                    self.forget(gone);
                }
            }
            (Standing::Connected(peer), Record::Oversize(sequence, packet)) => {
                let stream = Stream { channel, is_ordered: sequence.is_some() };
                self.take_unreliable((from, peer), sequence.unwrap_or_default(), stream, packet);
            }
            (_, Record::Introduce(peer, member))
                if is_hosts_channel && peer > HOST && member != from =>
            {
                self.connect(member, peer);
                self.deliver(HOST, Mode::Reliable, 0, &Command::AddPeer.write(peer, &[]));
            }
            (_, Record::Epoch(epoch)) if is_hosts_channel => {
                (self.epoch, self.is_epoch_open) = (epoch, false);
                self.resume_reading();
            }
            (_, Record::After(epoch)) if self.role != Role::Host => {
                return !is_later(epoch, self.epoch);
            }
            _ => self.reject(from),
        }
        true
    }
}
