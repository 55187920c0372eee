//! The Windows programs under Wine, behind a NAT of the lab, against Linux ones behind another.
//! `tools/windows` builds them and runs this.

mod windows;

use std::process::Command;
use std::time::Duration;

use natlab::{Host, Nat, Process};
use serde_json::Value;
use testkit::lab::{
    Player, ROOM, Server, Stage, Via, pinhole_path, secs, text, wait_for_eq, wait_until,
};
use windows::Windows;

/// The Windows host is A, and the Linux host B.
struct Scene<'a> {
    windows: Windows<'a>,
    linux: &'a Host,
    server: String,
}

#[derive(Clone, Copy)]
enum On {
    Windows,
    Linux,
}

impl Scene<'_> {
    fn command(&self, on: On, arguments: &[&str]) -> Command {
        let mut command = match on {
            On::Windows => self.windows.command("pinhole.exe"),
            On::Linux => self.linux.command(pinhole_path()),
        };
        command.args(arguments);
        command
    }

    fn host(&self, on: On) -> &Host {
        match on {
            On::Windows => self.windows.host,
            On::Linux => self.linux,
        }
    }

    fn player(&self, on: On, arguments: &[&str]) -> Player {
        let (host, mut command) = (self.host(on), self.command(on, arguments));
        Player::start(host, command.args(["--name", host.name(), "--json"]))
    }

    /// What `doctor` finds, once it has checked that the largest datagrams get there and back.
    fn doctor(&self, on: On, server: &str) -> Value {
        let output = self.command(on, &["doctor", server, "--json"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["udp"][0]["largest_datagram"], 1232, "{report}");
        report
    }
}

/// One test, since Wine can run on only one host at a time.
#[test]
fn windows_and_linux_play_together() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let (server, [a, b]) = (stage.serve(), &stage.hosts);
    let scene = Scene { windows: Windows::boot(a), linux: b, server: server.address().to_string() };
    macro_rules! run {
        ($($check:ident),+) => { $($check(&scene); println!("ok: {}", stringify!($check));)+ };
    }
    run!(
        serve_says_that_it_needs_linux,
        doctor_finds_udp_and_websocket,
        join_goes_direct,
        join_by_websocket_sleeps_when_idle,
        ctrl_c_leaves_the_room,
        tunnel_hosted_on_windows,
        tunnel_joined_on_windows,
        the_c_example_talks_through_the_dll
    );
}

fn serve_says_that_it_needs_linux(scene: &Scene) {
    let output = scene.command(On::Windows, &["serve", "--shards", "1"]).output().unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), complaint.lines().count()), (Some(1), 1), "{complaint}");
    assert!(complaint.contains("need Linux"), "{complaint}");
}

fn doctor_finds_udp_and_websocket(scene: &Scene) {
    let report = scene.doctor(On::Windows, &scene.server);
    assert_eq!(report["websocket"]["works"], true, "{report}");
}

fn join_goes_direct(scene: &Scene) {
    let [mut a, mut b] =
        [On::Windows, On::Linux].map(|on| scene.player(on, &["join", &scene.server, ROOM]));
    await_paths(&mut a, &mut b, Via::Direct);
    exchange(&mut a, &mut b, Via::Direct, 8000);
    a.leave();
    assert_eq!(reason_for_leaving(&mut b), "left");
    b.leave();
}

fn join_by_websocket_sleeps_when_idle(scene: &Scene) {
    let url = format!("ws://{}", scene.server);
    let mut a = scene.player(On::Windows, &["join", &url, "stream", "--reliable"]);
    let mut b = scene.player(On::Linux, &["join", &scene.server, "stream", "--reliable"]);
    await_paths(&mut a, &mut b, Via::Relay);
    exchange(&mut a, &mut b, Via::Relay, 500_000);
    assert_sleeps("an idle member by WebSocket", &a);
}

fn assert_sleeps(who: &str, player: &Player) {
    let before = processor_time(player);
    std::thread::sleep(secs(3));
    let used = processor_time(player) - before;
    println!("{who} used {used:?} of the processor in 3 s");
    assert!(used < Duration::from_millis(150));
}

/// Wine makes Ctrl-C of SIGINT.
fn ctrl_c_leaves_the_room(scene: &Scene) {
    let [mut a, mut b] =
        [On::Windows, On::Linux].map(|on| scene.player(on, &["join", &scene.server, "ctrl-c"]));
    await_paths(&mut a, &mut b, Via::Direct);
    a.process.signal("INT");
    assert_eq!(reason_for_leaving(&mut b), "left");
    await_success(&mut a.process);
}

