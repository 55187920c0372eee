//! The control thread's logic: handshakes, rooms, rosters, reports and their inversion. No I/O.

mod admission;
mod control;
mod directory;
mod feed;
mod gate;
mod invert;
mod room;
mod tickets;
mod view;

pub use control::{Output, Rendezvous, RoomEvent, Rules};
pub use invert::{relay_to, unheard};
pub use view::{MemberView, RoomSummary, RoomView};
