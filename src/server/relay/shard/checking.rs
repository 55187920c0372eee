//! Asking quiet members for a sign of life, and telling the control thread who gives none.

use super::Shard;
use crate::server::handoff::Notice;
use crate::server::relay::liveness::{CheckOutcome, LivenessChange};
use crate::server::relay::room_links::LinkIndex;
use crate::wire::{Frame, Seats};

impl Shard {
    pub(super) fn check(&mut self) {
        if !self.schedule.advance(self.now) {
            return;
        }
        let now = self.schedule.now();
        while let Some(id) = self.schedule.pop() {
            let Some(&at) = self.indexes.get(&id) else { continue };
            if self.link(at).liveness.check_at != now {
                continue;
            }
            // A question that cannot be sent must not count as unanswered.
            if self.is_full() {
                self.check_after(at, 1);
                continue;
            }
            let link = self.link(at);
            let CheckOutcome { must_ask, change, wait } =
                link.liveness.check(now, link.endpoint.is_websocket());
            if must_ask {
                self.send(at, &Frame::INQUIRY);
            }
            match change {
                Some(LivenessChange::Silent { checks, questions }) => {
                    self.notify(id, Notice::Silent { checks, questions })
                }
                Some(LivenessChange::Back) => self.notify(id, Notice::Back),
                None => {}
            }
            self.check_after(at, wait);
        }
    }

    #[cold]
    pub(super) fn check_after(&mut self, at: LinkIndex, wait: u16) {
        let link = at.link(&mut self.rooms);
        self.schedule.insert(link.id, &mut link.liveness, wait);
    }

    /// Asks this member now, unless it has just been heard or is being asked already.
    pub(super) fn suspect(&mut self, at: LinkIndex) {
        let now = self.schedule.now();
        if !self.is_full() && self.link(at).liveness.suspect(now) {
            self.send(at, &Frame::INQUIRY);
            self.check_after(at, 1);
        }
    }

    /// A member has stopped hearing these others directly.
    #[cold]
    pub(super) fn check_missed(&mut self, asker: LinkIndex, missed: Seats<'_>) {
        for slot in self.still_seated(asker, missed) {
            self.suspect(LinkIndex { slot, ..asker });
        }
    }
}
