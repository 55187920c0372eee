//! How members become peers, and cease to be.

use std::time::{Duration, Instant};

use pinhole::{Error, Event, MemberId, PropertyError};

use super::election::{self, CLAIM_KEY, Outcome};
use super::record::{Dismissal, Record};
use super::remote::{Remote, Standing};
use super::{Admission, End, HOST, Intent, Known, Notice, PeerId, Role, Session};
use crate::background::{self, Start};

/// How long a host that answers on the network may take to poll, as while it loads a level. ENet waits as long.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(30);

/// A dismissed guest leaves by itself once it polls. Removing it would also void its token, so that is only
/// for one who keeps its seat this long.
const REMOVAL_DELAY: Duration = Duration::from_secs(10);

/// A host gives a member this long to say hello, and a guest holds another's packets this long for the host's introduction.
const STRANGER_TIMEOUT: Duration = Duration::from_secs(20);

impl Session {
    pub(super) fn handle(&mut self, event: Event) {
        let may_decide = !matches!(event, Event::Message { .. });
        match event {
            Event::ServerLost => self.transport = None,
            Event::ServerReached { transport, .. } => self.transport = Some(transport),
            _ => {}
        }
        match event {
            Event::Message { from, channel: None, data, .. } => self.receive_unreliable(from, data),
            Event::Message { from, channel: Some(channel), data, .. } => {
                self.receive_reliable(from, channel, data);
            }
            Event::Joined { name, .. } => {
                (self.name, self.waiting_since) = (name, Some(Instant::now()))
            }
            Event::MemberJoined { id, name, .. } => self.member_joined(id, name),
            Event::MemberLeft { id, .. } => self.member_left(id),
            Event::ChannelsReset { with, .. } => self.channels_reset(with),
            Event::Property { member: None, key, .. } if key == CLAIM_KEY => self.check_claim(),
            Event::ChangeDone { change, error, .. } if self.claim == Some(change) => {
                self.claim = None;
                match error {
                    None | Some(Error::Property(PropertyError::Conflict)) => {}
                    Some(error) => self.end(error),
                }
            }
            Event::Closed { error, .. } => self.client_closed(error.unwrap_or(Error::NotInRoom)),
            event if self.has_joined => self.notices.push_back(Notice::Event(event)),
            _ => {}
        }
        if may_decide
            && self.role == Role::Undecided
            && self.waiting_since.is_some()
            && !self.has_ended
        {
            self.find_host().unwrap_or_else(|error| self.end(error));
        }
    }

    fn client_closed(&mut self, error: Error) {
        self.client.take().into_iter().for_each(background::discard);
        // Whoever opens a named star is its host, so each player first asks to be that.
        if error == Error::HostTaken && self.waiting_since.is_none() && self.request.become_guest()
        {
            self.start = Some(Start::spawn(self.request.clone()));
        } else {
            self.end(error);
        }
    }

    fn find_host(&mut self) -> Result<(), Error> {
        let Some(client) = self.client.as_ref().filter(|_| self.claim.is_none()) else {
            return Ok(());
        };
        self.is_star = client.room().is_some_and(|room| room.is_star);
        match election::look(client)? {
            Outcome::Wait => {}
            Outcome::Claim(change) => self.claim = Some(client.change_properties(change)?),
            Outcome::Host(host) if Some(host) != client.id() => {
                self.role = Role::GuestOf(host);
                self.remotes.entry(host).or_default().queue.push(0, Record::Hello(self.id));
            }
            // The room has passed to this member because all before it have gone.
            Outcome::Host(_) if self.intent == Intent::Guest => return Err(Error::HostLeft),
            Outcome::Host(_) => {
                (self.role, self.id) = (Role::Host, HOST);
                self.finish_joining();
                self.set_admission(self.admission);
                self.resume_reading();
            }
        }
        Ok(())
    }

    fn finish_joining(&mut self) {
        self.has_joined = true;
        self.notices.push_back(Notice::Joined);
    }

