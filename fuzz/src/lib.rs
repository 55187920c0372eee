//! The bodies of the fuzz targets. Each plays one input and panics if the product misbehaves.
//!
//! They write frames, joins, records and parcels as bytes, so that they also reach the types and
//! fields that they do not know. Nothing here opens a socket.

#![cfg(target_os = "linux")]

mod input;
mod lobby;
mod member;
mod parsers;
mod server;
mod webrtc;
mod wire;

use std::collections::BTreeSet;

/// Names of the states that an input has led to.
pub type Reached = BTreeSet<&'static str>;

/// An input of the server or the member that starts with this byte mixes the lobby's steps with the
/// others. Inputs without it mean what they did before there was a lobby, so regressions stay valid.
pub const LOBBY_PREFIX: u8 = b'L';

/// One thing to fuzz.
pub struct Target {
    /// Also the name of its folder in `fuzz/corpus`.
    pub name: &'static str,
    /// Plays one input.
    pub run: fn(&[u8]) -> Reached,
    /// What its corpus must reach. This shows when a change keeps the inputs from getting far.
    pub depths: &'static [&'static str],
}

/// Every target.
pub static TARGETS: [Target; 4] = [parsers::TARGET, server::TARGET, member::TARGET, webrtc::TARGET];
