//! The server, as a process that ends with its test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use tempfile::TempDir;

/// Building the server again in this workspace would take longer than all of these tests.
const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/debug/pinhole");

pub struct Pinhole {
    pub address: String,
    process: Child,
    state: TempDir,
}

impl Pinhole {
    pub fn start() -> Pinhole {
        Pinhole::start_in(tempfile::tempdir().unwrap())
    }

    pub fn with_password(text: &str) -> Pinhole {
        let state = tempfile::tempdir().unwrap();
        std::fs::write(state.path().join("password"), text).unwrap();
        Pinhole::start_in(state)
    }

    fn start_in(state: TempDir) -> Pinhole {
        // With an address of its own, no other test can take its port while it restarts.
        static NEXT: AtomicU8 = AtomicU8::new(1);
        let listen = format!("127.0.1.{}:0", NEXT.fetch_add(1, Ordering::Relaxed));
        let (process, address) = serve(&listen, &state);
        Pinhole { address, process, state }
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub fn start_again(&mut self) {
        (self.process, _) = serve(&self.address, &self.state);
    }
}

impl Drop for Pinhole {
    fn drop(&mut self) {
        self.kill();
    }
}

fn serve(listen: &str, state: &TempDir) -> (Child, String) {
    let mut command = Command::new(PROGRAM);
    command.env_clear().args(["serve", "--listen", listen, "--admin", "off", "--shards", "1"]);
    command.args(["--io", "mmsg", "--state-dir"]).arg(state.path()).stderr(Stdio::piped());
    let password = Some(state.path().join("password")).filter(|file| file.exists());
    command.envs(password.map(|file| ("PINHOLE_PASSWORD_FILE", file)));
    let mut process = command.spawn().unwrap_or_else(|error| {
        panic!("cannot start {PROGRAM} ({error}); run `cargo build` in the repository's top folder")
    });
    let (ip, _) = listen.split_once(':').unwrap();
    let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
    let port = log.find_map(|line| {
        eprintln!("{line}");
        let (_, rest) = line.split_once(&format!("{ip}:"))?;
        Some(String::from_iter(rest.chars().take_while(char::is_ascii_digit)))
    });
    std::thread::spawn(|| log.for_each(|line| eprintln!("{line}")));
    (process, format!("{ip}:{}", port.expect("the server logs its address")))
}
