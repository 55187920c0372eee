//! TCP connections, each carried on a byte stream of its own.
//!
//! - `accepted` holds a guest's connections until there is a stream for them.
//! - `dial` connects to the host's game for a stream that a guest has opened.
//! - `connection` copies between a socket and its stream, on either end, and `connections` holds them all.

mod accepted;
mod connection;
mod connections;
mod dial;

pub(super) use self::accepted::Accepted;
pub(super) use self::connections::{Connections, refuse};
pub(super) use self::dial::Dials;
