//! The packet path: authenticate, look up the route, copy to each recipient.

mod answers;
mod checking;
mod commands;
mod control;
mod limiting;

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;

use self::control::Control;
use self::limiting::Rates;
use super::link::{Link, prefetch, prefetch_start};
use super::liveness::Schedule;
use super::outbox::{Batch, Outbox};
use super::room_links::{LinkIndex, RoomLinks};
use crate::crypto::{OpenError, Opener, Random};
use crate::server::auth::CookieJar;
use crate::server::handoff::{Endpoint, Notice, StreamId, WebRtcUpdate};
use crate::server::limits::Limits;
use crate::server::limits::meter::Meter;
use crate::wire::drops::{Dropped, Drops, screen};
use crate::wire::rate::RateLimiter;
use crate::wire::{Frame, Header, Kind, LinkId, MAX_FRAMES, Seat, Seats, SlotSet, frames};

/// Notices that may wait to be taken. More are dropped.
const MAX_NOTICES: usize = 4096;

/// What a shard has done since it started, and what it holds now.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct ShardStats {
    /// Links held now.
    pub members: usize,
    /// Datagrams received, whatever became of them.
    pub datagrams_in: u64,
    /// Their bytes, without IP and UDP headers.
    pub bytes_in: u64,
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
    rates: Rates,
    meter: Arc<Meter>,
    /// The meter's limiter before this batch, less an estimate for the batch.
    egress: RateLimiter,
    budget_spent: bool,
    /// Nanoseconds since the server started.
    now: u64,
    resets: RateLimiter,
    /// Challenges are cookies, so a member can be challenged on several ways at once.
    challenges: CookieJar,
    /// The server chooses the ids, so the fast unkeyed hasher is safe.
    indexes: HashMap<LinkId, LinkIndex>,
    /// The links whose endpoint is a WebSocket, so that listing those does not visit every link.
    streams: HashMap<LinkId, StreamId>,
    rooms: Vec<RoomLinks>,
    schedule: Schedule,
    /// Whether any link may need the next tick. Visiting 100,000 of them would stall relaying for 10 ms.
    needs_tick: bool,
    outbox: Outbox,
    notices: Vec<(LinkId, Notice)>,
    link_changes: Vec<WebRtcUpdate>,
    stats: ShardStats,
}

impl Shard {
    /// An empty shard with this index, counted from 0.
    pub fn new(index: usize, limits: &Limits, meter: Arc<Meter>, mut random: Random) -> Shard {
        Shard {
            index,
            rates: limits.into(),
            meter,
            egress: RateLimiter::default(),
            budget_spent: false,
            now: 0,
            resets: RateLimiter::default(),
            challenges: CookieJar::new(random.bytes()),
            indexes: HashMap::new(),
            streams: HashMap::new(),
            rooms: Vec::new(),
            schedule: Schedule::default(),
            needs_tick: false,
            outbox: Outbox::new(),
            notices: Vec::new(),
            link_changes: Vec::new(),
            stats: ShardStats::default(),
        }
    }

    /// Tells the shard how long the server has been running, which must be the same for all that
    /// share a meter. Call it before each batch.
    #[inline]
    pub fn set_uptime(&mut self, uptime: Duration) {
        self.now = uptime.as_nanos() as u64;
        (self.egress, self.budget_spent) = (self.meter.egress(), self.meter.is_spent());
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
        self.stats.bytes_in += datagram.len() as u64;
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
        let Some(&at) = self.indexes.get(&id) else {
            return Err(self.reset(from, id, Dropped::UnknownId));
        };
        let (checks, link) = (self.schedule.now(), self.link(at));
        prefetch(&link.endpoint);
        prefetch(&link.routes);
        prefetch_start(&link.opener, Opener::HOT_LEN);
        let opened = match link.opener.open(header, datagram) {
            Ok(opened) => opened,
            // After a restart, an old id may by chance be someone else's.
            Err(OpenError::Forged) => return Err(self.reset(from, id, Dropped::Forged)),
            Err(error) => return Err(error.into()),
        };
        let (sender, proven) = (link.seat, link.endpoint == *from);
        if link.liveness.heard(checks) {
            self.check_after(at, 1);
        }
        let mut control = Control::default();
        for frame in frames(opened.frames) {
            match frame? {
                Frame::Broadcast { table, parcel } => {
                    let link = self.link(at);
                    link.liveness.uploaded(checks);
                    let relay_to = link.routes.get(table.into());
                    self.fan_out(at, sender, relay_to, parcel);
                }
                Frame::SendTo { to, parcel } => {
                    self.link(at).liveness.uploaded(checks);
                    let recipients = self.still_seated(at, to);
                    self.fan_out(at, sender, recipients, parcel);
                }
                Frame::Response(_) if !opened.newest => {}
                frame => control.take(frame, &mut self.stats.drops),
            }
        }
        if control.is_empty() && proven {
            return Ok(());
        }
        self.handle_control(at, from, len, control)
    }

