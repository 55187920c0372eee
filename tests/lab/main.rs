//! The real `pinhole` binary behind real Linux NATs.
//!
//! These tests are ignored by default, because they need programs that `tools/test` installs.

mod addresses;
mod reference_cases;
mod support;
