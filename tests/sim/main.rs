//! The real protocol code on a virtual clock and network. `world` is the simulator; the other
//! modules are scenarios.

mod bad_input;
mod convergence;
mod delivery;
mod joining;
mod paths;
mod reference;
mod world;
