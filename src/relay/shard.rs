//! The packet path: authenticate, look up the route, copy to each recipient.

use std::time::Duration;

use hashbrown::HashMap;

use super::allowance::{Allowance, RoomRate};
use super::link::{Link, prefetch};
use super::outbox::{Batch, Outbox};
use super::room::{Place, Room};
use crate::crypto::{CookieJar, OpenError, Random};
use crate::drops::{Dropped, Drops, screen};
use crate::handoff::{Command, Endpoint, MEMBER_TIMEOUT, NewLink, Notice, TICK};
use crate::wire::{
    CloseCode, Frame, HEADER_LEN, Header, Kind, LinkId, MAX_DATAGRAM, MAX_FRAMES, ROUTE_TABLES,
    Report, Seat, Seats, SlotSet, TAG_LEN, frames,
};

const TIMEOUT_TICKS: u8 = (MEMBER_TIMEOUT.as_secs() / TICK.as_secs()) as u8;

/// Nanoseconds for each reset: 20,000 a second, so that junk costs a tenth of a core at most.
const RESET_COST: u64 = 50_000;

/// Notices that may wait to be taken. More are dropped.
const MAX_NOTICES: usize = 4096;

/// What a shard has done since it started, and what it holds now.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct ShardStats {
    /// Links held now.
    pub members: usize,
    /// Datagrams received, whatever became of them.
    pub datagrams_in: u64,
    /// Datagrams handed to the driver.
    pub datagrams_out: u64,
    /// Their bytes, without IP and UDP headers.
    pub bytes_out: u64,
    /// Batches of at least one datagram.
    pub batches: u64,
    /// Messages that members sent to be relayed.
    pub uploads: u64,
    /// Copies of those messages.
    pub deliveries: u64,
    /// Frames and timeouts passed to the control thread. Messages never are.
    pub notices: u64,
    /// Drops by reason.
    #[serde(skip)]
    pub drops: Drops,
}

/// Forwards for the rooms that the control thread has given it.
///
/// Datagrams and commands go in until [`is_full`](Self::is_full) or until there are no more; then
/// [`flush`](Self::flush) gives the datagrams to send.
pub struct Shard {
    index: usize,
    room_rate: RoomRate,
    /// Nanoseconds since the shard started.
    now: u64,
    resets: Allowance,
    /// Challenges are cookies, so a member can be challenged on several ways at once.
    challenges: CookieJar,
    /// The server chooses the ids, so the fast unkeyed hasher is safe.
    places: HashMap<LinkId, Place>,
    rooms: Vec<Room>,
    outbox: Outbox,
    notices: Vec<(LinkId, Notice)>,
    stats: ShardStats,
}

impl Shard {
    /// An empty shard with this index, counted from 0.
    pub fn new(index: usize, room_rate: RoomRate, mut random: Random) -> Shard {
        Shard {
            index,
            room_rate,
            now: 0,
            resets: Allowance::default(),
            challenges: CookieJar::new(random.bytes()),
            places: HashMap::new(),
            rooms: Vec::new(),
            outbox: Outbox::new(),
            notices: Vec::new(),
            stats: ShardStats::default(),
        }
    }

    /// Tells the shard how long it has been running. Once for each batch is enough.
    #[inline]
    pub fn set_uptime(&mut self, uptime: Duration) {
        self.now = uptime.as_nanos() as u64;
    }