    /// A host with guests stays their host, whatever the property says.
    fn check_claim(&mut self) {
        let is_alone = self.role == Role::Host && self.peers.is_empty();
        if let Some(client) = self.client.as_ref().filter(|_| is_alone)
            && let Ok(Outcome::Host(host)) = election::look(client)
            && Some(host) != client.id()
        {
            self.end(End::OtherHost);
        }
    }

    pub fn set_admission(&mut self, admission: Admission) {
        let old_limit = std::mem::replace(&mut self.admission, admission).limit;
        let Some(client) = self.client().filter(|_| self.role == Role::Host) else { return };
        // The server then refuses newcomers itself, and leaves the room out of matches. It does that only
        // for an owner, so `greet` checks again.
        if let Some(room) = client.room().filter(|room| room.owner == client.id()) {
            let _ = client.set_locked(admission.is_refusing);
            let limit = admission.limit.or(old_limit.and(Some(u8::MAX)));
            if let Some(limit) = limit.filter(|&limit| limit != room.limit) {
                let _ = client.set_limit(limit);
            }
        }
    }

    /// The host answers a hello.
    pub(super) fn greet(&mut self, member: MemberId, peer: PeerId) {
        let players = 1 + self.remotes.values().filter_map(Remote::peer).count();
        let refusal = match self.admission {
            Admission { is_refusing: true, .. } => Dismissal::Refusing,
            Admission { limit: Some(limit), .. } if players >= limit.into() => Dismissal::Full,
            _ if peer <= HOST || self.peers.contains_key(&peer) => Dismissal::Disconnected,
            _ => {
                self.connect(member, peer);
                self.queue(member, 0, Record::Welcome(self.epoch));
                return self.notices.push_back(Notice::Connected(peer));
            }
        };
        self.dismiss(member, refusal);
    }

    pub(super) fn take_welcome(&mut self, host: MemberId, epoch: u32) {
        self.epoch = epoch;
        self.connect(host, HOST);
        self.finish_joining();
        self.is_connection_unseen = true;
        // A handler of `joined` may then send to the host.
        self.notices.push_front(Notice::Connected(HOST));
    }

    pub(super) fn connect(&mut self, member: MemberId, peer: PeerId) {
        let remote = self.remotes.entry(member).or_default();
        // What a dismissed one has sent is gone, so that one is reached through the host.
        if remote.standing == Standing::Stranger {
            remote.standing = Standing::Connected(peer);
        }
        self.departed.retain(|&other| other != peer);
        self.peers.insert(peer, Known { member, name: remote.name.clone().unwrap_or_default() });
    }

    /// As `MultiplayerPeer.disconnect_peer`. It gives whether this peer has such a connection.
    pub fn disconnect(&mut self, peer: PeerId, is_silent: bool) -> bool {
        let Some(&Known { member, .. }) = self.peers.get(&peer) else { return false };
        match self.role {
            Role::Host => {
                self.discard_packets_from(peer);
                if is_silent && let Some(remote) = self.remotes.get_mut(&member) {
                    remote.standing = Standing::Stranger;
                    self.departed.push(peer);
                }
                self.dismiss(member, Dismissal::Disconnected);
            }
            _ if peer == HOST => self.end(End::Dismissed(Dismissal::Disconnected)),
            _ => return false,
        }
        true
    }

    /// Stops listening to a member, and tells it so after all that it has been sent on channel 0.
    pub(super) fn dismiss(&mut self, member: MemberId, why: Dismissal) {
        let Some(remote) = self.remotes.get_mut(&member) else { return };
        if matches!(remote.standing, Standing::Dismissed(_)) {
            return;
        }
        let (peer, is_host) = (remote.peer(), self.role == Role::Host);
        remote.ignore(is_host.then(|| Instant::now() + REMOVAL_DELAY));
        if self.role == Role::GuestOf(member) {
            return self.end(End::Broken);
        }
        remote.queue.push(0, Record::Goodbye(why));
        match peer {
            Some(peer) if is_host => self.notify_after_packets(Notice::Disconnected(peer)),
            // Another guest must not be able to end this one's game.
            Some(peer) => self.notices.push_back(Notice::Rerouted(peer)),
            None => {}
        }
    }

