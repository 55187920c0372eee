//! pinhole connects the players of a game room: directly wherever their NATs allow it, and through
//! a relay in exactly the directions that remain.
//!
//! A game holds a [`Client`]:
//!
//! ```no_run
//! use pinhole::{Client, Event, Options};
//!
//! let client = Client::join("localhost", Options::room("lobby").name("Ada"))?;
//! loop {
//!     while let Some(event) = client.poll() {
//!         match event {
//!             Event::MemberJoined { name, .. } => println!("{name} is here"),
//!             Event::Message { from, data, .. } => println!("{from} says {data:?}"),
//!             Event::Closed { error, .. } => return error.map_or(Ok(()), Err),
//!             _ => {}
//!         }
//!     }
//!     client.broadcast(b"my position")?;
//!     std::thread::sleep(std::time::Duration::from_millis(16));
//! }
//! # Ok::<(), pinhole::Error>(())
//! ```
//!
//! [`Member`] is the same thing without the thread and the socket. A [`tunnel::Tunnel`] carries
//! a game's own UDP traffic instead of messages.
//!
//! With `default-features = false` the crate is the client alone: no async runtime, and nothing
//! that is particular to Linux. The feature `tls` adds `wss://` addresses, `cli` the binary, and
//! `ggrs` and `server` the modules of those names. The server exists only on Linux; elsewhere its
//! feature adds nothing. For WebAssembly there is only [`Member`], which [`browser`] extends.

#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, reason = "only `Client` and the server use them")
)]

#[cfg(not(target_family = "wasm"))]
mod client;
mod crypto;
mod member;
#[cfg(all(feature = "server", target_os = "linux"))]
pub mod server;
#[cfg(not(target_family = "wasm"))]
pub mod tunnel;
mod wire;

#[cfg(feature = "ggrs")]
pub use client::ggrs;
#[cfg(not(target_family = "wasm"))]
pub use client::{Client, LookupCanceller, resolve, survey};
pub use member::{
    ChangeId, Error, Event, Invitation, LeaveReason, Member, MemberInfo, Options, Path, PathStats,
    PropertyChange, RoomInfo, ServerKey, Simulation, SimulationError, Ticket, Transmit, Transport,
    Via, browser,
};
#[doc(inline)]
pub use wire::{
    Comparison, Condition, ConditionError, DEFAULT_PORT, Limit, MAX_DATAGRAM, MAX_MEMBERS,
    MAX_MESSAGE, MAX_NAME, MAX_RELIABLE_MESSAGE, MAX_TOKEN, MAX_UNSPLIT_MESSAGE, MemberId,
    NameError, RelayReason, check_name,
    listing::{ListedRoom, MAX_PAGE, RoomPage},
    normalize_code,
    property::PropertyError,
};

/// What the project's own simulator, fuzzers, benchmarks and load generator reach into. It is no part
/// of the API, and changes without notice.
#[doc(hidden)]
#[cfg(not(target_family = "wasm"))]
pub mod internal {
    #[cfg(feature = "ggrs")]
    pub mod ggrs;
    pub mod member;
    #[cfg(all(feature = "server", target_os = "linux"))]
    pub mod simulated;

    /// Makes the public items of each of these modules reachable under its last name.
    macro_rules! expose {
        ($($name:ident = $($path:ident)::+,)*) => {
            $(pub mod $name { pub use crate::$($path)::+::*; })*
        };
    }

    expose! {
        crypto = crypto,
        drops = wire::drops,
        tunnel = tunnel::packet,
        wire = wire,
    }

    #[cfg(all(feature = "server", target_os = "linux"))]
    expose! {
        address = server::config::address,
        auth = server::auth,
        handoff = server::handoff,
        meter = server::limits::meter,
        net = server::net,
        relay = server::relay,
        rendezvous = server::rendezvous,
        webrtc = server::webrtc,
    }
}

/// Compiles the README's game loop.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// Compiles the Rust of the page on properties.
#[cfg(doctest)]
#[doc = include_str!("../docs/reference/properties.md")]
struct PropertiesPage;

/// Compiles the guide's Rust.
#[cfg(doctest)]
#[doc = include_str!("../docs/guides/make-a-game.md")]
struct Guide;
