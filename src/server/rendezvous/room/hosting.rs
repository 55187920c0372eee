//! Who a star's host is, where that can change.

use super::updates::{Change, ChangeKind};
use super::{Member, Room, introduction};
use crate::server::handoff::Command;
use crate::wire::{CloseCode, Observed, Record, Slot, SlotSet};

impl Room {
    /// Whether this is a star whose owner is its host. The settings are numbered, so they settle that
    /// even where an outdated ticket says otherwise.
    pub fn host_is_owner(&self) -> bool {
        self.settings.star && (self.settings.migrates || self.name.is_code())
    }

    /// The best connected: one who answers, has UDP, takes direct paths, and is nearest to the server.
    /// A percent of loss counts as much as 10 ms.
    pub fn best_volunteer(&self) -> Option<&Member> {
        self.members().filter(|member| member.profile.may_host).min_by_key(|member| {
            let (profile, lacks_udp) =
                (&member.profile, !matches!(member.observed, Observed::Udp(_)));
            let delay = u32::from(profile.rtt_ms) + 10 * u32::from(profile.quality.loss_percent);
            (profile.is_silent, lacks_udp, profile.relay_only, delay)
        })
    }

    /// Makes the owner the host if it should be and is not, and gives what the shard must be told.
    pub fn align_host(&mut self) -> Vec<Command> {
        let Some(owner) = self.settings.owner.filter(|_| self.host_is_owner()) else {
            return Vec::new();
        };
        let old = self.host().filter(|host| host.profile.id != owner).map(Member::slot);
        let new = self.with_id(owner).filter(|owner| !owner.is_host).map(Member::slot);
        // The two know each other already, and go on doing so.
        let guests = self.slots().into_iter().filter(|&slot| ![old, new].contains(&Some(slot)));
        let guests = SlotSet::from_iter(guests);
        let mut commands = Vec::new();
        for (slot, is_host) in new.map(|it| (it, true)).into_iter().chain(old.map(|it| (it, false)))
        {
            for guest in guests {
                self.set_known(slot, guest, is_host);
                self.set_known(guest, slot, is_host);
            }
            let member = self.member_mut(slot).expect("the slot is taken");
            member.is_host = is_host;
            commands.push(Command::Role { link: member.link, is_guest: !is_host });
        }
        if !commands.is_empty() {
            self.renew_tickets();
            self.slots().into_iter().for_each(|slot| self.send_all_properties(slot));
        }
        commands
    }

    /// Puts one member on another's roster, or takes it off.
    fn set_known(&mut self, to: Slot, whom: Slot, is_known: bool) {
        let profile = &self.member(whom).expect("the slot is taken").profile;
        let (id, code) = (profile.id, CloseCode::LEFT);
        let change = match is_known {
            true => introduction(ChangeKind::Joined, profile),
            false => Change::new(ChangeKind::Left, id, whom, &Record::Left { id, code }),
        };
        let member = self.member_mut(to).expect("the slot is taken");
        member.heard.retain(|sender| sender != whom);
        member.updates.push(change);
    }
}
