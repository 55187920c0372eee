//! The real server, client and command line on loopback sockets.
//!
//! Every member binds 127.0.0.1, so that it offers and probes no other address. `auto` stands for
//! io_uring, so that these tests also pass where it is forbidden; the lab asks for it by name.

mod admin_access;
mod admin_actions;
mod allocation;
mod budget;
mod client;
mod coming_back;
mod doctor;
mod drivers;
mod join;
mod metrics;
mod serve;
mod site;
mod starved;
mod support;
mod websocket;
mod websocket_limits;
