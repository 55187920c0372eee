//! What a shard keeps for one member.

use std::num::NonZeroU16;

use crate::crypto::{Opener, Random, Sealer};
use crate::handoff::{Endpoint, NewLink};
use crate::wire::{LinkId, ROUTE_TABLES, Seat, SlotSet};

/// `repr(C)` keeps the small fields, which fan-out reads for every recipient, in one cache line.
#[repr(C)]
pub(super) struct Link {
    /// The outbox entry, counted from 1, that this member's next frame joins.
    pub open: Option<NonZeroU16>,
    pub seat: Seat,
    pub id: LinkId,
    /// Ticks since the last authentic datagram.
    pub silent_ticks: u8,
    pub endpoint: Endpoint,
    /// An address that the member seems to have moved to, and the number that will prove it.
    pub challenge: Option<Box<(Endpoint, u32)>>,
    pub sealer: Sealer,
    pub opener: Opener,
    /// `relay_to` as of the last few updates, indexed by update number.
    pub routes: [SlotSet; ROUTE_TABLES],
}

impl From<NewLink> for Link {
    fn from(new: NewLink) -> Link {
        Link {
            open: None,
            seat: new.seat,
            id: new.id,
            silent_ticks: 0,
            endpoint: new.endpoint,
            challenge: None,
            sealer: Sealer::new(new.keys.down, 0),
            opener: Opener::new(new.keys.up),
            routes: Default::default(),
        }
    }
}

impl Link {
    /// The number with which to challenge this address.
    pub fn challenge(&mut self, to: &Endpoint, random: &mut Random) -> u32 {
        self.challenge.take_if(|challenge| challenge.0 != *to);
        self.challenge.get_or_insert_with(|| Box::new((*to, random.u32()))).1
    }

    /// Moves the link if the response is right. A wrong one spends the challenge.
    pub fn respond(&mut self, from: &Endpoint, number: u32) {
        if self
            .challenge
            .take_if(|challenge| challenge.0 == *from)
            .is_some_and(|spent| spent.1 == number)
        {
            self.endpoint = *from;
        }
    }
}
