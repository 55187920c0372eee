//! Browsers: the same datagrams, as messages on a WebRTC data channel. No I/O.
//!
//! A [`Gateway`] takes the STUN and DTLS that arrive on the UDP port. It keeps nothing for an address
//! until that has returned a DTLS cookie. There is no signalling: see "WebRTC" in the protocol.

mod admission;
mod allowance;
mod certificate;
mod connection;
mod dtls;
mod gateway;
mod hello;
mod output;
mod pairs;
mod sctp;
mod shared;
mod stun;
#[cfg(test)]
mod tests;

pub use admission::{Refusal, Refusals};
pub use certificate::Certificate;
pub use gateway::{Gateway, GatewayStats};
pub use output::Output;
pub use shared::Shared;
