//! How to join.

use std::ffi::c_char;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use pinhole::{Error, Options};

use crate::PINHOLE_MAX_PAGE;
use crate::conditions::{PinholeCondition, read_conditions};
use crate::error::{Failure, byte, flag, ranged};
use crate::memory::{Growable, optional_text, read, read_all, slice, text, texts};
use crate::properties::PinholeProperty;
use crate::status::*;

/// What a member asks to be in a star: a PINHOLE_ROLE_.
pub type PinholeRole = u32;
/// A room that this member opens is a mesh. In a star it is a guest.
pub const PINHOLE_ROLE_ANY: PinholeRole = 0;
/// The host of a star, whom every guest reaches.
pub const PINHOLE_ROLE_HOST: PinholeRole = 1;
/// A guest of a star, who knows and reaches nobody but the host. A mesh refuses it.
pub const PINHOLE_ROLE_GUEST: PinholeRole = 2;

/// Which room to join, and how. Zero or NULL is the default of every field. With none of `room`,
/// `code` and `quick_match`, the member creates a room and owns it, and PINHOLE_EVENT_JOINED gives its
/// code. If the server is given as an invitation, it joins that one's room instead.
#[repr(C)]
pub struct PinholeOptions {
    /// Set it to sizeof(PinholeOptions).
    pub size: u32,
    /// A tunnel ignores it.
    pub role: PinholeRole,
    /// Joins the room of this name, opening it if need be.
    pub room: *const c_char,
    /// Joins a created room by its code, in which case, spaces and dashes do not matter. It may also
    /// be an invitation, which then names the server too if that is given as an empty string.
    pub code: *const c_char,
    /// What others see: 1 to 64 bytes, unique in the room. By default the token's, or a random one.
    pub name: *const c_char,
    /// Encrypts messages from end to end. Every member must give the same long, random text.
    pub secret: *const c_char,
    /// The JWT from the game's backend, for a server that demands one. If it has the claim
    /// `server_keys`, the server's key must be among those too.
    pub token: *const c_char,
    /// The text of the last PINHOLE_EVENT_TICKET, to take the same place back after a crash.
    pub ticket: *const c_char,
    /// A ws:// or wss:// URL to use if UDP fails. By default the server's own address and port.
    pub websocket: *const c_char,
    /// The local IP:PORT of the socket. By default any free port on every address.
    pub bind: *const c_char,
    /// Refuses any server but those with these keys, as `pinhole key` prints them.
    pub server_keys: *const *const c_char,
    /// How many `server_keys` there are.
    pub server_key_count: usize,
    /// The limit with which a created room starts, its owner included: 1 to 255. A match also takes
    /// only rooms with this limit.
    pub limit: u32,
    /// 1 sends and receives everything through the server, which tells nobody this member's address.
    pub relay_only: u32,
    /// How long to try before PINHOLE_ERROR_NO_ANSWER. By default 8 s, and at most a day.
    pub join_timeout_ms: u32,
    /// The bytes that one member may leave unacknowledged before PINHOLE_ERROR_BACKLOG. By default
    /// 2 MiB, and at most 1 GiB.
    pub reliable_backlog: u32,
    /// How long the members of a room that this opens or creates may be silent: 10,000 to 600,000.
    /// By default 40 s.
    pub timeout_ms: u32,
    /// Always 0.
    pub reserved: u32,
    /// Keeps to the rooms of this game: 1 to 64 bytes, such as tanks/1.2. Players with another id, or
    /// with none, never see, match or share a room with this one.
    pub game: *const c_char,
    /// What the room has from the start, if this join opens or creates it. A public room lists them.
    pub properties: *const PinholeProperty,
    /// How many `properties` there are.
    pub property_count: usize,
    /// What a listed or matched room must meet, each as KEY=VALUE, KEY!=VALUE, KEY<N, KEY<=N, KEY>N or
    /// KEY>=N. A key is that of a listed property, or one of code, members, limit and locked.
    pub filters: *const *const c_char,
    /// How many `filters` there are.
    pub filter_count: usize,
    /// More filters, whose values may be any bytes. Together there may be 16.
    pub conditions: *const PinholeCondition,
    /// How many `conditions` there are.
    pub condition_count: usize,
    /// Sorts a list by a key that a filter could have, lowest first. By default the fullest come first.
    pub sort_by: *const c_char,
    /// A bad network to try the game on, such as latency=80ms,jitter=20ms,loss=5%,seed=7. It acts on
    /// what is sent, and again on what is received.
    pub simulate: *const c_char,
    /// 1 takes a seat in the fullest public room that fits, or else creates one, which lists
    /// `properties` and the values that filters demand with =. With PINHOLE_ROLE_GUEST it creates none.
    pub quick_match: u32,
    /// 1 lets anyone find a created room in a list or be matched with it.
    pub is_public: u32,
    /// 1 takes direct paths in a public room too, where members are otherwise relay-only. Any stranger
    /// who enters the room then learns this member's address.
    pub share_address: u32,
    /// 1, for a star's host, lets the best connected volunteer take its place when it has gone.
    pub host_migration: u32,
    /// 1 offers to become a star's host in place of another.
    pub volunteer: u32,
    /// 1 puts the highest value of `sort_by` first.
    pub sort_descending: u32,
    /// Which page of a list, counted from 0.
    pub page: u32,
    /// How many rooms a page has, up to PINHOLE_MAX_PAGE, which is the default.
    pub page_size: u32,
    /// 1 never asks the player's router to forward a port, by PCP, NAT-PMP or UPnP. By default it is
    /// asked once a path has stayed relayed.
    pub no_port_mapping: u32,
    /// 1 never tries hundreds of ports to get through a NAT that draws its ports at random. By default
    /// that is tried once a path has stayed relayed.
    pub no_birthday_probing: u32,
    /// The server's password, which is never sent. White space around it does not count, and an empty
    /// one is none. With one, a server that does not know it is refused.
    pub password: *const c_char,
}

