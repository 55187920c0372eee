//! `README.md` and `messages.md`.

use std::time::Duration;

use natlab::Process;
use pinhole::{Client, Error, Event};
use testkit::manual::{assert_quotes, block};
use testkit::terminal::{Machine, in_the_lab, printed};

use crate::{PATIENCE, lobby, start_server};

/// Two commands that join `lobby` hear each other.
fn assert_they_talk(machine: &Machine, commands: [&str; 2]) {
    let [mut first, second]: [Process; 2] = commands.map(|it| machine.start("pinhole", it));
    machine.await_route("/rooms", r#""members":2"#);
    // A line is for those whom its sender knows of, and nothing on its standard output tells when.
    for _ in 0..PATIENCE.as_secs() {
        first.send_line("good game");
        if second.next_line(Duration::from_secs(1)).is_ok_and(|line| line.contains("good game")) {
            return;
        }
    }
    panic!("the second player has heard nothing");
}

#[test]
#[ignore = "needs network namespaces; run tools/test"]
fn the_readmes_commands_serve_join_and_tunnel() {
    let machine = Machine::new();
    assert_eq!(block("README.md", "tar -xf"), block(testkit::packages::GUIDE, "/usr/local"));
    let commands = block("README.md", "pinhole serve");
    let [serve, ada, bo] = Vec::from_iter(commands.lines())[..] else { panic!("{commands}") };
    let _server = machine.serve("pinhole", serve);
    assert_they_talk(&machine, [ada, bo]);

    let host = block("README.md", "tunnel host").replace("SERVER", "localhost");
    printed(&machine.start("", &format!("exec 2>&1\n{host}")), "pinhole tunnel join");

    let readme = include_str!("../../README.md");
    let install = readme.split('`').find(|span| span.starts_with("cargo install"));
    machine.run("pinhole", install.unwrap());
}

#[test]
#[ignore = "needs network namespaces; run tools/test"]
fn a_secret_in_the_variable_admits_only_those_who_have_it() {
    let machine = Machine::new();
    let _server = machine.serve("", "pinhole serve");
    let join = block("docs/reference/messages.md", "PINHOLE_SECRET")
        .replace("game.example.org", "localhost");
    let _holder = machine.start("", &join);
    machine.await_route("/rooms", r#""members":1"#);
    let refusal = machine.run("", "! pinhole join localhost lobby 2>&1");
    assert!(refusal.contains("secret"), "{refusal}");
    let _second = machine.start("", &join);
    machine.await_route("/rooms", r#""members":2"#);
}

fn next_message(client: &Client) -> (Option<u8>, Vec<u8>) {
    loop {
        if let Event::Message { channel, data, .. } = client.wait(PATIENCE).expect("one arrives") {
            return (channel, data);
        }
    }
}

mod game_loop {
    include!("programs/game_loop.rs");

    pub fn run() -> Result<(), pinhole::Error> {
        main()
    }
}

#[test]
#[ignore = "needs network namespaces; run tools/test"]
fn the_readmes_game_loop_is_heard() {
    assert_eq!(include_str!("programs/game_loop.rs"), block("README.md", "fn main"));
    in_the_lab(|| {
        let server = start_server("127.0.0.1:7840");
        let [other] = lobby(&server);
        std::thread::spawn(game_loop::run);
        assert_eq!(next_message(&other), (None, b"my position".into()));
    });
}

#[test]
fn the_reliable_broadcast_arrives() {
    const CHAT: u8 = 3;
    assert_quotes(
        include_str!("playing.rs"),
        &block("docs/reference/messages.md", "broadcast_reliable"),
    );
    let server = start_server("127.0.0.1:0");
    let [client, other] = lobby(&server);

    while let Err(Error::Backlog(behind)) = client.broadcast_reliable(CHAT, b"good game") {
        client.wait_for_space(behind, Duration::from_millis(100)); // or send to the others only
    }
    client.flush(Duration::from_secs(10));

    assert_eq!(next_message(&other), (Some(CHAT), b"good game".into()));
}
