//! The room, its clock, and what its owner can do.

use std::ffi::c_char;

use pinhole::{Client, Error, MemberId, RoomInfo};

use crate::PINHOLE_NAME_SIZE;
use crate::error::{PinholeError, byte, done, flag};
use crate::lifetime::{PinholeClient, with_client};
use crate::memory::{Growable, Out, put_bytes, put_number, text_array};
use crate::session::either;
use crate::status::PinholeStatus;

/// The room that a member is in.
#[repr(C)]
pub struct PinholeRoom {
    /// Set it to sizeof(PinholeRoom).
    pub size: u32,
    /// No newcomer gets in while it has this many members. The server may allow fewer.
    pub limit: u32,
    /// Who may set its limit, lock it, hand it over and remove members, or 0.
    pub owner: u64,
    /// The host of a star while the server has one seated, or 0.
    pub host: u64,
    /// 1 if it was created, and so is joined by its code.
    pub has_code: u32,
    /// 1 if it is a star, in which guests know and reach only the host.
    pub is_star: u32,
    /// 1 if no newcomer gets in.
    pub locked: u32,
    /// Always 0.
    pub reserved: u32,
    /// Its name. That of a created room is its code.
    pub name: [c_char; PINHOLE_NAME_SIZE],
    /// 1 if anyone can find it in a list or be matched with it.
    pub is_public: u32,
    /// 1 if it is a star in which a volunteer takes the place of a host who has gone.
    pub host_migration: u32,
    /// Its game's id, which a token may have chosen. Empty if it has none.
    pub game: [c_char; PINHOLE_NAME_SIZE],
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers, without padding.
unsafe impl Growable for PinholeRoom {}

pub(crate) fn describe_room(room: RoomInfo) -> PinholeRoom {
    PinholeRoom {
        size: size_of::<PinholeRoom>() as u32,
        limit: room.limit.into(),
        owner: room.owner.map_or(0, |id| id.0),
        host: room.host.map_or(0, |id| id.0),
        has_code: room.has_code.into(),
        is_star: room.is_star.into(),
        locked: room.locked.into(),
        reserved: 0,
        name: text_array(&room.name),
        is_public: room.is_public.into(),
        host_migration: room.host_migration.into(),
        game: text_array(&room.game.unwrap_or_default()),
    }
}

/// The room as of now. PINHOLE_NONE until this member has joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_room(
    client: *mut PinholeClient,
    room: *mut PinholeRoom,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let info = client.session.running().and_then(|running| either!(running, room()));
            Ok(Out::new(room, "room")?.put_any(info.map(describe_room)))
        })
    }
}

/// Copies an invitation to this room, with its NUL: one string for a friend to give as `server`. It
/// holds the server as this client was given it, the server's key, the room and the game, and never a
/// password. PINHOLE_NONE until this member has joined.
///
/// `*length` counts the NUL. With a `capacity` of 0 the call fails, and only tells that length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_invitation(
    client: *mut PinholeClient,
    text: *mut c_char,
    capacity: usize,
    length: *mut usize,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let invitation = client.session.client()?.and_then(Client::invitation);
            let bytes = invitation.map(|it| format!("{it}\0").into_bytes());
            put_bytes(bytes.as_deref(), text.cast(), capacity, length, "text")
        })
    }
}

/// The room's clock: the microseconds since the room was opened. It never runs backwards.
/// PINHOLE_NONE until this member has joined.
///
/// The first call starts to keep it in step with the server's, which costs one small datagram a
/// second. It is at its most accurate from a second later, so call it once on joining.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_time(
    client: *mut PinholeClient,
    time_us: *mut u64,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let time = client.session.client()?.map(Client::time);
            let time = time.filter(|time| *time != Err(Error::NotInRoom)).transpose()?;
            put_number(time.map(|time| time.as_micros() as u64), time_us, "time_us")
        })
    }
}

/// Lets no newcomer in while the room has this many members, from 1 to 255. Nobody is removed. Only
/// the owner may, and PINHOLE_EVENT_ROOM tells everyone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_set_limit(
    client: *mut PinholeClient,
    limit: u32,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let limit = byte(limit, 1, "limit")?;
            done(either!(client.session.running().ok_or(Error::NotInRoom)?, set_limit(limit)))
        })
    }
}

/// With 1 lets no newcomer in, and with 0 lets them in again. Only the owner may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_set_locked(
    client: *mut PinholeClient,
    locked: u32,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let locked = flag(locked, "locked")?;
            done(either!(client.session.running().ok_or(Error::NotInRoom)?, set_locked(locked)))
        })
    }
}

/// Removes another member, if it is still there. It can join anew unless the room is locked. Only the
/// owner may.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_remove(
    client: *mut PinholeClient,
    member: u64,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let running = client.session.running().ok_or(Error::NotInRoom)?;
            done(either!(running, remove(MemberId(member))))
        })
    }
}

/// Makes another member the owner. In a created star, or one with host migration, that member also
/// becomes the host, so it must have `may_host`, and this one becomes a guest. Only the owner may, and
/// PINHOLE_EVENT_ROOM tells everyone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_hand_over(
    client: *mut PinholeClient,
    member: u64,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            done(client.session.client()?.ok_or(Error::NotInRoom)?.hand_over(MemberId(member)))
        })
    }
}
