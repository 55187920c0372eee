//! What the driver of a member in a browser asks about the other browsers.

use std::net::SocketAddr;
use std::time::Instant;

use super::Roster;
use super::remote::RemoteIndex;
use crate::wire::{MemberId, Signal};

impl Roster {
    /// A member with whom this one may have a data channel.
    fn fellow_browser(&self, id: MemberId) -> Option<RemoteIndex> {
        self.by_id
            .get(&id)
            .copied()
            .filter(|&index| self.own.is_browser && self.remotes[index].direct.is_some())
    }

    pub fn negotiate(&mut self, to: MemberId, description: &[u8]) {
        if let Some(index) = self.fellow_browser(to) {
            self.signal(index, Signal::Negotiation(description.into()));
        }
    }

    pub fn may_probe(&self, id: MemberId, address: SocketAddr) -> bool {
        let observed = self
            .fellow_browser(id)
            .and_then(|index| self.remotes[index].profile.candidates.first());
        observed
            .is_some_and(|&observed| self.own.addresses.may_let_browser_probe(observed, address))
    }

    pub fn search_again(&mut self, now: Instant, id: MemberId) {
        if let Some(index) = self.fellow_browser(id) {
            self.remotes[index]
                .direct
                .iter_mut()
                .for_each(|direct| direct.prober.search_again(now));
            self.wake(index, now);
        }
    }
}
