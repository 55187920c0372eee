//! The load generator: many clients on one thread, sending on a schedule that no answer can delay.

mod checker;
mod fleet;
mod flood;
mod layout;
mod message;
mod offer;
mod outcome;
mod port;
mod ports;
mod schedule;
mod udp;
mod webrtc;
mod websocket;
mod xdp;

pub use fleet::Fleet;
pub use layout::{Layout, MAX_CLIENTS};
pub use message::MIN_MESSAGE;
pub use offer::{Idle, Offer};
pub use outcome::{Outcome, Percentiles};
pub use port::{Network, Port};
pub use xdp::Addresses;