// SAFETY: it is `repr(C)`, begins with its size, and holds integers and raw pointers, without padding.
unsafe impl Growable for PinholeOptions {}

const MAX_JOIN_TIMEOUT_MS: u32 = 86_400_000;
const TIMEOUT_MS: RangeInclusive<u32> = 10_000..=600_000;
const MAX_RELIABLE_BACKLOG: u32 = 1 << 30;

/// A copy of what the caller has asked for, on which nothing slow has been done yet.
pub(crate) struct Request {
    pub server: String,
    options: Options,
    secret: Option<String>,
}

impl Request {
    /// # Safety
    /// `server` is as [`text`] demands, `options` as [`read`] does, and so are the strings and arrays in it.
    pub unsafe fn read(
        server: *const c_char,
        options: *const PinholeOptions,
    ) -> Result<Request, Failure> {
        // SAFETY: the contract is the same.
        unsafe { Request::read_either(server, options, false) }
    }

    /// # Safety
    /// As for [`Request::read`].
    pub unsafe fn read_list(
        server: *const c_char,
        options: *const PinholeOptions,
    ) -> Result<Request, Failure> {
        // SAFETY: the contract is the same.
        unsafe { Request::read_either(server, options, true) }
    }

    /// # Safety
    /// As for [`Request::read`].
    unsafe fn read_either(
        server: *const c_char,
        options: *const PinholeOptions,
        is_list: bool,
    ) -> Result<Request, Failure> {
        // SAFETY: the caller vouches for them.
        let (server, given) = unsafe { (text(server, "server")?, read(options, "options")?) };
        // SAFETY: likewise.
        let keys = unsafe { texts(given.server_keys, given.server_key_count, "server_keys")? };
        let optional = |pointer: *const c_char, what| {
            // SAFETY: likewise, since only the strings of `given` are passed.
            unsafe { optional_text(pointer, what) }
        };

        let (room, code) = (optional(given.room, "room")?, optional(given.code, "code")?);
        let mut options =
            choose_room(server, room, code, flag(given.quick_match, "quick_match")?, is_list)?;
        // SAFETY: the caller vouches for what `given` points to.
        options = unsafe { with_order(with_lobby(options, &given)?, &given)? };
        if let Some(network) = optional(given.simulate, "simulate")? {
            options = options.simulate(network.parse().map_err(Error::Simulation)?);
        }
        options = match ranged(given.role, 0..=PINHOLE_ROLE_GUEST, "role")? {
            PINHOLE_ROLE_ANY => options,
            PINHOLE_ROLE_HOST => options.host(),
            _ => options.guest(),
        };
        if let Some(name) = optional(given.name, "name")? {
            options = options.name(name);
        }
        if let Some(password) = optional(given.password, "password")? {
            options = options.password(password);
        }
        if let Some(token) = optional(given.token, "token")? {
            options = options.token(token);
        }
        if let Some(ticket) = optional(given.ticket, "ticket")? {
            options = options.ticket(ticket.parse()?);
        }
        if let Some(url) = optional(given.websocket, "websocket")? {
            options = options.websocket(url);
        }
        if let Some(address) = optional(given.bind, "bind")? {
            options = options.bind(socket_address(address)?);
        }
        for key in keys {
            options = options.server_key(key.parse()?);
        }
        if given.limit != 0 {
            options = options.limit(byte(given.limit, 1, "limit")?);
        }
        if let Some(ms) = chosen(given.join_timeout_ms, MAX_JOIN_TIMEOUT_MS, "join_timeout_ms")? {
            options = options.join_timeout(Duration::from_millis(ms.into()));
        }
        if let Some(bytes) =
            chosen(given.reliable_backlog, MAX_RELIABLE_BACKLOG, "reliable_backlog")?
        {
            options = options.reliable_backlog(bytes as usize);
        }
        if given.timeout_ms != 0 {
            let ms = ranged(given.timeout_ms, TIMEOUT_MS, "timeout_ms")?;
            options = options.timeout(Duration::from_millis(ms.into()));
        }
        ranged(given.reserved, 0..=0, "reserved")?;
        options = options
            .port_mapping(!flag(given.no_port_mapping, "no_port_mapping")?)
            .birthday_probing(!flag(given.no_birthday_probing, "no_birthday_probing")?);
        Ok(Request {
            server: server.into(),
            options: options.relay_only(flag(given.relay_only, "relay_only")?),
            secret: optional(given.secret, "secret")?.map(String::from),
        })
    }

