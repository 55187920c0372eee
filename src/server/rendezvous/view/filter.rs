//! Which rooms an operator is looking for.

use crate::server::rendezvous::room::{Member, Room};
use crate::wire::{Name, normalize_code};

/// The default lets every room pass.
#[derive(Clone, Debug, Default)]
pub struct RoomFilter {
    game: Option<Name>,
    /// In lower case.
    text: String,
    /// The code that the text is, however it was typed.
    code: Option<String>,
    /// Addresses are costly to write out, so that is done only for a text that can be part of one.
    may_be_address: bool,
}

impl RoomFilter {
    /// Rooms of this game, if one is given, with this text in their name, their game, or the name or
    /// address of a member. Case does not count.
    pub fn new(game: Option<Name>, text: &str) -> RoomFilter {
        let is_separator = |c| matches!(c, '.' | ':' | '[' | ']');
        let may_be_address = text.contains(is_separator)
            && text.chars().all(|c| c.is_ascii_hexdigit() || is_separator(c));
        RoomFilter { game, text: lower_case(text), code: normalize_code(text), may_be_address }
    }

    pub(in crate::server::rendezvous) fn passes(&self, room: &Room) -> bool {
        (self.game.is_none() || room.game == self.game)
            && (self.text.is_empty()
                || self.is_in(&room.name)
                || self.code.as_deref() == Some(room.name.as_str())
                || room.game.iter().any(|game| self.is_in(game))
                || room.members().any(|member| self.means(member)))
    }

    fn means(&self, member: &Member) -> bool {
        self.is_in(&member.profile.name)
            || self.may_be_address && member.observed.to_string().contains(&self.text)
    }

    fn is_in(&self, name: &Name) -> bool {
        lower_case(name.as_str()).contains(&self.text)
    }
}

/// A Greek sigma has another form at the end of a word, where a part of that word may end too.
fn lower_case(text: &str) -> String {
    let lower = text.to_lowercase();
    if lower.is_ascii() { lower } else { lower.replace('ς', "σ") }
}
