//! One game's time in a room, as Godot sees it: a host with the id 1, and guests who connect to that host.
//!
//! Nothing here calls the engine. `docs/internals/godot.md` explains the design and the formats.

mod batch;
mod election;
mod end;
mod membership;
mod receive;
mod record;
mod remote;
mod scene;
mod send;
mod send_queue;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use pinhole::{ChangeId, Client, Event, MemberId, Transport};

use self::batch::Batch;
pub use self::election::CLAIM_KEY;
pub use self::end::End;
pub use self::record::Dismissal;
use self::remote::Remote;
use self::send::Unflushed;
use crate::background::{self, Request, Start};

pub type PeerId = i32;

pub const HOST: PeerId = 1;

/// As with ENet.
pub const MAX_PACKET: usize = 1 << 24;

/// Past this many bytes of packets that the engine has not taken, further messages are left with the client,
/// which bounds them. A packet counts for `PACKET_OVERHEAD` more than its length.
const MAX_INBOX: usize = 32 << 20;
const PACKET_OVERHEAD: usize = 64;

/// So that a poll ends, however fast messages come.
const MAX_EVENTS_PER_POLL: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Unreliable,
    Ordered,
    Reliable,
}

pub struct Packet {
    pub from: PeerId,
    pub mode: Mode,
    pub channel: u8,
    pub bytes: Vec<u8>,
}

/// What the game is to be told.
pub enum Notice {
    Joined,
    Connected(PeerId),
    Disconnected(PeerId),
    /// The channels with another guest have broken, and packets to it now go through the host.
    Rerouted(PeerId),
    /// One that the session leaves to the game. It comes only after `Joined`.
    Event(Event),
    Ended(End),
}

/// What the game has asked to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Host,
    Guest,
    Either,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Undecided,
    Host,
    /// It is connected once that member's standing says so.
    GuestOf(MemberId),
}

/// What the game can change at any time, and a host goes by.
#[derive(Clone, Copy, Default)]
pub struct Admission {
    pub is_refusing: bool,
    /// With the host.
    pub limit: Option<u8>,
}

/// A peer that the engine knows of.
struct Known {
    member: MemberId,
    /// It is kept here for the game's handlers of a departure.
    name: String,
}

pub struct Session {
    /// Whether the packets are those of a `SceneMultiplayer`, so that `scene` describes them.
    pub carries_scene: bool,
    /// What carries the link to the server; `None` while that is lost.
    pub transport: Option<Transport>,
    name: String,
    request: Request,
    start: Option<Start>,
    client: Option<Client>,
    intent: Intent,
    role: Role,
    id: PeerId,
    is_star: bool,
    admission: Admission,
    /// Since when this member has been in the room without being connected.
    waiting_since: Option<Instant>,
    claim: Option<ChangeId>,
    has_joined: bool,
    /// The engine reads the status after a poll, and would take an end within this one for a failure to connect.
    is_connection_unseen: bool,
    has_ended: bool,
    remotes: BTreeMap<MemberId, Remote>,
    peers: BTreeMap<PeerId, Known>,
    /// Those of `peers` that the engine will have forgotten by the next poll.
    departed: Vec<PeerId>,
    /// The host's latest finished epoch, and whether it has sent more on channel 0 since.
    epoch: u32,
    is_epoch_open: bool,
    batch: Batch,
    unflushed: Unflushed,
    inbox: VecDeque<Packet>,
    inbox_bytes: usize,
    /// Whole records have been left unread because the inbox was full.
    is_reading_paused: bool,
    notices: VecDeque<Notice>,
    /// These wait until the engine has had a turn to take the packets from before them.
    next_notices: Vec<Notice>,
    events_left: usize,
    drops: BTreeMap<&'static str, u64>,
}

impl Session {
    /// `guest_id` is this peer's id unless it turns out to be the host.
    pub fn start(request: Request, intent: Intent, guest_id: PeerId) -> Session {
        Session {
            carries_scene: false,
            start: Some(Start::spawn(request.clone())),
            request,
            client: None,
            intent,
            role: Role::Undecided,
            id: if intent == Intent::Host { HOST } else { guest_id },
            is_star: false,
            admission: Admission::default(),
            name: String::new(),
            transport: Some(Transport::Udp),
            waiting_since: None,
            claim: None,
            has_joined: false,
            is_connection_unseen: false,
            has_ended: false,
            remotes: BTreeMap::new(),
            peers: BTreeMap::new(),
            departed: Vec::new(),
            epoch: 0,
            is_epoch_open: false,
            batch: Batch::default(),
            unflushed: Unflushed::default(),
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            is_reading_paused: false,
            notices: VecDeque::new(),
            next_notices: Vec::new(),
            events_left: 0,
            drops: BTreeMap::new(),
        }
    }

