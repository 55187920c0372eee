//! A browser's side of a data channel to pinhole's server.
//!
//! Its DTLS and SCTP are those of `str0m`, and its STUN is `stun_codec`'s. So the server's own STUN and SCTP
//! are tested against code that others have written.

#![allow(missing_docs, reason = "only the project's own tests and tools use it")]

mod channel;
mod client;
pub mod hello;
pub mod stun;

pub use channel::Channel;
pub use client::Client;
