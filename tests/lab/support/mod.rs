//! What lab tests are written with.

mod player;
mod routes;
mod server;
mod traffic;
mod wait;

pub use routes::Member;
pub use server::{Driver, Server};
pub use traffic::assert_every_shard_follows;

const PINHOLE: &str = env!("CARGO_BIN_EXE_pinhole");

/// The string under `key` in an object that pinhole printed.
#[track_caller]
fn text(object: &serde_json::Value, key: &str) -> String {
    object[key].as_str().unwrap_or_else(|| panic!("no string {key:?} in {object}")).to_owned()
}
