//! The real `pinhole` binary behind real Linux NATs.
//!
//! These tests are ignored by default, because they need programs that `tools/test` installs.
//! With `--show-output` they print the times that they measure.

mod absences;
mod addresses;
mod birthday;
mod changing_paths;
mod doctor;
mod fallback;
mod forward_proxy;
mod matrix;
mod narrow_links;
mod port_mapping;
mod privacy;
mod proxy;
mod reference_cases;
mod restarts;
#[cfg(feature = "ggrs")]
mod rollback;
mod segmentation;
mod systems;
mod topologies;
mod tunnel;
mod tunnel_games;
mod tunnel_lan;
mod websocket_threads;
mod xdp;