    /// Whether the shard should be flushed before it handles anything more.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.outbox.is_full()
    }

    /// Handles one received datagram, decrypting it in place.
    ///
    /// # Panics
    /// May panic if the shard [`is_full`](Self::is_full).
    #[inline]
    pub fn handle_datagram(&mut self, from: &Endpoint, datagram: &mut [u8]) {
        self.stats.datagrams_in += 1;
        if let Err(reason) = self.receive(from, datagram) {
            self.stats.drops.count(reason);
        }
    }

    fn receive(&mut self, from: &Endpoint, datagram: &mut [u8]) -> Result<(), Dropped> {
        if screen(datagram)? != Kind::Link {
            return Err(Dropped::Misdirected);
        }
        let (header, len) = (Header::decode(datagram)?, datagram.len());
        let id = LinkId(header.id);
        if id.shard() != self.index {
            return Err(Dropped::Misdirected);
        }
        let Some(&place) = self.places.get(&id) else {
            return Err(self.reset(from, id, Dropped::UnknownId));
        };
        let link = self.link(place);
        prefetch(&link.endpoint);
        prefetch(&link.routes);
        prefetch(&link.opener);
        let opened = match link.opener.open(header, datagram) {
            Ok(opened) => opened,
            // After a restart, an old id may by chance be someone else's.
            Err(OpenError::Forged) => return Err(self.reset(from, id, Dropped::Forged)),
            Err(error) => return Err(error.into()),
        };
        link.silent_ticks = 0;
        let (sender, mut proven) = (link.seat, link.endpoint == *from);
        // Of each of these one counts, so that a datagram cannot multiply into many answers or notices.
        let (mut ping, mut responded, mut report, mut ack, mut left) =
            (None, false, None, None, false);

        for frame in frames(opened.frames) {
            match frame? {
                Frame::Broadcast { table, parcel } => {
                    let relay_to = self.link(place).routes[usize::from(table)];
                    self.fan_out(place, sender, relay_to, parcel);
                }
                Frame::SendTo { to, parcel } => {
                    let recipients = self.still_seated(place, to);
                    self.fan_out(place, sender, recipients, parcel);
                }
                Frame::Ping(stamp) => ping = Some(stamp),
                Frame::Response(number)
                    if opened.newest && !std::mem::replace(&mut responded, true) =>
                {
                    let (uptime, subject) = (Duration::from_nanos(self.now), challenged(id, from));
                    if self.challenges.check(uptime, from.remote, subject, &number.to_be_bytes()) {
                        (self.link(place).endpoint, proven) = (*from, true);
                    }
                }
                // A report tells the others where its sender is, so it waits for the proof.
                Frame::Report(_) if !proven => self.stats.drops.count(Dropped::Unproven),
                Frame::Report(body) => report = Some(body),
                Frame::UpdateAck { number, parts } => {
                    ack = Some(Notice::UpdateAck { number, parts })
                }
                Frame::Close { .. } => left = true,
                Frame::Padding(_) | Frame::Response(_) => {}
                _ => self.stats.drops.count(Dropped::Unexpected),
            }
        }
        if let Some(ack) = ack {
            self.notify(id, ack);
        }
        if let Some(body) = report {
            self.notify(id, Notice::Report(Box::new((Report::decode(body)?, from.observed()))));
        }
        if left {
            self.notify(id, Notice::Gone(CloseCode::LEFT));
        }
        match ping {
            _ if !proven => self.challenge(place, from, len),
            Some(stamp) => self.pong(place, stamp, len),
            None => {}
        }
        Ok(())
    }

    /// Tells a member whose link is gone, so that it can come back with its ticket.
    #[cold]
    fn reset(&mut self, to: &Endpoint, id: LinkId, reason: Dropped) -> Dropped {
        if self.resets.spend(self.now, RESET_COST) {
            self.outbox.single(to, id.reset().len()).copy_from_slice(&id.reset());
        }
        reason
    }

    /// A full-size ping gets a full-size pong, which tests both directions.
    fn pong(&mut self, place: Place, stamp: u32, ping_len: usize) {
        let pong = Frame::pong(stamp);
        let link = self.rooms[place.room as usize].link(place.slot).expect("the link is seated");
        fill(self.outbox.reserve(place, link, answer_len(&pong, ping_len)), &pong);
    }

    /// Anyone on the way can resend a datagram from another address, so nothing but this goes there
    /// until it has been answered, and never more bytes than came.
    #[cold]
    fn challenge(&mut self, place: Place, to: &Endpoint, received_len: usize) {
        let link = self.rooms[place.room as usize].link(place.slot).expect("the link is seated");
        let [a, b, c, d, ..] = self.challenges.make(
            Duration::from_nanos(self.now),
            to.remote,
            challenged(link.id, to),
        );
        let challenge = Frame::challenge(u32::from_be_bytes([a, b, c, d]));
        let frames_len = answer_len(&challenge, received_len);
        if HEADER_LEN + frames_len + TAG_LEN <= received_len {
            let datagram = self.outbox.single(to, HEADER_LEN + frames_len + TAG_LEN);
            fill(&mut datagram[HEADER_LEN..][..frames_len], &challenge);
            link.sealer.seal(Kind::Link, link.id.0, datagram);
        }
    }

    /// Step 6: copies one upload to its recipients and nobody else.
    #[inline]
    fn fan_out(&mut self, place: Place, sender: Seat, recipients: SlotSet, parcel: &[u8]) {
        let len = Frame::RELAYED_OVERHEAD + parcel.len();
        if len > MAX_FRAMES {
            return self.stats.drops.count(Dropped::Oversized);
        }
        let prefix = Frame::relayed_prefix(sender, parcel.len());
        let room = &mut self.rooms[place.room as usize];
        if !room.allowance.spend(self.now, self.room_rate.cost(len * recipients.len())) {
            return self.stats.drops.count(Dropped::RoomRate);
        }
        self.stats.uploads += 1;
        for slot in recipients {
            room.link(slot).inspect(|recipient| prefetch(&recipient.endpoint));
        }
        for slot in recipients {
            let Some(recipient) = room.link(slot) else { continue };
            let frame = self.outbox.reserve(Place { slot, ..place }, recipient, len);
            let (start, rest) = frame.split_at_mut(Frame::RELAYED_OVERHEAD);
            start.copy_from_slice(&prefix);
            rest.copy_from_slice(parcel);
            self.stats.deliveries += 1;
        }
    }

    /// The named seats that others still occupy, each once.
    fn still_seated(&mut self, sender: Place, named: Seats<'_>) -> SlotSet {
        let room = &mut self.rooms[sender.room as usize];
        let mut slots = SlotSet::default();
        for seat in named.iter().filter(|seat| seat.slot != sender.slot) {
            match room.link(seat.slot) {
                Some(link) if link.seat == seat => slots.insert(seat.slot),
                _ => self.stats.drops.count(Dropped::RecipientGone),
            }
        }
        slots
    }

    /// Carries out one command of the control thread.
    ///
    /// # Panics
    /// May panic if the shard [`is_full`](Self::is_full).
    pub fn handle_command(&mut self, command: Command) {
        match command {
            Command::Add(link) => self.add(*link),
            Command::Route { link, update, relay_to } => {
                let place = self.places[&link];
                self.link(place).routes[update as usize % ROUTE_TABLES] = relay_to;
            }
            Command::Send { link, frames } => self.send(self.places[&link], &frames),
            Command::Remove { link, code } => {
                let place = self.places[&link];
                self.send(place, &Frame::Close { code, text: b"" }.encode());
                let removed = self.rooms[place.room as usize].remove(place.slot);
                self.forget(removed);
            }
            Command::Tick => self.tick(),
        }
    }

    fn add(&mut self, new: NewLink) {
        let room = new.room as usize;
        if room >= self.rooms.len() {
            self.rooms.resize_with(room + 1, Room::default);
        }
        self.places.insert(new.id, Place { room: new.room, slot: new.seat.slot });
        let replaced = self.rooms[room].insert(new.into());
        self.forget(replaced);
    }

    fn forget(&mut self, link: Option<Box<Link>>) {
        if let Some(mut link) = link {
            self.outbox.seal(&mut link);
            self.places.remove(&link.id);
        }
    }

    fn tick(&mut self) {
        let mut silent = Vec::new();
        for link in self.rooms.iter_mut().flat_map(Room::links) {
            link.silent_ticks = link.silent_ticks.saturating_add(1);
            if link.silent_ticks > TIMEOUT_TICKS {
                silent.push(link.id);
            }
        }
        for id in silent {
            self.notify(id, Notice::Gone(CloseCode::TIMED_OUT));
        }
    }

    #[inline]
    fn link(&mut self, place: Place) -> &mut Link {
        self.rooms[place.room as usize].link(place.slot).expect("`places` names seated links")
    }

    fn send(&mut self, place: Place, frames: &[u8]) {
        let link = self.rooms[place.room as usize].link(place.slot).expect("the link is seated");
        self.outbox.reserve(place, link, frames.len()).copy_from_slice(frames);
    }

    fn notify(&mut self, link: LinkId, notice: Notice) {
        if self.notices.len() < MAX_NOTICES {
            self.stats.notices += 1;
            self.notices.push((link, notice));
        } else {
            self.stats.drops.count(Dropped::ControlBusy);
        }
    }

    /// Takes what the control thread should hear.
    pub fn take_notices(&mut self) -> impl ExactSizeIterator<Item = (LinkId, Notice)> {
        self.notices.drain(..)
    }

    /// Seals what is waiting, lends it to `send`, and starts a new batch.
    pub fn flush<T>(&mut self, send: impl FnOnce(Batch<'_>) -> T) -> T {
        let stats = &mut self.stats;
        self.outbox.flush(&mut self.rooms, |batch| {
            let datagrams = batch.iter().len() as u64;
            stats.datagrams_out += datagrams;
            stats.batches += u64::from(datagrams > 0);
            stats.bytes_out += batch.iter().map(|out| out.bytes.len() as u64).sum::<u64>();
            send(batch)
        })
    }

    /// Counts drops that happened around the shard, in its driver or its queues.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.stats.drops.add(reason, count);
    }

    /// Where a broadcast from this link that names this table would go.
    pub fn route(&mut self, link: LinkId, table: u8) -> Option<SlotSet> {
        let place = *self.places.get(&link)?;
        self.link(place).routes.get(usize::from(table)).copied()
    }

    /// The counters.
    #[inline]
    pub fn stats(&self) -> ShardStats {
        ShardStats { members: self.places.len(), ..self.stats }
    }
}

/// Keeps a challenge to one link, and a WebSocket's apart from that of the UDP port of its number.
fn challenged(link: LinkId, at: &Endpoint) -> u64 {
    u64::from(link.0) << 32 | u64::from(at.stream.map_or(0, |stream| stream.get()))
}

fn answer_len(frame: &[u8], received_len: usize) -> usize {
    if received_len == MAX_DATAGRAM { MAX_FRAMES } else { frame.len() }
}

/// Writes the frame, and pads what is left of the space.
fn fill(space: &mut [u8], frame: &[u8]) {
    let (start, rest) = space.split_at_mut(frame.len());
    start.copy_from_slice(frame);
    Frame::pad(rest);
}
