//! The methods for the properties of the room and its players.

use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::PropertyChange;

use super::PinholeMultiplayerPeer;
use crate::failure::Failure;
use crate::optional_dictionary::OptionalDictionary;
use crate::session::CLAIM_KEY;
use crate::values;

#[godot_api(secondary)]
impl PinholeMultiplayerPeer {
    /// Asks the server to set one of the room's properties, or to remove it if the value is `null`. In a room with a code
    /// only the host may, unless it has opened the key. `property_change_finished` tells the outcome.
    #[func]
    fn set_room_property(&mut self, key: GString, value: Variant) -> Code {
        self.change(set(PropertyChange::room(), &key, &value), [key].into())
    }

    /// Asks the server to set all of these properties of the room, or none. It sets none unless each key of `expected` has
    /// that value, where `null` stands for no value. Of all who try `({"red": id}, {"red": null})`, exactly one succeeds.
    #[func]
    fn set_room_properties(
        &mut self,
        values: AnyDictionary,
        #[opt(default = OptionalDictionary::empty())] expected: OptionalDictionary,
    ) -> Code {
        let change = expected.0.iter_shared().fold(
            PropertyChange::room(),
            |change, (key, value)| match value.is_nil() {
                true => change.expect_unset(key.to_string()),
                false => change.expect(key.to_string(), values::encode(&value)),
            },
        );
        let change = values
            .iter_shared()
            .fold(change, |change, (key, value)| set(change, &key.stringify(), &value));
        self.change(change, values.iter_shared().map(|(key, _)| key.stringify()).collect())
    }

    /// Like `set_room_property()`, and also shows the value in lists and matches. The room must be public.
    #[func]
    fn set_listed_property(&mut self, key: GString, value: Variant) -> Code {
        if value.is_nil() {
            return self.set_room_property(key, value);
        }
        self.change(
            PropertyChange::room().set_listed(key.to_string(), values::encode(&value)),
            [key].into(),
        )
    }

    /// Lets every player set this key of the room's, or only the host again.
    #[func]
    fn open_room_property(&mut self, key: GString, #[opt(default = true)] open: bool) -> Code {
        self.change(PropertyChange::room().open_to_all(key.to_string(), open), [key].into())
    }

    /// Asks the server to set one of this player's own properties, or to remove it if the value is `null`.
    #[func]
    fn set_own_property(&mut self, key: GString, value: Variant) -> Code {
        self.change(set(PropertyChange::own(), &key, &value), [key].into())
    }

    /// The room's properties. A change shows here once the server has made it.
    #[func]
    fn get_room_properties(&self) -> VarDictionary {
        values::dictionary(
            &self.client().map(|client| client.room_properties()).unwrap_or_default(),
        )
    }

    /// The properties of a connected peer, or of this one. A guest in a star sees only the host's and its own.
    #[func]
    fn get_peer_properties(&self, id: i32) -> VarDictionary {
        let properties = self.seat(id).map(|(client, member)| client.member_properties(member));
        values::dictionary(&properties.unwrap_or_default())
    }
}

impl PinholeMultiplayerPeer {
    fn change(&mut self, change: PropertyChange, keys: PackedStringArray) -> Code {
        if keys.contains(CLAIM_KEY) {
            return self.report(Err(Failure::invalid(format!(
                "the key {CLAIM_KEY} is pinhole's own; choose another"
            ))));
        }
        let outcome = self.client().and_then(|client| client.change_properties(change));
        let outcome = outcome.map(|id| drop(self.changes.insert(id, keys)));
        self.report(outcome)
    }
}

fn set(change: PropertyChange, key: &GString, value: &Variant) -> PropertyChange {
    match value.is_nil() {
        true => change.remove(key.to_string()),
        false => change.set(key.to_string(), values::encode(value)),
    }
}
