//! The npm package in real browsers and in Node, on hosts of the NAT lab. Build it first, with `tools/web`.

mod browser;
mod demo;
mod package;
mod pages;
mod playing;
