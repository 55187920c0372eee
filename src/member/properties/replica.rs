//! A member's copy of the room's properties, or of one member's.

use crate::wire::property::{Capacity, Entry, Key, PropertyMap, SEAL_LEN, Value};
use crate::wire::sort::sort_short_by_key;

/// A key whose value, as the game sees it, has become this.
pub type Changed = (Key, Option<Value>);

#[derive(Default)]
pub struct Replica {
    /// What the server has said since its last snapshot began.
    confirmed: PropertyMap,
    /// Entries from before that which are later than the server's. The game goes on seeing them
    /// until the server has taken them or turned them down.
    carried: PropertyMap,
}

impl Replica {
    pub fn value(&self, key: &Key) -> Option<&Value> {
        self.carried.get(key).or(self.confirmed.get(key))?.value.as_ref()
    }

    /// Every key that has an entry, some of them twice.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.carried.entries().iter().chain(self.confirmed.entries()).map(|entry| &entry.key)
    }

    pub fn carried(&self) -> &[Entry] {
        self.carried.entries()
    }

    /// The server is about to say all that it has.
    pub fn carry(&mut self, capacity: Capacity) {
        let confirmed = std::mem::take(&mut self.confirmed);
        confirmed
            .entries()
            .iter()
            .for_each(|entry| merge_within(&mut self.carried, entry.clone(), capacity));
    }

    /// Takes in entries from the server.
    pub fn confirm(&mut self, entries: Vec<Entry>, capacity: Capacity) -> Vec<Changed> {
        let confirm = |entry: Entry| {
            self.watch(&entry.key.clone(), |replica| {
                replica.carried.remove_up_to(&entry.key, entry.version);
                merge_within(&mut replica.confirmed, entry, capacity);
            })
        };
        let changed = entries.into_iter().filter_map(confirm).collect();
        self.confirmed.trim(capacity);
        changed
    }

    /// The server has seen these carried entries, and has confirmed those that it takes.
    pub fn settle(&mut self, entries: &[Entry]) -> Vec<Changed> {
        let settle =
            |it: &Entry| self.watch(&it.key, |own| own.carried.remove_up_to(&it.key, it.version));
        entries.iter().filter_map(settle).collect()
    }

    /// These are all that there are.
    pub fn replace(&mut self, entries: Vec<Entry>, capacity: Capacity) -> Vec<Changed> {
        let mut new = Replica::default();
        new.confirm(entries, capacity);
        let old = std::mem::replace(self, new);
        let mut keys = Vec::from_iter(old.keys().chain(self.keys()));
        sort_short_by_key(&mut keys, |&key| key);
        keys.dedup();
        let changed = keys.into_iter().filter(|key| old.value(key) != self.value(key));
        changed.map(|key| (key.clone(), self.value(key).cloned())).collect()
    }

    fn watch(&mut self, key: &Key, change: impl FnOnce(&mut Replica)) -> Option<Changed> {
        let before = self.value(key).cloned();
        change(self);
        (self.value(key) != before.as_ref()).then(|| (key.clone(), self.value(key).cloned()))
    }
}

/// No server that keeps to the limits sends an entry that this leaves out.
fn merge_within(map: &mut PropertyMap, entry: Entry, capacity: Capacity) {
    let is_short =
        entry.value.as_ref().is_none_or(|it| it.bytes.len() <= capacity.bytes.0 + SEAL_LEN);
    if is_short && (map.entries().len() < 8 * capacity.keys.0 || map.get(&entry.key).is_some()) {
        map.merge(entry);
    }
}