    /// Slow if there is a secret.
    pub fn options(&self) -> Options {
        self.secret.iter().fold(self.options.clone(), Options::secret)
    }
}

fn choose_room(
    server: &str,
    room: Option<&str>,
    code: Option<&str>,
    is_match: bool,
    is_list: bool,
) -> Result<Options, Failure> {
    let mistake = match (room, code, is_match) {
        (None, None, false) if is_list => return Ok(Options::list()),
        _ if is_list => "a list joins no room; set none of `room`, `code` and `quick_match`",
        (None, None, false) => return Ok(Options::invited_or_create(server)),
        (None, None, true) => return Ok(Options::quick_match()),
        (_, _, true) => "`quick_match` chooses the room; set neither `room` nor `code` with it",
        (Some(room), None, _) => return Ok(Options::room(room)),
        (None, Some(code), _) => return Ok(Options::code(code)),
        _ => "both `room` and `code` are set; give one, or neither to create a room",
    };
    Err(Failure::Abi(PINHOLE_ERROR_ARGUMENT, mistake.into()))
}

/// # Safety
/// What `given` points to is as the header's contract demands.
unsafe fn with_lobby(mut options: Options, given: &PinholeOptions) -> Result<Options, Failure> {
    // SAFETY: the caller vouches for them.
    unsafe {
        if let Some(id) = optional_text(given.game, "game")? {
            options = options.game(id);
        }
        for it in read_all(given.properties, given.property_count, "properties")? {
            ranged(it.reserved, 0..=0, "reserved")?;
            let value = slice::<u8>(it.value.cast(), it.length, "value")?;
            options = options.property(text(it.key, "key")?, value);
        }
        for filter in texts(given.filters, given.filter_count, "filters")? {
            options = options.filter(filter.parse().map_err(Error::Condition)?);
        }
        let conditions = read_conditions(given.conditions, given.condition_count)?;
        options = conditions.into_iter().fold(options, Options::filter);
    }
    Ok(options
        .public(flag(given.is_public, "is_public")?)
        .share_address(flag(given.share_address, "share_address")?)
        .host_migration(flag(given.host_migration, "host_migration")?)
        .volunteer(flag(given.volunteer, "volunteer")?))
}

/// Adds a list's order and its page.
///
/// # Safety
/// `sort_by` is as [`text`] demands.
unsafe fn with_order(options: Options, given: &PinholeOptions) -> Result<Options, Failure> {
    // SAFETY: the caller vouches for it.
    let key = unsafe { optional_text(given.sort_by, "sort_by")? };
    let options = match (key, flag(given.sort_descending, "sort_descending")?) {
        (None, false) => options,
        (Some(key), false) => options.sort_by(key),
        (Some(key), true) => options.sort_by_descending(key),
        (None, true) => {
            let text = "`sort_descending` is set without `sort_by`; give the key to sort by";
            return Err(Failure::Abi(PINHOLE_ERROR_ARGUMENT, text.into()));
        }
    };
    let most = PINHOLE_MAX_PAGE as u32;
    Ok(match (given.page, chosen(given.page_size, most, "page_size")?) {
        // Only a list may name a page.
        (0, None) => options,
        (index, size) => options.page(index as usize, size.unwrap_or(most) as usize),
    })
}

/// `None` for the default.
fn chosen(value: u32, most: u32, what: &str) -> Result<Option<u32>, Failure> {
    Ok(Some(ranged(value, 0..=most, what)?).filter(|&value| value != 0))
}

/// Looks no name up, so it never waits.
pub(crate) fn socket_address(text: &str) -> Result<SocketAddr, Error> {
    text.trim().parse().map_err(|_| {
        Error::Address(format!(
            "{text:?} is not an IP address and a port; write it as 127.0.0.1:27960 or [::1]:27960"
        ))
    })
}
