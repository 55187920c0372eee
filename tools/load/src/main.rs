//! `pinhole-load`, which is a library inside so that the workspace builds on any system.

#[cfg(target_os = "linux")]
use pinhole_load::main;

#[cfg(not(target_os = "linux"))]
fn main() -> std::process::ExitCode {
    eprintln!("error: pinhole-load needs Linux; run it there");
    std::process::ExitCode::FAILURE
}
