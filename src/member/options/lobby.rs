//! The options for games, public rooms, properties and host migration.

use std::collections::BTreeMap;

use super::{Options, RoomChoice};
use crate::member::error::Error;
use crate::member::property_codec::Codec;
use crate::wire::listing::{MAX_PAGE, Query, is_reserved_key};
use crate::wire::property::{Capacity, Key, PropertyError, Usage, Value};
use crate::wire::{Comparison, Condition, Lobby, MAX_CONDITIONS, Name, Role, Search};

#[derive(Clone, Debug, Default)]
pub(crate) struct LobbyOptions {
    pub(super) game: Option<String>,
    public: bool,
    shares_address: bool,
    migrates: bool,
    volunteers: bool,
    properties: BTreeMap<String, Vec<u8>>,
    conditions: Vec<Condition>,
    /// The key, and whether the highest value comes first.
    sort: Option<(String, bool)>,
    /// Its index and its size.
    page: Option<(usize, usize)>,
}

impl Options {
    /// Takes a seat in the fullest public room that fits, or else creates one and owns it.
    ///
    /// A room fits if it meets every [`filter`](Self::filter), has the same [`limit`](Self::limit) if
    /// that is set, and has the same secret or none. A new one lists each [`property`](Self::property),
    /// and the values that the filters demand with `=`.
    ///
    /// With [`host`](Self::host) only stars fit, and this member is the host only of a new one. With
    /// [`guest`](Self::guest) it creates none.
    pub fn quick_match() -> Options {
        Options::for_room(RoomChoice::Matched)
    }

    /// Asks for a page of the public rooms, and joins none. The only events are
    /// [`Event::Rooms`](crate::Event::Rooms) and [`Event::Closed`](crate::Event::Closed).
    /// [`Client::list`](crate::Client::list) waits for the page.
    pub fn list() -> Options {
        Options::for_room(RoomChoice::List)
    }

    /// Keeps to the rooms of this game: 1 to 64 bytes without control characters, such as `"tanks/1.2"`.
    /// Players with another id, or with none, never see, match or share a room with this one.
    pub fn game(mut self, id: impl Into<String>) -> Options {
        self.lobby.game = Some(id.into());
        self
    }

    /// Makes a created room public, so that anyone can find it in a list or be matched with it.
    pub fn public(mut self, public: bool) -> Options {
        self.lobby.public = public;
        self
    }

    /// Takes direct paths in a public room too, where members are otherwise relay-only. Any stranger who
    /// enters the room then learns this member's address.
    pub fn share_address(mut self, shares: bool) -> Options {
        self.lobby.shares_address = shares;
        self
    }

