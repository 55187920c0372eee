//! The control thread's logic: handshakes, rooms, rosters, reports and their inversion. No I/O.

mod control;
mod feed;
mod gate;
mod invert;
mod room;
mod view;

pub use control::{Limits, Output, Rendezvous, RoomEvent};
pub use invert::{relay_to, unheard};
pub use view::{MemberView, RoomSummary, RoomView};
