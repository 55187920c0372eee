//! The loops of the server's threads. The logic that they drive is in `rendezvous` and `relay`, and
//! the store's thread is with its files.

mod control;
mod pacer;
mod shard;
mod shedding;
mod side;
mod webrtc;

pub(super) use control::ControlThread;
pub(super) use shard::{DriverSpec, ShardThread};
pub(super) use side::SideThread;
pub(super) use webrtc::WebRtcThread;