    /// A property that the room has from the start, if this join opens or creates it. A public room
    /// lists it.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Options {
        self.lobby.properties.insert(key.into(), value.into());
        self
    }

    /// Lists or matches only the rooms that meet this condition. Call it again for more, up to 16.
    pub fn filter(mut self, condition: Condition) -> Options {
        self.lobby.conditions.push(condition);
        self
    }

    /// Sorts a list by a key that a [`Condition`] could have, the lowest value first. Numbers come before
    /// other values, and rooms without the key come last. Without this the fullest come first.
    pub fn sort_by(mut self, key: impl Into<String>) -> Options {
        self.lobby.sort = Some((key.into(), false));
        self
    }

    /// Likewise with the highest value first.
    pub fn sort_by_descending(mut self, key: impl Into<String>) -> Options {
        self.lobby.sort = Some((key.into(), true));
        self
    }

    /// Which page of a list, counted from 0, and how many rooms a page has: 1 to
    /// [`MAX_PAGE`](crate::MAX_PAGE). Without this it is the first page of that size.
    pub fn page(mut self, index: usize, size: usize) -> Options {
        self.lobby.page = Some((index, size));
        self
    }

    /// For a star's [`host`](Self::host): when it leaves or times out, the best connected
    /// [`volunteer`](Self::volunteer) becomes the host and the owner, and the room goes on.
    pub fn host_migration(mut self, migrates: bool) -> Options {
        self.lobby.migrates = migrates;
        self
    }

    /// Offers to become a star's host in place of another.
    pub fn volunteer(mut self, volunteers: bool) -> Options {
        self.lobby.volunteers = volunteers;
        self
    }

    /// What the join request says of these options.
    pub(in crate::member) fn lobby_request(&self, codec: &Codec) -> Result<Lobby, Error> {
        let LobbyOptions { shares_address, migrates, volunteers, .. } = self.lobby;
        let search = self.search()?;
        let public = self.lobby.public || matches!(self.room, RoomChoice::Matched);
        let mistake = match &self.room {
            RoomChoice::Named(_) | RoomChoice::Code(_) if public => {
                "only a room that is created can be public"
            }
            RoomChoice::Code(_) | RoomChoice::List if !self.lobby.properties.is_empty() => {
                "only a new room can be given properties; change those of another after joining"
            }
            _ if migrates && self.role != Some(Role::Host) => {
                "only the host of a star can ask for host migration"
            }
            _ => {
                let game =
                    self.lobby.game.as_deref().map(Name::new).transpose().map_err(Error::GameId)?;
                let properties = self.initial_properties(codec, public)?;
                return Ok(Lobby {
                    game,
                    search,
                    public,
                    migrates,
                    properties,
                    shares_address,
                    volunteers,
                    ..Lobby::default()
                });
            }
        };
        Err(Error::Options(mistake))
    }

    /// That of a new room. A match that demands one must create a room that it would find.
    pub(in crate::member) fn first_limit(&self) -> u8 {
        let is_demand =
            |it: &&Condition| it.key.as_str() == "limit" && it.comparison == Comparison::Equal;
        let demanded = || {
            str::from_utf8(&self.lobby.conditions.iter().find(is_demand)?.value).ok()?.parse().ok()
        };
        self.limit.or_else(demanded).unwrap_or(u8::MAX)
    }

    fn search(&self) -> Result<Option<Search>, Error> {
        let LobbyOptions { conditions, sort, page, .. } = self.lobby.clone();
        let (index, size) = page.unwrap_or((0, MAX_PAGE));
        let mistake = match self.room {
            _ if conditions.len() > MAX_CONDITIONS => "a list or a match has at most 16 conditions",
            RoomChoice::List if !(1..=MAX_PAGE).contains(&size) => "a page holds 1 to 50 rooms",
            RoomChoice::List => {
                let descending = sort.as_ref().is_some_and(|&(_, descending)| descending);
                let sort =
                    sort.map(|(key, _)| Name::new(&key).map_err(PropertyError::Key)).transpose()?;
                let offset = index.saturating_mul(size).try_into().unwrap_or(u32::MAX);
                return Ok(Some(Search::List(Query {
                    conditions,
                    sort,
                    descending,
                    offset,
                    count: size as u8,
                })));
            }
            _ if sort.is_some() || page.is_some() => "only a list is sorted and has pages",
            RoomChoice::Matched => return Ok(Some(Search::Match(conditions))),
            _ if conditions.is_empty() => return Ok(None),
            _ => "only a list or a match has conditions",
        };
        Err(Error::Options(mistake))
    }

    fn initial_properties(
        &self,
        codec: &Codec,
        are_listed: bool,
    ) -> Result<Vec<(Key, Value)>, Error> {
        let mut all = BTreeMap::new();
        for (key, value) in &self.lobby.properties {
            all.insert(Name::new(key).map_err(PropertyError::Key)?, value);
        }
        let is_demanded = |it: &&Condition| {
            matches!(self.room, RoomChoice::Matched)
                && it.comparison == Comparison::Equal
                && !is_reserved_key(it.key.as_str())
        };
        for Condition { key, value, .. } in self.lobby.conditions.iter().filter(is_demanded) {
            if all.insert(key.clone(), value).is_some_and(|other| other != value) {
                return Err(Error::Options(
                    "a match has two different values for one key; keep one",
                ));
            }
        }
        let encode = |(name, value): (Name, &Vec<u8>)| {
            (codec.key(&name), codec.value(None, &name, value, are_listed))
        };
        let all = Vec::from_iter(all.into_iter().map(encode));
        let usage = Usage::of(all.iter().map(|(key, value)| (key, Some(value))), codec.seal_len());
        usage.check(Capacity::ROOM, Usage::default())?;
        Ok(all)
    }
}
