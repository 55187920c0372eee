//! The properties of one room or one member, and how much they may hold.

use super::{Entry, Key, PropertyError, Value};
use crate::wire::listing::is_reserved_key;
use crate::wire::sort::sort_short_by_key;

/// A limit on keys, and one on the bytes of keys and values, each with the error for passing it.
#[derive(Clone, Copy)]
pub struct Capacity {
    /// In number.
    pub keys: (usize, PropertyError),
    /// In all.
    pub bytes: (usize, PropertyError),
}

impl Capacity {
    /// Of a room.
    pub const ROOM: Capacity = Capacity {
        keys: (64, PropertyError::RoomKeys),
        bytes: (16 << 10, PropertyError::RoomBytes),
    };

    /// Of a member.
    pub const MEMBER: Capacity = Capacity {
        keys: (16, PropertyError::MemberKeys),
        bytes: (2 << 10, PropertyError::MemberBytes),
    };

    /// Of those of a room that are listed.
    pub const LISTED: Capacity =
        Capacity { keys: (8, PropertyError::ListedKeys), bytes: (512, PropertyError::ListedBytes) };

    /// That of a member, or else of the room.
    pub fn of(is_members: bool) -> Capacity {
        if is_members { Capacity::MEMBER } else { Capacity::ROOM }
    }
}

/// How much some properties hold.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Keys and bytes, of all and then of the listed ones.
    amounts: [usize; 4],
    lists_a_reserved_key: bool,
}

impl Usage {
    /// `seal_len` is what each key and each value is longer than its plain text.
    pub fn of<'a>(
        properties: impl IntoIterator<Item = (&'a Key, Option<&'a Value>)>,
        seal_len: usize,
    ) -> Usage {
        let mut usage = Usage::default();
        let [keys, bytes, listed_keys, listed_bytes] = &mut usage.amounts;
        for (key, value) in properties {
            let len = value.map_or(0, |value| value.bytes.len().saturating_sub(seal_len));
            (*keys, *bytes) = (*keys + 1, *bytes + key.0.len().saturating_sub(seal_len) + len);
            if let Some(name) = value.and_then(|value| value.listed_as.as_ref()) {
                *listed_keys += 1;
                *listed_bytes += name.as_str().len() + len;
                usage.lists_a_reserved_key |= is_reserved_key(name.as_str());
            }
        }
        usage
    }

    /// Two histories that are merged may be over a limit, so only growing past `before` is refused.
    pub fn check(self, capacity: Capacity, before: Usage) -> Result<(), PropertyError> {
        let limits = [capacity.keys, capacity.bytes, Capacity::LISTED.keys, Capacity::LISTED.bytes];
        let passed =
            (0..limits.len()).find(|&it| self.amounts[it] > limits[it].0.max(before.amounts[it]));
        match passed {
            Some(passed) => Err(limits[passed].1),
            None if self.lists_a_reserved_key => Err(PropertyError::ReservedKey),
            None => Ok(()),
        }
    }
}

/// Entries by key. Merging keeps each key's highest version, so copies agree in whatever order they
/// learn of entries.
#[derive(Clone, Default)]
pub struct PropertyMap {
    /// Sorted by key.
    entries: Vec<Entry>,
    /// The highest version of a tombstone that has been forgotten.
    forgotten: u64,
}

impl PropertyMap {
    /// All of them, tombstones included, sorted by key.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// This key's.
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.position(key).ok().map(|index| &self.entries[index])
    }

    /// Takes in the entry unless its key has one that is as late, and says whether it did.
    pub fn merge(&mut self, entry: Entry) -> bool {
        match self.position(&entry.key) {
            Ok(index) if self.entries[index].version >= entry.version => return false,
            Ok(index) => self.entries[index] = entry,
            Err(index) => self.entries.insert(index, entry),
        }
        true
    }

    /// Forgets the key's entry, unless that is later than this version.
    pub fn remove_up_to(&mut self, key: &Key, version: u64) {
        if let Some(index) =
            self.position(key).ok().filter(|&it| self.entries[it].version <= version)
        {
            self.entries.remove(index);
        }
    }

    /// Whether the entry may be one that a forgotten tombstone has removed.
    pub fn may_have_removed(&self, entry: &Entry) -> bool {
        entry.version <= self.forgotten && self.get(&entry.key).is_none()
    }

    /// The highest version that it has had.
    pub fn version(&self) -> u64 {
        self.entries.iter().map(|entry| entry.version).fold(self.forgotten, u64::max)
    }

    /// Forgets the oldest tombstones, until there are no more than twice as many as it may have keys.
    pub fn trim(&mut self, capacity: Capacity) {
        let tombstones = self.entries.iter().filter(|entry| entry.is_tombstone());
        let mut versions = Vec::from_iter(tombstones.map(|entry| entry.version));
        let Some(last) = versions.len().checked_sub(2 * capacity.keys.0 + 1) else { return };
        sort_short_by_key(&mut versions, |&version| version);
        let until = versions[last];
        self.entries.retain(|entry| !entry.is_tombstone() || entry.version > until);
        self.forgotten = self.forgotten.max(until);
    }

    /// How much it holds, by [`Usage::of`].
    pub fn usage(&self, seal_len: usize) -> Usage {
        let kept = self.entries.iter().filter(|entry| !entry.is_tombstone());
        Usage::of(kept.map(|entry| (&entry.key, entry.value.as_ref())), seal_len)
    }

    /// About how many bytes it takes.
    pub fn weight(&self) -> usize {
        self.entries.iter().map(Entry::weight).sum()
    }

    fn position(&self, key: &Key) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.key.cmp(key))
    }
}