fn tunnel_hosted_on_windows(scene: &Scene) {
    tunnel(scene, On::Windows, On::Linux);
}

fn tunnel_joined_on_windows(scene: &Scene) {
    tunnel(scene, On::Linux, On::Windows);
}

/// The game is another pinhole server, and its player `doctor`.
fn tunnel(scene: &Scene, host_on: On, guest_on: On) {
    let mut host = scene.player(host_on, &["tunnel", "host", &scene.server, "--to", "both:7840"]);
    let command = first(&mut host, "hosting", "command");
    let mut guest = scene.player(guest_on, &Vec::from_iter(command.split(' ').skip(1)));
    await_paths(&mut host, &mut guest, Via::Direct);

    // With no game yet, the host's socket gets ICMP errors, and must work after them.
    let early = scene.command(guest_on, &["doctor", "127.0.0.1"]).output().unwrap();
    assert_eq!(early.status.code(), Some(1), "{early:?}");
    let _game = Server::start_with(scene.host(host_on), 1, &[]);
    let seen_as = text(&scene.doctor(guest_on, "127.0.0.1")["udp"][0], "outside_address");
    let ip = first(&mut host, "guest_ip", "ip");
    // Wine 8 binds any loopback address, but then sends from 127.0.0.1.
    assert!(matches!(host_on, On::Windows) || seen_as.starts_with(&(ip + ":")), "{seen_as}");

    let mut by_tcp = scene.player(guest_on, &["join", "ws://127.0.0.1:7840", ROOM, "--reliable"]);
    let mut beside = scene.player(host_on, &["join", "127.0.0.1", ROOM, "--reliable"]);
    await_paths(&mut by_tcp, &mut beside, Via::Relay);
    exchange(&mut by_tcp, &mut beside, Via::Relay, 500_000);
    let on_windows = if matches!(host_on, On::Windows) { &host } else { &guest };
    assert_sleeps("a tunnel with an idle connection", on_windows);
}

fn the_c_example_talks_through_the_dll(scene: &Scene) {
    let mut hello = Process::spawn("hello", scene.windows.command("hello.exe").arg(&scene.server));
    let announcement = hello.next_line(secs(30)).unwrap();
    let code = announcement.strip_prefix("the code is ").unwrap();
    let mut b = scene.player(On::Linux, &["join", &scene.server, "--code", code, "--reliable"]);
    assert_eq!(first(&mut b, "message", "text"), "hello from C");
    b.broadcast("hello from Linux");
    assert_eq!(hello.next_line(secs(30)).unwrap(), "hello from Linux");
    await_success(&mut hello);
}

fn await_success(process: &mut Process) {
    wait_for_eq("its exit", &Some(Some(0)), || process.exit_status().map(|end| end.code()));
}

fn await_paths(a: &mut Player, b: &mut Player, via: Via) {
    let (a_name, b_name) = (a.name.clone(), b.name.clone());
    wait_for_eq("both paths", &[Some(via); 2], || {
        [a.paths().get(&b_name).copied(), b.paths().get(&a_name).copied()]
    });
}

/// Each sends a line that ends as on Windows, and a long one.
fn exchange(a: &mut Player, b: &mut Player, via: Via, len: usize) {
    let expected = vec![(via, "grüße".to_owned()), (via, "x".repeat(len))];
    for player in [&mut *a, &mut *b] {
        player.broadcast("grüße\r");
        player.broadcast(&expected[1].1);
    }
    for player in [a, b] {
        wait_for_eq("both lines", &expected, || {
            player.messages().into_iter().map(|message| (message.via, message.text)).collect()
        });
    }
}

fn reason_for_leaving(witness: &mut Player) -> String {
    first(witness, "member_left", "reason")
}

/// Waits for the first event of a kind, and gives one of its fields.
fn first(player: &mut Player, kind: &str, field: &str) -> String {
    wait_until(kind, || {
        player.events(kind).next().map(|event| text(event, field)).ok_or_else(String::new)
    })
}

fn processor_time(player: &Player) -> Duration {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", player.process.id())).unwrap();
    let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    Duration::from_millis(user_and_system.map(|ticks| 10 * ticks.parse::<u64>().unwrap()).sum())
}
