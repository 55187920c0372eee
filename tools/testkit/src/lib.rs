//! What several of pinhole's test suites share. It drives the built programs, and links none of them.

#![cfg(target_os = "linux")]
#![allow(missing_docs, reason = "only the project's own tests use it")]

pub mod built;
pub mod lab;
pub mod manual;
pub mod packages;
pub mod redis_server;
pub mod terminal;
