//! Headless apps play through the `pinhole` command's server, on loopback.

mod examples;
mod guide;
mod life_cycle;
mod packets;
mod restarts;
mod rooms;
mod support;

#[path = "../../examples/replicon.rs"]
#[expect(dead_code, reason = "the tests take the place of `main`, to keep to loopback")]
mod replicon;
#[path = "../../examples/rollback.rs"]
#[expect(dead_code, reason = "the tests take the place of `main`, to keep to loopback")]
mod rollback;
