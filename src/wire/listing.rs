//! Public rooms as a list shows them, and the request for a page of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{Buf, BufMut};

use super::codec::{flag, put_long, take_array, take_long, take_short};
use super::{Condition, Malformed, Name};

/// The most rooms on one page of a list, and the number that a page has unless told otherwise.
pub const MAX_PAGE: usize = 50;

const LOCKED: u8 = 1;
const STAR: u8 = 2;
const NEEDS_SECRET: u8 = 4;

const DESCENDING: u8 = 1;

/// The text of a room's code.
pub type Code = [u8; 11];

/// Whether conditions and sorting take this key for one of the room's own fields.
pub fn is_reserved_key(key: &str) -> bool {
    matches!(key, "code" | "members" | "limit" | "locked")
}

/// Which rooms a list holds, in which order, and which of them a page does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    /// All must hold.
    pub conditions: Vec<Condition>,
    /// The key to sort by. Rooms that it does not set apart are sorted fullest first, and then by code.
    pub sort: Option<Name>,
    /// The highest value comes first.
    pub descending: bool,
    /// How many rooms come before the page.
    pub offset: u32,
    /// How many it holds, up to [`MAX_PAGE`].
    pub count: u8,
}

impl Query {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        Condition::put_all(&self.conditions, &mut out);
        Name::put_optional(self.sort.as_ref(), &mut out);
        out.put_u8(flag(self.descending, DESCENDING));
        out.put_u32(self.offset);
        out.put_u8(self.count);
        out
    }

    pub(super) fn take(input: &mut &[u8]) -> Result<Query, Malformed> {
        Ok(Query {
            conditions: Condition::take_all(input)?,
            sort: Name::take_optional(input)?,
            descending: input.try_get_u8()? & DESCENDING != 0,
            offset: input.try_get_u32()?,
            count: input.try_get_u8()?.min(MAX_PAGE as u8),
        })
    }
}

/// A room's listed properties in their wire form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListedProperties(Arc<[u8]>);

impl ListedProperties {
    /// These keys and values.
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a Name, &'a [u8])>) -> ListedProperties {
        let mut out = Vec::new();
        for (key, value) in pairs {
            key.put(&mut out);
            put_long(&mut out, value);
        }
        ListedProperties(out.into())
    }

    /// As they travel.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Each key and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        listed_pairs(&self.0)
    }
}

/// Each key and its value in what [`ListedProperties::as_bytes`] has given.
#[inline]
pub fn listed_pairs(mut input: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || Some((take_short(&mut input).ok()?, take_long(&mut input).ok()?)))
}

/// All that leaves a public room.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are those of `ListedRoom`")]
pub struct Listing {
    pub code: Code,
    pub members: u8,
    pub limit: u8,
    pub locked: bool,
    pub is_star: bool,
    pub needs_secret: bool,
    pub properties: ListedProperties,
}

impl Listing {
    /// The listing as it travels.
    pub fn encode(&self) -> Vec<u8> {
        let flags = flag(self.locked, LOCKED)
            | flag(self.is_star, STAR)
            | flag(self.needs_secret, NEEDS_SECRET);
        let mut out = [&self.code[..], &[self.members, self.limit, flags]].concat();
        put_long(&mut out, &self.properties.0);
        out
    }

    /// Reads a listing.
    pub fn decode(mut bytes: &[u8]) -> Result<Listing, Malformed> {
        let (code, [members, limit, flags]) = (take_array(&mut bytes)?, take_array(&mut bytes)?);
        Ok(Listing {
            code,
            members,
            limit,
            locked: flags & LOCKED != 0,
            is_star: flags & STAR != 0,
            needs_secret: flags & NEEDS_SECRET != 0,
            properties: ListedProperties(take_long(&mut bytes)?.into()),
        })
    }

    /// The page that holds these, of so many in all, as it travels.
    pub fn encode_page(total: usize, listings: &[&Listing]) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_u32(total as u32);
        out.put_u8(listings.len() as u8);
        listings.iter().for_each(|listing| put_long(&mut out, &listing.encode()));
        out
    }
}

/// A public room, as a list shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedRoom {
    /// What it is joined by.
    pub code: String,
    /// How many members it has.
    pub members: u8,
    /// How many it may have.
    pub limit: u8,
    /// Whether its owner keeps newcomers out.
    pub locked: bool,
    /// Whether it is a star.
    pub is_star: bool,
    /// Whether only those who know its secret can join.
    pub needs_secret: bool,
    /// Its listed properties. Strangers have chosen them.
    pub properties: BTreeMap<String, Vec<u8>>,
}

/// One page of a list of public rooms.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoomPage {
    /// The rooms on this page, in order.
    pub rooms: Vec<ListedRoom>,
    /// How many rooms meet the conditions, on all pages together.
    pub total: usize,
}

/// Reads what [`Listing::encode_page`] has written.
pub fn decode_page(mut bytes: &[u8]) -> Result<RoomPage, Malformed> {
    let (total, count) = (bytes.try_get_u32()? as usize, bytes.try_get_u8()?);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let take = |_| {
        let Listing { code, members, limit, locked, is_star, needs_secret, properties } =
            Listing::decode(take_long(&mut bytes)?)?;
        // Unlike `collect`, this brings no sort into a browser's download.
        let (listed, mut properties) = (properties, BTreeMap::new());
        properties.extend(listed.iter().map(|(key, value)| (text(key), value.to_vec())));
        Ok(ListedRoom {
            code: text(&code),
            members,
            limit,
            locked,
            is_star,
            needs_secret,
            properties,
        })
    };
    Ok(RoomPage { rooms: (0..count).map(take).collect::<Result<_, Malformed>>()?, total })
}
