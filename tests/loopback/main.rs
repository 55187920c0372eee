//! The real server, client and command line on loopback sockets.
//!
//! Every member binds 127.0.0.1, so that it offers and probes no other address. Tests of a driver
//! ask for it by name, with `on_each_driver!`. The others take whichever the server chooses.

mod admin_access;
mod admin_actions;
mod admin_commands;
mod admin_views;
mod allocation;
mod budget;
mod client;
mod closing;
mod cluster;
mod codes;
mod coming_back;
mod crashes;
mod demo;
mod departures;
mod deploy;
mod doctor;
mod drivers;
mod friends;
#[cfg(feature = "ggrs")]
mod ggrs;
mod join;
mod key;
mod lobby;
mod logs;
mod metrics;
mod monitoring;
mod operator;
mod recipes;
mod reliable;
mod reload;
mod rooms;
mod serve;
mod settings;
mod site;
mod starved;
mod state_dir;
mod support;
mod terminal;
mod tls;
mod tokens;
mod tunnel;
mod upgrade;
mod webrtc;
mod websocket;
mod websocket_failures;
mod websocket_limits;
mod websocket_unlinked;
