//! The real binary, short of descriptors or of time.

use std::fs::{self, File};
use std::net::{SocketAddr, UdpSocket};
use std::process::{Child, Command, Stdio};

use pinhole::Client;
use pinhole::internal::wire::Kind;
use serde_json::Value;

use crate::site::*;
use crate::support::*;

const DESCRIPTORS: usize = 72;

struct Starved {
    child: Child,
    site: Site,
}

impl Starved {
    fn start() -> Starved {
        let (site, script) =
            (Site::at("127.0.0.1"), format!("ulimit -n {DESCRIPTORS}; exec \"$@\""));
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &script,
            "sh",
            env!("CARGO_BIN_EXE_pinhole"),
            "serve",
            "--shards",
            "1",
        ]);
        command.args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--state-dir"]);
        command.arg(&site.config.state_dir).stdin(Stdio::null());
        let child = command.stderr(File::create(site.file("log")).unwrap()).spawn().unwrap();
        let server = Starved { child, site };
        wait_until("it is ready", || server.log().contains("public_key"));
        server
    }

    fn log(&self) -> String {
        fs::read_to_string(self.site.file("log")).unwrap()
    }

    fn address_after(&self, words: &str) -> SocketAddr {
        let log = self.log();
        log.split_once(words).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    fn ports(&self) -> [SocketAddr; 2] {
        ["UDP and TCP ", "http://"].map(|words| self.address_after(words))
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// A thread that spins is never asleep, however busy the machine is.
    fn is_asleep(&self) -> bool {
        let mut threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        threads.all(|thread| {
            fs::read_to_string(thread.unwrap().path().join("stat")).unwrap().contains(") S ")
        })
    }
}

impl Drop for Starved {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn without_descriptors_udp_goes_on_quietly_and_the_ledger_is_written_later() {
    let server = Starved::start();
    let [public, admin] = server.ports();
    let greet = |_| tungstenite::client(format!("ws://{public}"), connect(public)).ok();
    let websockets: Vec<_> = (0..DESCRIPTORS).filter_map(greet).collect();
    assert!((1..DESCRIPTORS / 2).contains(&websockets.len()), "{}", websockets.len());
    assert_eq!(read_answer(send_request(admin, "PUT /bans/192.0.2.1", &[])).0, 200);

    // Only the admin port can take the descriptors that WebSockets must leave.
    let idle: Vec<_> = (0..100).map(|_| connect(admin)).collect();
    wait_until("they have run out", || server.log().contains("cannot accept"));
    let _waiting = connect(public);
    wait_until("no thread spins", || server.is_asleep());
    let join =
        |name| Client::join(&public.to_string(), options("r", name).relay_only(true)).unwrap();
    let (a, b) = (join("A"), join("B"));
    b.broadcast(b"hello").unwrap();
    assert_eq!(next_message(&a), b"hello");
    wait_until("the ledger is due", || server.log().contains("cannot write"));

    drop(idle);
    wait_until("the ledger is written", || {
        server.site.stored("ledger.json")["bytes"].as_u64() > Some(0)
    });
    assert_eq!(get(admin, "/healthz").0, 200);
    let log = server.log();
    assert!(log.lines().count() < 20 && log.contains("banned network=192.0.2.1/32"), "{log}");
}

#[test]
fn what_the_kernel_drops_for_a_stopped_server_is_counted() {
    let server = Starved::start();
    let ([public, admin], sender) = (server.ports(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let drops = || serde_json::from_str::<Value>(&get(admin, "/stats").1).unwrap()["drops"].take();
    let reasons = ["control_socket_full", "socket_full"];
    let mut expected = 0;
    for (socket, reason) in reasons.into_iter().enumerate() {
        assert_eq!(drops()[reason], 0);
        let datagram = [&[Kind::Link.first_byte(), socket as u8][..], &[0; 60_000]].concat();
        server.signal("STOP");
        // Several times what a socket holds.
        (0..500).for_each(|_| _ = sender.send_to(&datagram, public).unwrap());
        server.signal("CONT");
        expected += 500;
        let all = |drops: Value| {
            drops.as_object().unwrap().values().filter_map(Value::as_u64).sum::<u64>()
        };
        wait_until("each is counted once", || all(drops()) == expected);
        assert!(drops()[reason].as_u64() > Some(0));
    }
}
