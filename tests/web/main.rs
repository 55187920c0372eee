//! The npm package, the demo and the dashboard in real browsers and in Node, on hosts of the NAT lab.
//! Build the package first, with `tools/web`.

mod browser;
mod dashboard;
mod demo;
mod package;
mod pages;
mod playing;
