//! Unmodified programs through `pinhole tunnel`, across NATs and under the server's default limits.

use std::path::Path;
use std::process::Command;
use std::thread;

use natlab::{Host, Nat, Process};

use crate::support::{PINHOLE, Player, Stage, Via, secs, text, wait_for_eq, wait_until};

const IPERF_PORT: &str = "5001";
const ENET_PORT: &str = "7777";

#[test]
#[ignore = "needs network namespaces, nftables, iperf and libenet-dev; run tools/test"]
fn iperf_and_enet_cross_nats() {
    let folder = tempfile::tempdir().unwrap();
    let enet = folder.path().join("enet_echo");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/programs/enet_echo.c");
    succeed(Command::new("cc").args([source, "-lenet", "-o"]).arg(&enet));
    thread::scope(|scope| {
        scope.spawn(|| play(&enet, Nat::PortRestricted, Via::Direct));
        scope.spawn(|| play(&enet, Nat::SymmetricRandom, Via::Relay));
    });
}

fn play(enet: &Path, nat: Nat, via: Via) {
    let stage = Stage::new([nat; 2]);
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let address = server.address().to_string();
    let mut host = tunnel(a, &["host", &address, "--to", IPERF_PORT, ENET_PORT]);
    let command = wait_until("the command for guests", || {
        host.events("hosting").next().map(|event| text(event, "command")).ok_or_else(String::new)
    });
    let mut guest = tunnel(b, &Vec::from_iter(command.split(' ').skip(2)));
    wait_for_eq("both paths", &[Some(via); 2], || {
        [host.paths().get("B").copied(), guest.paths().get("A").copied()]
    });

    let _iperf = Process::spawn("iperf", a.command("iperf").args(["-s", "-u", "-p", IPERF_PORT]));
    let game = Process::spawn("enet", a.command(enet).args(["serve", ENET_PORT]));
    succeed(b.command(enet).args(["play", ENET_PORT]));
    let ip = text(host.events("guest_ip").next().unwrap(), "ip");
    assert_eq!(game.next_line(secs(30)), Ok(ip));

    wait_until("iperf to listen", || {
        let sockets = succeed(a.command("ss").arg("-lnu"));
        sockets.contains(&format!(":{IPERF_PORT} ")).then_some(()).ok_or(sockets)
    });
    let stream =
        ["-u", "-c", "127.0.0.1", "-p", IPERF_PORT, "-l", "1400", "-b", "5M", "-n", "1400000"];
    let report = succeed(b.command("iperf").args(stream));
    let (lost, total) = losses(&report).unwrap_or_else(|| panic!("no server's report in {report}"));
    println!("{via:?}: iperf lost {lost} of {total}");
    // A busy machine may overflow a socket's buffer.
    assert!(total >= 1000 && lost <= total / 20, "{report}");

    for end in [&mut host, &mut guest] {
        assert_eq!(end.events("limited").count(), 0);
        end.assert_undisturbed();
    }
}

fn tunnel(host: &Host, arguments: &[&str]) -> Player {
    let mut command = host.command(PINHOLE);
    command.arg("tunnel").args(arguments).args(["--name", host.name(), "--json"]);
    Player::start(host, &mut command)
}

/// Gives what it printed.
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// From the server's line, which ends like `0.012 ms 3/1001 (0.3%)`.
fn losses(report: &str) -> Option<(u32, u32)> {
    let (lost, total) = report.rsplit_once(" ms ")?.1.split_once('(')?.0.split_once('/')?;
    Some((lost.trim().parse().ok()?, total.trim().parse().ok()?))
}
