//! The real protocol code on a virtual clock and network. `world` is the simulator; the other
//! modules are scenarios.

mod awkward_networks;
mod bad_input;
mod birthday;
mod browsers;
mod budget;
mod changing_paths;
mod chaos;
mod cluster;
mod codes;
mod convergence;
mod delivery;
mod departures;
mod flapping;
mod floods;
mod fragments;
mod joining;
mod key_update;
mod leaving;
mod limits;
mod lobby;
mod lookups;
mod model;
mod nats;
mod operating;
mod passwords;
mod paths;
mod port_mapping;
mod recovery;
mod reference;
mod reliable;
mod reliable_faults;
mod restarts;
mod rogues;
#[cfg(feature = "ggrs")]
mod rollback;
mod secrets;
mod silence;
mod stars;
mod streams;
mod throttling;
mod timeouts;
mod tokens;
mod world;