    /// The host's engine has told this guest's that another guest has gone.
    pub(super) fn forget(&mut self, peer: PeerId) {
        let Some(&Known { member, .. }) = self.peers.get(&peer).filter(|_| peer != HOST) else {
            return;
        };
        self.departed.push(peer);
        match self.remotes.get_mut(&member) {
            Some(remote) if remote.name.is_some() => remote.ignore(None),
            _ => drop(self.remotes.remove(&member)),
        }
    }

    fn member_joined(&mut self, member: MemberId, name: String) {
        let remote = self.remotes.entry(member).or_default();
        if let Some(known) = remote.peer().and_then(|peer| self.peers.get_mut(&peer)) {
            known.name.clone_from(&name);
        }
        remote.name = Some(name);
        // It may be the host who was missed.
        self.check_claim();
    }

    fn member_left(&mut self, member: MemberId) {
        let is_other_guest = matches!(self.role, Role::GuestOf(host) if host != member);
        // Its last packets may still be waiting for the host's.
        if let Some(remote) =
            self.remotes.get_mut(&member).filter(|it| is_other_guest && !it.unread.is_empty())
        {
            remote.name = None;
            return;
        }
        let peer = self.remotes.remove(&member).and_then(|remote| remote.peer());
        let is_named =
            || self.client.as_ref().and_then(|it| it.room()).is_some_and(|it| !it.has_code);
        match (self.role, peer) {
            (Role::Host, Some(peer)) => self.notify_after_packets(Notice::Disconnected(peer)),
            // The room is open again, to this member or another.
            (Role::GuestOf(host), None) if host == member && !self.is_star && is_named() => {
                (self.role, self.waiting_since) = (Role::Undecided, Some(Instant::now()));
            }
            (Role::GuestOf(host), _) if host == member => self.end(Error::HostLeft),
            _ => {}
        }
    }

    /// Reliable packets may be missing, which no game of Godot's is prepared for.
    fn channels_reset(&mut self, member: MemberId) {
        let Some(remote) = self.remotes.get_mut(&member) else { return };
        remote.queue = Default::default();
        self.count_drop("broken_channels");
        self.dismiss(member, Dismissal::Disconnected);
    }

    /// Gives up on a member whose reliable channels hold what no peer sends.
    pub(super) fn reject(&mut self, member: MemberId) {
        self.count_drop("malformed_packet");
        self.dismiss(member, Dismissal::Incompatible);
    }

    fn dismiss_lasting_strangers(&mut self, now: Instant) {
        let is_host = self.role == Role::Host;
        let overdue = self.remotes.iter_mut().filter_map(|(&member, remote)| {
            let is_awaited =
                remote.standing == Standing::Stranger && (is_host || !remote.unread.is_empty());
            (is_awaited && *remote.awaited_until.get_or_insert(now + STRANGER_TIMEOUT) <= now)
                .then_some(member)
        });
        for member in Vec::from_iter(overdue) {
            self.count_drop(if is_host { "no_hello" } else { "not_a_peer" });
            self.dismiss(member, Dismissal::Disconnected);
            self.remotes.retain(|&other, remote| other != member || remote.name.is_some());
        }
    }

    pub(super) fn check_deadlines(&mut self, now: Instant) {
        if self.has_joined {
            self.dismiss_lasting_strangers(now);
        }
        let Some(client) = &self.client else { return };
        for (&member, remote) in &mut self.remotes {
            if matches!(remote.standing, Standing::Dismissed(Some(at)) if at <= now) {
                remote.standing = Standing::Dismissed(None);
                // Only an owner can. In any other room the member just stays unheard.
                let _ = client.remove(member);
            }
        }
        if self.has_joined || self.waiting_since.is_none_or(|since| now < since + WELCOME_TIMEOUT) {
            return;
        }
        // A host that has crashed times out soon, and a named room then gets another.
        let is_silent = |host| client.member(host).is_some_and(|host| host.is_silent);
        if !matches!(self.role, Role::GuestOf(host) if is_silent(host)) {
            self.end(End::NoWelcome);
        }
    }
}
