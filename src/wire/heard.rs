//! Probe tokens, and their echoes from the member that heard them.

use std::num::NonZeroU32;

use bytes::{Buf, BufMut};

use super::sort::sort_short_by_key;
use super::{Malformed, Slot, SlotSet};

/// A sender's random name for one target address: 31 bits, never zero. Only a member that received
/// a probe at that address can know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeToken(NonZeroU32);

impl ProbeToken {
    /// Makes a token of 32 random bits.
    pub fn from_random(random: u32) -> ProbeToken {
        ProbeToken(NonZeroU32::new(random >> 1).unwrap_or(NonZeroU32::MIN))
    }
}

/// A token that got through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Echo {
    /// Which of the sender's target addresses works.
    pub token: ProbeToken,
    /// Whether the path has carried a full-size probe and may be used.
    pub counts: bool,
}

impl Echo {
    pub(super) fn to_wire(echo: Option<Echo>) -> u32 {
        echo.map_or(0, |echo| echo.token.0.get() << 1 | u32::from(echo.counts))
    }

    pub(super) fn from_wire(bits: u32) -> Option<Echo> {
        Some(Echo { token: ProbeToken(NonZeroU32::new(bits >> 1)?), counts: bits & 1 == 1 })
    }
}

/// Whom one member hears directly. Everyone else is unheard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heard(
    /// Sorted by slot, each slot once.
    Vec<(Slot, Echo)>,
);

impl Heard {
    /// What was heard from the member in this slot.
    pub fn echo(&self, sender: Slot) -> Option<Echo> {
        let index = self.0.binary_search_by_key(&sender, |&(slot, _)| slot).ok()?;
        Some(self.0[index].1)
    }

    /// Whether the direct path from this slot may be used.
    pub fn counts(&self, sender: Slot) -> bool {
        self.echo(sender).is_some_and(|echo| echo.counts)
    }

    /// How many paths may be used.
    pub fn counting(&self) -> usize {
        self.0.iter().filter(|(_, echo)| echo.counts).count()
    }

    /// Forgets the slots for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(Slot) -> bool) {
        self.0.retain(|&(slot, _)| keep(slot));
    }

    /// The slots with an echo.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.0.iter().map(|&(slot, _)| slot)
    }

    pub(super) fn put(&self, out: &mut impl BufMut) {
        self.slots().collect::<SlotSet>().put(out);
        for &(_, echo) in &self.0 {
            out.put_u32(Echo::to_wire(Some(echo)));
        }
    }

    pub(super) fn take(input: &mut &[u8]) -> Result<Heard, Malformed> {
        let slots = SlotSet::take(input)?.into_iter();
        slots
            .map(|slot| Ok((slot, Echo::from_wire(input.try_get_u32()?).ok_or(Malformed("echo"))?)))
            .collect()
    }
}

impl FromIterator<(Slot, Echo)> for Heard {
    fn from_iter<I: IntoIterator<Item = (Slot, Echo)>>(echoes: I) -> Heard {
        let mut echoes: Vec<_> = echoes.into_iter().collect();
        sort_short_by_key(&mut echoes, |&(slot, _)| slot);
        echoes.dedup_by_key(|&mut (slot, _)| slot);
        Heard(echoes)
    }
}
