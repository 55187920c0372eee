//! What the control thread tells a shard to do.

use super::Shard;
use crate::server::handoff::{Command, Gauges, NewLink, Notice};
use crate::server::relay::link::Link;
use crate::server::relay::liveness::Liveness;
use crate::server::relay::room_links::{LinkIndex, RoomLinks};
use crate::wire::{Frame, ROUTE_TABLES, SlotSet};

impl Shard {
    /// Carries out one command of the control thread.
    ///
    /// # Panics
    /// May panic if the shard [`is_full`](Self::is_full).
    pub fn handle_command(&mut self, command: Command) {
        match command {
            Command::Add(link) => self.add(*link),
            Command::Route { link, update, parts, relay_to } => {
                let at = self.indexes[&link];
                self.link(at).routes.set(update as usize % ROUTE_TABLES, relay_to);
                self.prepay_acknowledgements(at, parts.into());
            }
            Command::Role { link, is_guest } => self.set_role(self.indexes[&link], is_guest),
            Command::Send { link, frames } => self.send(self.indexes[&link], &frames),
            Command::Remove { link, code } => {
                let at = self.indexes[&link];
                self.send(at, &Frame::Close { code, text: b"" }.encode());
                let removed = self.rooms[at.room as usize].remove(at.slot);
                self.forget(removed);
            }
            Command::Inquire(id) => {
                let at = self.indexes[&id];
                let link = self.link(at);
                let gauges = Gauges { limit_drops: link.limit_drops, loss: link.opener.loss() };
                link.is_inquired = true;
                self.notify(id, Notice::Gauges(gauges));
                self.send(at, &Frame::INQUIRY);
            }
            Command::Contest(link) => self.suspect(self.indexes[&link]),
            Command::Noted { link, is_silent } => {
                let at = self.indexes[&link];
                self.link(at).liveness.is_noted_silent = is_silent;
                self.check_after(at, 1);
            }
            Command::Limits(limits) => self.rates = (&*limits).into(),
            Command::Tick => self.tick(),
            Command::Check => self.check(),
        }
    }

    fn add(&mut self, new: NewLink) {
        let room = new.room as usize;
        if room >= self.rooms.len() {
            self.rooms.resize_with(room + 1, RoomLinks::default);
        }
        let at = LinkIndex { room: new.room, slot: new.seat.slot };
        self.indexes.insert(new.id, at);
        self.note_linked(new.id, new.endpoint);
        let replaced = self.rooms[room].insert(new.into());
        self.forget(replaced);
        self.needs_tick |= !self.link(at).updates_keys;
        self.link(at).liveness = Liveness::new(self.schedule.now());
        self.check_after(at, 1);
    }

    fn forget(&mut self, link: Option<Box<Link>>) {
        if let Some(mut link) = link {
            self.outbox.seal(&mut link);
            self.indexes.remove(&link.id);
            self.note_unlinked(link.id, link.endpoint);
        }
    }

    /// A former host's older routes must not reach the guests either.
    fn set_role(&mut self, at: LinkIndex, is_guest: bool) {
        self.link(at).is_guest = is_guest;
        let guests = self.rooms[at.room as usize].links().filter(|link| is_guest && link.is_guest);
        for slot in SlotSet::from_iter(guests.map(|link| link.seat.slot)) {
            self.link(at).routes.strike(slot);
            self.link(LinkIndex { slot, ..at }).routes.strike(at.slot);
        }
    }

    fn tick(&mut self) {
        if !std::mem::take(&mut self.needs_tick) {
            return;
        }
        for link in self.rooms.iter_mut().flat_map(RoomLinks::links) {
            self.needs_tick |= !link.updates_keys;
            self.outbox.renew_if_worn(link);
            link.told_of_limit = false;
        }
    }

    pub(super) fn send(&mut self, at: LinkIndex, frames: &[u8]) {
        let link = at.link(&mut self.rooms);
        self.outbox.reserve(at, link, frames.len()).copy_from_slice(frames);
    }
}
