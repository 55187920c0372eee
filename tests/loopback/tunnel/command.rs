//! `pinhole tunnel`.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};

use pinhole::server::Server;
use serde_json::Value;

use super::*;

const LOCAL: [&str; 3] = ["--json", "--bind", "127.0.0.1:0"];

fn tunnel(side: &str, server: &Server, more: &[&str]) -> Pinhole {
    Pinhole::start(&[&["tunnel", side, &address(server)][..], &LOCAL, more].concat())
}

fn event(tunnel: &Pinhole, kind: &str) -> Value {
    serde_json::from_str(&tunnel.printed(&format!(r#""event":"{kind}""#))).unwrap()
}

fn entries(guest: &Pinhole) -> Vec<SocketAddr> {
    serde_json::from_value(event(guest, "listening")["addresses"].take()).unwrap()
}

/// Runs the arguments that a real shell makes of a printed command.
fn paste(command: &str) -> Pinhole {
    let script = format!(r#"pinhole() {{ printf '%s\n' "$@"; }}; {command}"#);
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    let words = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().lines());
    Pinhole::start(&[&words[..2], &LOCAL, &words[2..]].concat())
}

#[test]
fn the_printed_command_works_on_the_hosts_own_machine() {
    let (server, games) = (start_server(|_| ()), [socket(), socket()]);
    let [first, second] = games.each_ref().map(|game| at(game).port().to_string());
    let mut host =
        tunnel("host", &server, &["--to", &first, "--to", &second, "--secret", "sesame"]);
    host.end_input();
    let code = event(&host, "joined")["code"].as_str().unwrap().to_owned();
    let command = event(&host, "hosting")["command"].as_str().unwrap().to_owned();
    let listen = format!("--listen 127.0.0.1:{first} 127.0.0.1:{second} --or-any-port");
    let server = address(&server);
    assert_eq!(
        command,
        format!("pinhole tunnel join {server} --code {code} {listen} --secret THE_SECRET")
    );

    let guest = paste(&command.replace("THE_SECRET", "sesame"));
    let (entries, ip) = (entries(&guest), event(&host, "guest_ip")["ip"].take());
    for (&entry, game) in entries.iter().zip(&games) {
        assert_eq!(await_passage(&socket(), entry, game).ip().to_string(), ip);
    }
    host.printed(r#""via":"direct""#);
    host.signal("INT");
    assert!(host.exit().success());
    assert!(guest.failure().contains("the host has left"));
}

#[test]
fn any_rooms_name_survives_the_shell_and_no_token_is_printed() {
    let (server, game) = (start_server(|_| ()), socket());
    let (to, url) = (at(&game).to_string(), format!("ws://{}/?a&b", address(&server)));
    for room in ["Ada's $(echo room) *", "-r"] {
        let more = ["--to", &to, "--websocket", &url, "--token", "hush", "--", room];
        let host = tunnel("host", &server, &more);
        let command = event(&host, "hosting")["command"].as_str().unwrap().to_owned();
        assert!(command.contains(&url) && command.contains("--token YOUR_TOKEN"), "{command}");
        assert!(!command.contains("hush"));
        assert_eq!(event(&paste(&command), "joined")["room"], room);
    }
}

#[test]
fn either_side_of_a_named_room_may_start_first_or_be_killed_and_the_game_sees_no_change() {
    let (server, game, player) = (start_server(|_| ()), socket(), socket());
    // No other test binds this address, so the port is still free for the second guest.
    let (to, entry) = (at(&game).to_string(), at(&socket_at("127.0.0.6:0")));
    let host = || tunnel("host", &server, &["r", "--to", &to]);
    let guest =
        || tunnel("join", &server, &["r", "--name", "Ada", "--listen", &entry.to_string(), "0"]);
    let first_guest = guest();
    let spare = entries(&first_guest)[1];
    let mut first_host = host();
    let source = await_passage(&player, entry, &game);
    first_guest.logged(&format!("{spare} leads nowhere"));

    first_host.signal("TERM");
    assert!(first_host.exit().success());
    let second_host = host();
    assert_eq!(await_passage(&player, entry, &game), source);

    drop((second_host, first_guest));
    let _again = (host(), guest());
    assert_eq!(await_passage(&player, entry, &game), source);
}

#[test]
fn a_blocked_output_holds_up_neither_the_game_nor_leaving() {
    struct Killed(Child);
    impl Drop for Killed {
        fn drop(&mut self) {
            let _ = (self.0.kill(), self.0.wait());
        }
    }

    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let (server, game) = (start_server(|_| ()), socket());
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole"));
    command.args(["tunnel", "host", &address(&server), "r", "--to", &at(&game).to_string()]);
    command.args(LOCAL).env_clear().stdout(OwnedFd::from(full));
    let mut host = Killed(command.spawn().unwrap());

    let guest = tunnel("join", &server, &["r", "--listen", "0"]);
    await_passage(&socket(), entries(&guest)[0], &game);
    Command::new("sh").args(["-c", &format!("kill {}", host.0.id())]).status().unwrap();
    assert_eq!(event(&guest, "member_left")["reason"], "left");
    wait_until("it exits", || host.0.try_wait().unwrap().is_some_and(|status| status.success()));
}
