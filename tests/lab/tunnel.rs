//! Unmodified programs through `pinhole tunnel`, across NATs and under the server's default limits.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use natlab::{CROWD, Host, Nat, Process};
use serde_json::Value;
use testkit::lab::{
    Player, Server, Stage, Via, concurrently, pinhole_path, secs, text, wait_for_eq, wait_until,
};

const IPERF_PORT: &str = "5001";
const ENET_PORT: &str = "7777";

#[test]
#[ignore = "needs network namespaces, nftables, iperf and libenet-dev; run tools/test"]
fn iperf_and_enet_cross_nats() {
    let folder = tempfile::tempdir().unwrap();
    let enet = build_enet(folder.path());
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
    let command = text(&first(&mut host, "hosting"), "command");
    let mut guest = tunnel(b, &Vec::from_iter(command.split(' ').skip(2)));
    wait_for_eq("both paths", &[Some(via); 2], || {
        [host.paths().get("B").copied(), guest.paths().get("A").copied()]
    });

    let _iperf = Process::spawn("iperf", a.command("iperf").args(["-s", "-u", "-p", IPERF_PORT]));
    let game = Process::spawn("enet", a.command(enet).args(["serve", ENET_PORT]));
    succeed(b.command(enet).args(["play", ENET_PORT]));
    let ip = text(host.events("guest_ip").next().unwrap(), "ip");
    assert_eq!(game.next_line(secs(30)), Ok(ip.clone()));

    // As a phone does to an app in the background.
    for (machine, ip) in [(a, ip.as_str()), (b, "127.0.0.1")] {
        let killed = succeed(machine.command("ss").args(["--kill", "-uaH", "src", ip]));
        assert!(!killed.trim().is_empty());
    }
    succeed(b.command(enet).args(["play", ENET_PORT]));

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

pub fn tunnel(host: &Host, arguments: &[&str]) -> Player {
    let mut command = host.command(pinhole_path());
    command.arg("tunnel").args(arguments).args(["--name", host.name(), "--json"]);
    Player::start(host, &mut command)
}

#[test]
#[ignore = "needs network namespaces, nftables and libenet-dev; run tools/test"]
fn tunnels_cope_with_the_networks_of_their_machines() {
    concurrently!(
        server_on_localhost,
        name_that_comes_later,
        game_on_another_machine,
        second_address
    );
}

fn server_on_localhost() {
    let stage = Stage::new([Nat::PortRestricted]);
    let server = stage.serve();
    for (given, meant) in [
        ("localhost".to_owned(), stage.server_host.ipv4().to_string()),
        ("ws://127.0.0.1:7840/".to_owned(), format!("ws://{}/", server.address())),
    ] {
        let mut host = tunnel(&stage.server_host, &["host", &given, "--to", ENET_PORT]);
        let command = text(&first(&mut host, "hosting"), "command");
        assert!(command.starts_with(&format!("pinhole tunnel join {meant} ")), "{command}");
        tunnel(&stage.hosts[0], &Vec::from_iter(command.split(' ').skip(2)));
    }
}

/// As when a machine starts: first no name can be looked up, and an address of its own is missing.
fn name_that_comes_later() {
    let stage = Stage::new([Nat::PortRestricted]);
    let ([a], server) = (&stage.hosts, stage.serve());
    let folder = tempfile::tempdir().unwrap();
    let [hosts_file, sources] = ["hosts", "nsswitch.conf"].map(|name| folder.path().join(name));
    std::fs::write(&hosts_file, "").unwrap();
    std::fs::write(&sources, "hosts: files\n").unwrap();
    a.use_hosts_file(&hosts_file);
    let ends = [
        "host relay.test r --to game.test:7777",
        "join relay.test r --listen 0",
        &format!(
            "join {} r --listen {}:7777",
            server.address(),
            Ipv4Addr::from_bits(CROWD.to_bits() + 1)
        ),
    ]
    .map(|words| {
        let mut command = a.command("sh");
        command.args(["-c", r#"mount --bind "$0" /etc/nsswitch.conf && exec "$@""#]).arg(&sources);
        command.args([pinhole_path(), "tunnel"]).args(words.split(' ')).arg("--json");
        Process::spawn("tunnel", command.env("XDG_STATE_HOME", folder.path()))
    });
    let await_line = |end: &Process, wanted: &str| {
        while !end.next_line(secs(60)).unwrap().contains(wanted) {}
    };
    ends.iter().for_each(|end| await_line(end, r#""waiting""#));
    let names = format!("{} relay.test\n{} game.test\n", stage.server_host.ipv4(), a.ipv4());
    std::fs::write(&hosts_file, names).unwrap();
    a.add_crowd();
    ends.iter().for_each(|end| await_line(end, r#""joined""#));
}

/// The game is another pinhole server, and its player `doctor`.
fn game_on_another_machine() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server, console) = (&stage.hosts, stage.serve(), stage.sites[0].host("console"));
    let (address, to) = (server.address().to_string(), format!("{}:7840", console.ipv4()));
    let mut ends = [
        tunnel(a, &["host", &address, "r", "--to", &to]),
        tunnel(b, &["join", &address, "r", "--listen", "7840"]),
    ];
    let mut both_say = |listening: bool| {
        let _player =
            Process::spawn("doctor", b.command(pinhole_path()).args(["doctor", "127.0.0.1"]));
        wait_for_eq("news of the game", &[Some(listening); 2], || {
            ends.each_mut().map(|end| end.events("game").last()?["listening"].as_bool())
        });
    };
    both_say(false);
    let _game = Server::start_with(&console, 1, &[]);
    both_say(true);
}

/// A game on all addresses answers from the first, though it was sent to at the second.
fn second_address() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let folder = tempfile::tempdir().unwrap();
    let (enet, address) = (build_enet(folder.path()), server.address().to_string());
    let _game = Process::spawn("enet", a.command(&enet).args(["serve", ENET_PORT]));
    let to = format!("{}:{ENET_PORT}", a.add_second_ipv4());
    let _host = tunnel(a, &["host", &address, "r", "--to", &to]);
    let _guest = tunnel(b, &["join", &address, "r", "--listen", ENET_PORT]);
    succeed(b.command(&enet).args(["play", ENET_PORT]));
}

fn build_enet(folder: &Path) -> PathBuf {
    let enet = folder.join("enet_echo");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/programs/enet_echo.c");
    succeed(Command::new("cc").args([source, "-lenet", "-o"]).arg(&enet));
    enet
}

pub fn first(player: &mut Player, kind: &str) -> Value {
    wait_until(kind, || player.events(kind).next().cloned().ok_or_else(String::new))
}

/// Gives what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// From the server's line, which ends like `0.012 ms 3/1001 (0.3%)`.
fn losses(report: &str) -> Option<(u32, u32)> {
    let (lost, total) = report.rsplit_once(" ms ")?.1.split_once('(')?.0.split_once('/')?;
    Some((lost.trim().parse().ok()?, total.trim().parse().ok()?))
}
