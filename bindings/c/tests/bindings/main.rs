//! The built libraries, used from C and C# as a game would.

mod abi;
mod connections;
mod csharp;
mod guide;
mod guide_commands;
mod guide_engines;
mod guide_unity;
mod lobby_page;
mod packages;
mod released;
mod scenarios;
mod silence;
mod support;
mod surface;
mod system;