    /// Step 6: copies one upload to its recipients and nobody else.
    #[inline]
    fn fan_out(&mut self, at: LinkIndex, sender: Seat, recipients: SlotSet, parcel: &[u8]) {
        let len = Frame::RELAYED_OVERHEAD + parcel.len();
        if len > MAX_FRAMES {
            return self.stats.drops.count(Dropped::Oversized);
        }
        if let Err(limit) = self.pay_for_upload(at, len, recipients.len()) {
            return self.limited(at, limit);
        }
        let prefix = Frame::relayed_prefix(sender, parcel.len());
        let room = &mut self.rooms[at.room as usize];
        self.stats.uploads += 1;
        for slot in recipients {
            room.link(slot).inspect(|recipient| prefetch(&recipient.endpoint));
        }
        for slot in recipients {
            let Some(recipient) = room.link(slot) else { continue };
            let frame = self.outbox.reserve(LinkIndex { slot, ..at }, recipient, len);
            let (start, rest) = frame.split_at_mut(Frame::RELAYED_OVERHEAD);
            start.copy_from_slice(&prefix);
            rest.copy_from_slice(parcel);
            self.stats.deliveries += 1;
        }
    }

    /// The named seats that others still occupy and that the sender may reach, each once.
    fn still_seated(&mut self, sender: LinkIndex, named: Seats<'_>) -> SlotSet {
        let is_guest = self.link(sender).is_guest;
        let room = &mut self.rooms[sender.room as usize];
        let mut slots = SlotSet::default();
        for seat in named.iter().filter(|seat| seat.slot != sender.slot) {
            match room.link(seat.slot) {
                Some(link) if link.seat == seat && !(is_guest && link.is_guest) => {
                    slots.insert(seat.slot)
                }
                _ => self.stats.drops.count(Dropped::RecipientGone),
            }
        }
        slots
    }

    #[inline]
    fn link(&mut self, at: LinkIndex) -> &mut Link {
        at.link(&mut self.rooms)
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
            let mut billed = 0;
            for out in batch.iter() {
                stats.bytes_out += out.bytes.len() as u64;
                billed += Meter::billed(&out.to.remote, out.bytes.len());
            }
            self.meter.add(billed);
            self.meter.charge_egress(self.now, self.rates.egress.cost(billed));
            send(batch)
        })
    }

    /// Counts drops that happened around the shard, in its driver or its queues.
    pub fn count_drops(&mut self, reason: Dropped, count: u64) {
        self.schedule.has_shed |= reason == Dropped::Overload && count > 0;
        self.stats.drops.add(reason, count);
    }

    /// Where a broadcast from this link that names this table would go.
    pub fn route(&mut self, link: LinkId, table: u8) -> Option<SlotSet> {
        let at = *self.indexes.get(&link)?;
        Some(self.link(at).routes.get(table.into()))
    }

    /// The WebSockets on which its links are now.
    pub fn streams(&self) -> impl Iterator<Item = StreamId> {
        self.streams.values().copied()
    }

    /// A browser has closed this WebSocket or data channel. That counts only for a link which is on it.
    pub fn going_away(&mut self, link: LinkId, stream: StreamId) {
        let at = self.indexes.get(&link).copied();
        if at.is_some_and(|at| self.link(at).endpoint.stream == Some(stream)) {
            self.notify(link, Notice::PageClosing);
        }
    }

    /// Where links have come and gone since the last call.
    pub fn take_link_changes(&mut self) -> std::vec::Drain<'_, WebRtcUpdate> {
        self.link_changes.drain(..)
    }

    /// With [`note_unlinked`](Self::note_unlinked), it follows every change of a link's endpoint.
    fn note_linked(&mut self, link: LinkId, at: Endpoint) {
        self.streams.extend(at.stream.filter(|_| at.is_websocket()).map(|stream| (link, stream)));
        self.link_changes.push(WebRtcUpdate::Linked(at));
    }

    fn note_unlinked(&mut self, link: LinkId, at: Endpoint) {
        self.streams.remove(&link);
        self.link_changes.push(WebRtcUpdate::Unlinked(at));
    }

    /// How many datagrams it has been given.
    #[inline]
    pub fn datagrams_in(&self) -> u64 {
        self.stats.datagrams_in
    }

    /// The counters.
    pub fn stats(&self) -> ShardStats {
        ShardStats { members: self.indexes.len(), ..self.stats }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crypto::{LinkKeys, Sealer, SecretKey};
    use crate::server::handoff::{Command, NewLink};
    use crate::wire::CloseCode;

    #[test]
    fn one_datagram_earns_one_answer_and_one_notice_of_each_kind() {
        let (id, key) = (LinkId::new(0, 0), |byte| SecretKey::from_bytes([byte; 32]));
        let endpoint = std::net::SocketAddr::from(([192, 0, 2, 1], 1)).into();
        let (seat, keys) = (Seat { slot: 0, generation: 1 }, LinkKeys { up: key(1), down: key(2) });
        let mut shard = Shard::new(0, &Limits::default(), Arc::default(), Random::from_seed(0));
        shard.handle_command(Command::Add(Box::new(NewLink {
            features: Default::default(),
            id,
            room: 0,
            seat,
            is_guest: false,
            endpoint,
            keys,
        })));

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
