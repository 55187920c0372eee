//! The packet path: authenticate, look up the route, copy to each recipient.

mod answers;
mod commands;

use std::time::Duration;

use hashbrown::HashMap;

use super::allowance::{Allowance, RoomRate};
use super::link::{Link, prefetch};
use super::outbox::{Batch, Outbox};
use super::room::{Place, Room};
use crate::crypto::{CookieJar, OpenError, Random};
use crate::drops::{Dropped, Drops, screen};
use crate::handoff::{Endpoint, Notice};
use crate::wire::{
    CloseCode, Frame, Header, Kind, LinkId, MAX_FRAMES, Report, Seat, Seats, SlotSet, frames,
};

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
                    proven |= self.move_if_proven(place, from, number);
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

    #[inline]
    fn link(&mut self, place: Place) -> &mut Link {
        self.rooms[place.room as usize].link(place.slot).expect("`places` names seated links")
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crypto::{LinkKeys, Sealer, SecretKey};
    use crate::handoff::{Command, NewLink};

    #[test]
    fn one_datagram_earns_one_answer_and_one_notice_of_each_kind() {
        let (id, key) = (LinkId::new(0, 0), |byte| SecretKey::from_bytes([byte; 32]));
        let endpoint = std::net::SocketAddr::from(([192, 0, 2, 1], 1)).into();
        let (seat, keys) = (Seat { slot: 0, generation: 1 }, LinkKeys { up: key(1), down: key(2) });
        let mut shard = Shard::new(0, RoomRate::default(), Random::from_seed(0));
        shard.handle_command(Command::Add(Box::new(NewLink { id, room: 0, seat, endpoint, keys })));

        let ack = Frame::UpdateAck { number: 0, parts: SlotSet::default() };
        let frames =
            [ack, Frame::Ping(1), Frame::Close { code: CloseCode::LEFT, text: b"" }].repeat(50);
        shard.handle_datagram(
            &endpoint,
            &mut Sealer::new(key(1), 0).datagram(Kind::Link, id.0, &frames),
        );
        assert_eq!(shard.take_notices().len(), 2);
        assert_eq!(
            shard.flush(|batch| batch.iter().map(|out| out.bytes.len()).collect::<Vec<_>>()),
            [31]
        );
    }
}
