//! A member as the server knows it.

use std::time::Instant;

use super::updates::UpdateStream;
use crate::server::auth::{Dates, Revocations, Serials};
use crate::server::handoff::Origin;
use crate::wire::{Heard, Join, LinkId, MemberId, Observed, PageState, Profile, PublicKey, Slot};

pub struct Member {
    pub profile: Profile,
    pub link: LinkId,
    /// When the handshake of that link began.
    pub linked: Instant,
    pub observed: Observed,
    pub heard: Heard,
    pub updates: UpdateStream,
    /// The key that the member proved in its handshake.
    pub identity: PublicKey,
    /// See `Approval::seniority`.
    pub seniority: u64,
    pub token: Option<Dates>,
    /// The address that it counts against, which is the one that it first joined from.
    pub origin: Option<Origin>,
    pub is_host: bool,
    /// By its token, in place of another host.
    pub is_allowed_to_host: bool,
    /// The expiry of the ticket that it came with, or else of its first. A block that voids that
    /// ticket is about this member, and not about an earlier one of its name.
    pub since: u64,
    pub serials: Serials,
    pub arrival: Option<ShownTicket>,
    /// Those of earlier processes that had this seat. They are revoked once this one has a ticket of
    /// its own, since until then it has only one of theirs.
    pub replaced_stays: Box<[u32]>,
    /// It has said that it has a link with another node.
    pub has_moved: bool,
    /// The check at which another asked for its place.
    pub contested_at: Option<u64>,
    pub last_report: u32,
    pub page: PageState,
}

/// How a member has come with a ticket from another run or node.
#[derive(Clone, Copy)]
pub struct ShownTicket {
    /// That ticket's serial and expiry.
    pub stay: u32,
    pub expires: u64,
    /// A ticket that expires before this was made too soon for the move to have caused a timeout.
    pub excused_from: u64,
}

impl Member {
    pub fn slot(&self) -> Slot {
        self.profile.seat.slot
    }

    /// Whether these, from a ticket that expires then, show that the member should not be here. A
    /// timeout counts only if it came before the member did, or else the move may be its cause.
    pub fn is_revoked_by(&self, revocations: &Revocations, expires: u64) -> bool {
        let had_timed_out = |ShownTicket { stay, expires, .. }| {
            revocations.include(Serials { stay, ..self.serials }, expires)
        };
        revocations.serials.contains(&self.serials.membership)
            || self
                .arrival
                .filter(|arrival| expires < arrival.excused_from)
                .is_some_and(had_timed_out)
    }

    /// The serials that a timeout revokes.
    pub fn stays(&self) -> Vec<u32> {
        let own = self.arrival.map(|it| it.stay).into_iter().chain([self.serials.stay]);
        self.replaced_stays.iter().copied().chain(own).collect()
    }
}

/// A join request that has been granted, and what is known about it.
pub struct NewMember {
    pub join: Join,
    pub identity: PublicKey,
    pub observed: Observed,
    pub link: LinkId,
    pub linked: Instant,
    pub id: MemberId,
    pub seniority: u64,
    pub token: Option<Dates>,
    pub origin: Option<Origin>,
    pub is_host: bool,
    pub is_allowed_to_host: bool,
    pub since: u64,
    pub serials: Serials,
    pub arrival: Option<ShownTicket>,
}