    pub fn id(&self) -> PeerId {
        self.id
    }

    /// A room's creator plays from the first moment, as an ENet server does.
    pub fn is_connected(&self) -> bool {
        self.has_joined || self.intent == Intent::Host
    }

    /// The client, once the game has been told that it has joined.
    pub fn client(&self) -> Option<&Client> {
        self.client.as_ref().filter(|_| self.has_joined)
    }

    /// Also for this peer's own id.
    pub fn member_of(&self, peer: PeerId) -> Option<MemberId> {
        if peer == self.id { self.client()?.id() } else { Some(self.peers.get(&peer)?.member) }
    }

    /// Also for this member.
    pub fn peer_of(&self, member: MemberId) -> Option<PeerId> {
        match self.remotes.get(&member) {
            Some(remote) => remote.peer(),
            None => (self.client()?.id()? == member).then_some(self.id),
        }
    }

    pub fn name_of(&self, peer: PeerId) -> Option<&str> {
        Some(if peer == self.id { &self.name } else { &self.peers.get(&peer)?.name })
    }

    pub fn drops(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.client.iter().flat_map(Client::drops).chain(self.drops.clone())
    }

    fn count_drop(&mut self, reason: &'static str) {
        *self.drops.entry(reason).or_default() += 1;
    }

    /// Begins a poll, which goes on with `next_notice` until that gives nothing.
    pub fn begin_poll(&mut self) {
        self.flush();
        self.unflushed = Unflushed::default();
        (self.events_left, self.is_connection_unseen) = (MAX_EVENTS_PER_POLL, false);
        if std::mem::take(&mut self.is_reading_paused) {
            self.resume_reading();
        }
        for peer in self.departed.drain(..) {
            self.peers.remove(&peer);
        }
        self.notices.extend(self.next_notices.drain(..));
        match self.start.take_if(|start| start.is_finished()).map(Start::finish) {
            Some(Ok(client)) => self.client = Some(client),
            Some(Err(error)) => self.end(error),
            None => {}
        }
        self.check_deadlines(Instant::now());
    }

    /// Takes no more events than it needs, so that what the game does about one notice applies to the next.
    pub fn next_notice(&mut self) -> Option<Notice> {
        while self.notices.is_empty() {
            if self.has_ended
                || self.events_left == 0
                || self.is_reading_paused
                || self.inbox_bytes > MAX_INBOX
            {
                return None;
            }
            self.events_left -= 1;
            let event = self.client.as_ref()?.poll()?;
            self.handle(event);
        }
        let notice = self.notices.pop_front();
        if let Some(Notice::Disconnected(peer)) = notice {
            self.departed.push(peer);
        }
        notice
    }

    /// Queues a notice that must come after the packets that have arrived.
    fn notify_after_packets(&mut self, notice: Notice) {
        match self.inbox.is_empty() && self.next_notices.is_empty() && !self.is_connection_unseen {
            true => self.notices.push_back(notice),
            false => self.next_notices.push(notice),
        }
    }

    fn end(&mut self, why: impl Into<End>) {
        if std::mem::replace(&mut self.has_ended, true) {
            return;
        }
        if self.has_joined && self.id != HOST {
            self.notify_after_packets(Notice::Disconnected(HOST));
        }
        self.notify_after_packets(Notice::Ended(why.into()));
    }

    pub fn packets(&self) -> &VecDeque<Packet> {
        &self.inbox
    }

    fn push_packet(&mut self, packet: Packet) {
        self.inbox_bytes += packet.bytes.len() + PACKET_OVERHEAD;
        self.inbox.push_back(packet);
    }

    pub fn pop_packet(&mut self) -> Option<Packet> {
        let packet = self.inbox.pop_front()?;
        self.inbox_bytes -= packet.bytes.len() + PACKET_OVERHEAD;
        Some(packet)
    }

    fn discard_packets_from(&mut self, peer: PeerId) {
        self.inbox.retain(|packet| packet.from != peer);
        self.inbox_bytes = self.inbox.iter().map(|it| it.bytes.len() + PACKET_OVERHEAD).sum();
    }
}

/// Leaves the room without waiting. What has been sent is still delivered.
impl Drop for Session {
    fn drop(&mut self) {
        self.flush();
        let Some(client) = self.client.take() else { return };
        // A room with a code passes to a guest for a moment, and nobody must be matched with it then.
        if self.role == Role::Host && client.room().is_some_and(|room| room.has_code) {
            let _ = client.set_locked(true);
        }
        let mut remotes = std::mem::take(&mut self.remotes);
        background::leave(client, move |client| {
            remotes.retain(|&id, remote| {
                remote.queue.send(client, id);
                !remote.queue.is_empty() && client.member(id).is_some()
            });
            remotes.is_empty()
        });
    }
}
