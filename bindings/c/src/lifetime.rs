//! A client's handle, from its start to its end.

use std::ffi::c_char;
use std::ptr;
use std::time::Duration;

use parking_lot::Mutex;
use pinhole::{Client, Error};

use crate::error::{Failure, PinholeError, guard};
use crate::event::EventBuffer;
use crate::memory::given;
use crate::options::{PinholeOptions, Request};
use crate::session::{Kind, Running, Session};
use crate::status::*;

/// A member of a room, with its own socket and threads. A tunnel is one too.
pub struct PinholeClient {
    pub(crate) session: Session,
    /// What the latest event points into.
    pub(crate) event_buffer: Mutex<EventBuffer>,
}

/// Runs the body of an exported function that takes a client.
///
/// # Safety
/// `client` is null, or is a handle that has not been destroyed. `error` is as [`guard`] demands.
pub(crate) unsafe fn with_client(
    client: *const PinholeClient,
    error: *mut PinholeError,
    body: impl FnOnce(&PinholeClient) -> Result<PinholeStatus, Failure>,
) -> PinholeStatus {
    // SAFETY: the caller vouches for both.
    unsafe { guard(error, || body(given(client, "client")?.as_ref())) }
}

/// Runs the body of an exported function that makes a client. `plan` reads the arguments, and gives
/// the slow part.
///
/// # Safety
/// `client` is null or may be written. `error` is as [`guard`] demands.
pub(crate) unsafe fn hand_out<Begin: FnOnce() -> Result<Running, Error> + Send + 'static>(
    kind: Kind,
    client: *mut *mut PinholeClient,
    error: *mut PinholeError,
    plan: impl FnOnce() -> Result<Begin, Failure>,
) -> PinholeStatus {
    // SAFETY: the caller vouches for both.
    unsafe {
        if !client.is_null() {
            client.write(ptr::null_mut());
        }
        guard(error, || {
            let client = given(client, "client")?;
            let session = Session::start(kind, plan()?)?;
            client.write(Box::into_raw(Box::new(PinholeClient {
                session,
                event_buffer: Mutex::default(),
            })));
            Ok(PINHOLE_OK)
        })
    }
}

/// Starts to join a room, and returns at once: a host name is looked up, and a secret's key is
/// derived, on another thread. `server` is host, host:port, a ws:// or wss:// URL, or an invitation.
///
/// The first event is PINHOLE_EVENT_JOINED, or PINHOLE_EVENT_CLOSED with the reason. The caller owns
/// `*client` and must pass it to pinhole_destroy. If the call fails, `*client` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_start(
    server: *const c_char,
    options: *const PinholeOptions,
    client: *mut *mut PinholeClient,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        hand_out(Kind::Client, client, error, || {
            let request = Request::read(server, options)?;
            Ok(move || Client::start(&request.server, request.options()).map(Running::Client))
        })
    }
}

/// Starts to ask for a page of the public rooms, joins none, and returns at once. `options` give the
/// `game`, the conditions, the order and the page, and say how the server is reached.
///
/// The events are PINHOLE_EVENT_ROOMS and then PINHOLE_EVENT_CLOSED, or only the latter with the
/// reason. All else is as for pinhole_start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_start_list(
    server: *const c_char,
    options: *const PinholeOptions,
    client: *mut *mut PinholeClient,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        hand_out(Kind::Client, client, error, || {
            let request = Request::read_list(server, options)?;
            Ok(move || Client::start(&request.server, request.options()).map(Running::Client))
        })
    }
}

/// Starts to leave, without waiting. PINHOLE_EVENT_CLOSED follows: as a rule in two round trips, and
/// at most in 1.5 s, or 3.5 s if reliable messages are under way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_leave(
    client: *mut PinholeClient,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            client.session.leave();
            Ok(PINHOLE_OK)
        })
    }
}

/// Leaves, waits `timeout_ms` at most for that to finish, stops the client's threads and frees it.
/// No other call on this client may be under way, or follow.
///
/// Past the timeout, which may be 0, messages under way may be lost, and the server is told once at
/// most: if it does not hear, the others see a time-out. To lose nothing and never wait, call
/// pinhole_leave, go on polling, and destroy the client after PINHOLE_EVENT_CLOSED.
///
/// Deriving a secret's key cannot be cut short, and is waited for. Looking up a host name is not: its
/// thread ends by itself, and the library then stays in memory even if it is unloaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_destroy(
    client: *mut PinholeClient,
    timeout_ms: u32,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer, and `hand_out` made the box.
    unsafe {
        guard(error, || {
            let client = Box::from_raw(given(client, "client")?.as_ptr());
            client.session.close(Duration::from_millis(timeout_ms.into()));
            Ok(PINHOLE_OK)
        })
    }
}
