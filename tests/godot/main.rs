//! The Godot addon, installed from its zip into real projects, on hosts of the NAT lab.
//!
//! Most of the tests are GDScript, in `bindings/godot/scenarios`.

mod demo;
mod installing;
mod project;
mod scenarios;
