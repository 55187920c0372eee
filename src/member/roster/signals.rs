//! Acting on the signals of other members, and on this member's own doubts.

use std::time::Instant;

use super::Roster;
use super::remote::RemoteIndex;
use crate::member::output::Output;
use crate::wire::drops::Dropped;
use crate::wire::{Features, MemberId, Signal};

impl Roster {
    pub fn handle_signal(
        &mut self,
        now: Instant,
        from: MemberId,
        signal: Signal,
        out: &mut Output,
    ) {
        let Some(&index) = self.by_id.get(&from) else { return };
        let doubt = self.remotes[index].direct.as_mut().map(|direct| &mut direct.outgoing_doubt);
        match signal {
            Signal::Doubt => doubt.into_iter().for_each(|doubt| doubt.begin(now)),
            Signal::Trust => doubt.into_iter().for_each(|doubt| doubt.end()),
            Signal::Birthday(signal) => self.handle_birthday_signal(now, index, signal, out),
            Signal::Refresh => self.handle_refresh(now, index, out),
            Signal::Negotiation(_) if doubt.is_none() || !self.own.is_browser => {
                out.drops.count(Dropped::Unexpected)
            }
            Signal::Negotiation(description) => drop(self.negotiations.insert(from, description)),
        }
    }

    /// Has it sent, if this member takes signals.
    pub(super) fn signal(&mut self, index: RemoteIndex, signal: Signal) {
        let profile = &self.remotes[index].profile;
        if profile.features.has(Features::SIGNALS) {
            self.signals.push((profile.id, signal));
        }
    }

    /// The server sees this member at another address, where no other member's NAT expects it.
    pub fn doubt_all_paths(&mut self, now: Instant) {
        let directs = self.remotes.iter_mut().filter_map(|(_, remote)| remote.direct.as_mut());
        directs.for_each(|direct| direct.outgoing_doubt.begin(now));
    }
}
