//! Debian's games and `curl` through `pinhole tunnel`, with the flags that the guide's table gives.

use std::io::Write;
use std::process::Stdio;

use natlab::{Host, Nat, Process};
use tempfile::TempDir;
use testkit::lab::{Server, Stage, Via, concurrently, secs, wait_for_eq, wait_until};

use crate::tunnel::succeed;
use crate::tunnel_lan::connect;

/// Where tools/unpack-debian puts programs.
const UNPACKED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools");

const GUIDE: &str = include_str!("../../docs/guides/tunnel-a-game.md");

#[test]
#[ignore = "needs network namespaces, nftables and Debian's games; run tools/test"]
fn real_games_are_played_across_nats() {
    concurrently!(pioneers, bzflag, chocolate_doom);
}

fn flags(game: &str) -> &'static str {
    let row = GUIDE.lines().find(|line| line.starts_with(&format!("| {game} "))).unwrap();
    row.split('`').nth(1).unwrap()
}

/// Its output and its log come as one, a line at a time.
fn start(host: &Host, home: &TempDir, line: &str) -> Process {
    let mut command = host.command("sh");
    let path = format!("/usr/games:{UNPACKED}:{}", std::env::var("PATH").unwrap());
    command
        .args(["-c", &format!("exec stdbuf -oL {line} 2>&1")])
        .env("PATH", path)
        .env("DISPLAY", ":7");
    command.env("HOME", home.path()).env("XDG_DATA_HOME", home.path()).current_dir(home.path());
    Process::spawn(line, command.env("SDL_AUDIODRIVER", "dummy"))
}

/// Waits for these texts, in any order.
fn await_lines(process: &Process, wanted: &[&str]) {
    let mut printed = String::new();
    while !wanted.iter().all(|text| printed.contains(text)) {
        let line = process.next_line(secs(90));
        printed +=
            &(line.unwrap_or_else(|error| panic!("no {wanted:?} ({error}) in {printed}")) + "\n");
    }
}

fn await_listener(host: &Host, port: u16) {
    wait_until("the game to listen", || {
        let sockets = succeed(host.command("ss").arg("-lntu"));
        sockets.contains(&format!(":{port} ")).then_some(()).ok_or(sockets)
    });
}

/// Two computer players on the guest's machine play until one has won.
fn pioneers() {
    let (stage, home) = (Stage::new([Nat::PortRestricted; 2]), TempDir::new().unwrap());
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let game =
        start(a, &home, "pioneers-server-console --players 2 --points 4 --auto-quit --debug");
    await_listener(a, 5556);
    let _tunnels = connect(&stage, &server, flags("Pioneers"));
    let _players =
        ["Ada", "Bo"].map(|name| start(b, &home, &format!("pioneersai --name {name} --time 0")));
    await_lines(&game, &[" won"]);
}

/// The game takes a player's datagrams only from the IP address of that player's connection.
fn bzflag() {
    let (stage, home) = (Stage::new([Nat::PortRestricted; 2]), TempDir::new().unwrap());
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let game = start(a, &home, "bzfs -dddd");
    await_listener(a, 5154);
    let _tunnels = connect(&stage, &server, flags("BZFlag"));
    // Its socket is in the guest's namespace, so the number is free.
    let screen = Process::spawn(
        "Xvfb",
        b.command("Xvfb").args(":7 -displayfd 1 -nolisten unix -nolock".split(' ')),
    );
    screen.next_line(secs(60)).unwrap();
    let _player = start(b, &home, "bzflag -window 640x480 -mute -nolist -nomotd Ada@127.0.0.1");
    await_lines(&game, &["Ada [0] has joined", "inbound UDP up", "outbound UDP up"]);
}

/// The player is told no address.
fn chocolate_doom() {
    let (stage, home) = (Stage::new([Nat::PortRestricted; 2]), TempDir::new().unwrap());
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let _game = start(a, &home, "chocolate-server -privateserver");
    await_listener(a, 2342);
    let _tunnels = connect(&stage, &server, flags("Chocolate Doom"));
    let doom = "env SDL_VIDEODRIVER=dummy chocolate-doom -iwad /usr/share/games/doom/freedoom1.wad -nosound -nodraw -autojoin -nodes 1";
    await_lines(&start(b, &home, doom), &["player 1 of 1"]);
}

#[test]
#[ignore = "needs network namespaces, nftables and curl; run tools/test"]
fn a_gigabyte_arrives_whole_through_a_change_of_network_and_a_restart_of_the_server() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let mut web = Process::spawn("web", a.command("socat").args(["-t60", "TCP-LISTEN:8000", "-"]));
    let mut response = web.share_input();
    web.close_input();
    let sending = std::thread::spawn(move || {
        response.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 1000000000\r\n\r\n").unwrap();
        let mut block = Vec::from_iter((0..100_000_u32).map(|at| (at % 251) as u8));
        let mut sent = Checksum::new();
        for number in 0..10_000_u32 {
            block[..4].copy_from_slice(&number.to_be_bytes());
            response.write_all(&block).and_then(|()| sent.write_all(&block)).unwrap();
        }
        sent
    });
    await_listener(a, 8000);
    let [mut host, mut guest] = connect(&stage, &server, "--to tcp:8000");

    let mut curl = b.command("curl");
    let mut curl = curl
        .args(["-sS", "--max-time", "600", "localhost:8000/file"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut download, mut arrived) = (curl.stdout.take().unwrap(), Checksum::new());
    let mut read =
        |len| std::io::copy(&mut std::io::Read::take(&mut download, len), &mut arrived).unwrap();
    assert_eq!(read(100_000_000), 100_000_000);
    let state = server.kill();
    read(100_000_000);
    let _server = Server::start_from(state, &stage.server_host, 2, &[]);
    b.move_to(&stage.lab.site(Nat::PortRestricted));
    assert_eq!(read(u64::MAX), 800_000_000);
    assert!(curl.wait().unwrap().success());

    let sent = sending.join().unwrap();
    assert_eq!(arrived.0.finish().as_ref(), sent.0.finish().as_ref());
    wait_for_eq("the new path", &Some(Via::Direct), || host.paths().get("B").copied());
    guest.assert_undisturbed();
}

struct Checksum(ring::digest::Context);

impl Checksum {
    fn new() -> Checksum {
        Checksum(ring::digest::Context::new(&ring::digest::SHA256))
    }
}

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
