//! The properties of the room and of its members, as far as the server has told them.
//!
//! - `replica` is the copy of one set of them.
//! - `change` is what a game asks for, and `requests` takes that to the server.

mod change;
mod replica;
mod requests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

pub use self::change::PropertyChange;
use self::replica::{Changed, Replica};
use self::requests::{InFlight, Waiting};
use crate::member::event::Event;
use crate::member::output::Output;
use crate::member::property_codec::Codec;
use crate::wire::MemberId;
use crate::wire::drops::Dropped;
use crate::wire::property::{Capacity, News};

pub(super) struct Properties {
    codec: Codec,
    room: Replica,
    own: Replica,
    /// Each member brings its own back, so nothing of these is carried.
    others: BTreeMap<MemberId, Replica>,
    /// This member has had or asked for any. Until then a new link costs it nothing.
    pub is_used: bool,
    /// The server of the present link has yet to hear what this member holds.
    must_restore: bool,
    is_in_snapshot: bool,
    /// The values from before this member joined have all come.
    pub is_loaded: bool,
    waiting: VecDeque<Waiting>,
    in_flight: Option<Box<InFlight>>,
    /// The number of the request in flight, or else of the next.
    next_request: u32,
    /// No further request leaves before this.
    free_at: Option<Instant>,
    last_change: u64,
}

impl Properties {
    pub fn new(codec: Codec) -> Properties {
        Properties {
            codec,
            room: Replica::default(),
            own: Replica::default(),
            others: BTreeMap::new(),
            is_used: false,
            must_restore: false,
            is_in_snapshot: false,
            is_loaded: false,
            waiting: VecDeque::new(),
            in_flight: None,
            next_request: 0,
            free_at: None,
            last_change: 0,
        }
    }

    /// Those of this member, or else of the room.
    pub fn of(&self, own: MemberId, whose: Option<MemberId>) -> BTreeMap<String, Vec<u8>> {
        let replica = match whose {
            None => Some(&self.room),
            Some(id) if id == own => Some(&self.own),
            Some(id) => self.others.get(&id),
        };
        let pairs = replica.into_iter().flat_map(|it| it.keys().map(|key| (key, it.value(key))));
        let plain = pairs.filter_map(|(key, value)| {
            let name = self.codec.name(key)?;
            Some((name.as_str().to_owned(), self.codec.plain(whose, &name, value?)?))
        });
        // Unlike `collect`, this brings no sort into a browser's download.
        let mut all = BTreeMap::new();
        all.extend(plain);
        all
    }

    /// A link has replaced another. Its server may know nothing, and numbers requests anew.
    pub fn start_over(&mut self) {
        (self.in_flight, self.next_request, self.is_in_snapshot) = (None, 0, false);
        self.must_restore = true;
        self.room.carry(Capacity::ROOM);
        self.own.carry(Capacity::MEMBER);
    }

    /// Forgets the other members for whom this is false.
    pub fn retain(&mut self, is_known: impl Fn(MemberId) -> bool) {
        self.others.retain(|&id, _| is_known(id));
    }

    /// Tells the game that this other member has none.
    pub fn clear(&mut self, id: MemberId, out: &mut Output) {
        if let Some(mut replica) = self.others.remove(&id) {
            self.announce(Some(id), replica.replace(Vec::new(), Capacity::MEMBER), out);
        }
    }

    /// `is_known` says whether another member is on the roster.
    pub fn take_in(
        &mut self,
        news: News,
        own: MemberId,
        is_known: impl Fn(MemberId) -> bool,
        out: &mut Output,
    ) {
        match news {
            News::SnapshotBegins => {
                self.is_in_snapshot = true;
                self.room.carry(Capacity::ROOM);
                self.own.carry(Capacity::MEMBER);
            }
            News::SnapshotEnds => self.is_in_snapshot = false,
            News::Entries { member, is_whole, entries } => {
                self.is_used |= !entries.is_empty();
                let changed = match member {
                    None => self.room.confirm(entries, Capacity::ROOM),
                    Some(id) if id == own => self.own.confirm(entries, Capacity::MEMBER),
                    // News of its leaving has overtaken this.
                    Some(id) if !is_known(id) => return,
                    Some(id) if is_whole => {
                        self.others.entry(id).or_default().replace(entries, Capacity::MEMBER)
                    }
                    Some(id) => {
                        self.others.entry(id).or_default().confirm(entries, Capacity::MEMBER)
                    }
                };
                self.announce(member, changed, out);
            }
            News::Outcome { number, outcome } => self.conclude(own, number, outcome, out),
        }
    }

    /// An update has been applied. A newcomer's events are held until it has all the values, and its
    /// messages then come after those.
    pub fn finish_update(&mut self, out: &mut Output) {
        if !self.is_in_snapshot && !std::mem::replace(&mut self.is_loaded, true) && self.is_used {
            out.put_messages_last();
        }
    }

    fn announce(&self, member: Option<MemberId>, changed: Vec<Changed>, out: &mut Output) {
        for (key, value) in changed {
            let Some(name) = self.codec.name(&key) else {
                out.drops.count(Dropped::Undecryptable);
                continue;
            };
            // A value that does not open counts as none.
            let plain = value.as_ref().and_then(|value| self.codec.plain(member, &name, value));
            out.drops.add(Dropped::Undecryptable, (value.is_some() && plain.is_none()).into());
            out.emit(Event::Property { member, key: name.as_str().to_owned(), value: plain });
        }
    }
}
