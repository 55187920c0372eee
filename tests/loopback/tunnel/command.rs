//! `pinhole tunnel`.

use std::io::Write;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use pinhole::server::Server;
use serde_json::{Value, json};

use super::tcp::{accept, dial, pass};
use super::*;

const LOCAL: [&str; 3] = ["--json", "--bind", "127.0.0.1:0"];

pub fn tunnel(side: &str, server: &Server, more: &[&str]) -> Pinhole {
    Pinhole::start(&[&["tunnel", side, &address(server)][..], &LOCAL, more].concat())
}

pub fn event(tunnel: &Pinhole, kind: &str) -> Value {
    serde_json::from_str(&tunnel.printed(&format!(r#""event":"{kind}""#))).unwrap()
}

pub fn entries(guest: &Pinhole) -> Vec<SocketAddr> {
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
        format!(
            "pinhole tunnel join {server} --code {code} {listen} --secret THE_SECRET --name YOUR_NAME"
        )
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
        assert!(!command.contains("hush") && !command.contains("--name"), "{command}");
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
    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let (server, game) = (start_server(|_| ()), socket());
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole"));
    command.args(["tunnel", "host", &address(&server), "r", "--to", &at(&game).to_string()]);
    command.args(LOCAL).env_clear().stdout(OwnedFd::from(full));
    let mut host = Pinhole::adopt(command.spawn().unwrap());

    let guest = tunnel("join", &server, &["r", "--listen", "0"]);
    await_passage(&socket(), entries(&guest)[0], &game);
    host.signal("TERM");
    assert_eq!(event(&guest, "member_left")["reason"], "left");
    assert!(host.exit().success());
}

#[test]
fn guests_who_leave_the_printed_name_as_it_is_all_get_in() {
    let (server, game) = (start_server(|_| ()), socket());
    let host = tunnel("host", &server, &["--to", &at(&game).to_string()]);
    let hosting = event(&host, "hosting");
    assert_eq!(hosting["reach"], "this_machine");
    let command = hosting["command"].as_str().unwrap();
    let guests = [command, command, &command.replace("YOUR_NAME", "Bo")].map(paste);
    let [first, second, third] = guests.each_ref().map(|it| event(it, "joined")["name"].take());
    assert!(first != second && third == "Bo", "{first} {second} {third}");
}

#[test]
fn both_sides_say_when_nothing_listens_and_when_the_game_is_there() {
    // No other test binds this address, so the port stays free.
    let (server, place) = (start_server(|_| ()), at(&socket_at("127.0.0.14:0")));
    let (other, player) = (socket(), socket());
    let host = tunnel("host", &server, &["r", "--to", &at(&other).to_string(), &place.to_string()]);
    assert!(host.logged("nothing listens").contains(&place.to_string()));
    let guest = tunnel("join", &server, &["r", "--listen", "0", "0"]);
    let entry = entries(&guest)[1];
    assert!(guest.logged("nothing listens").contains(&entry.to_string()));
    let both_say = |listening: bool| {
        for (end, address) in [(&host, place), (&guest, entry)] {
            let expected = json!({"event": "game", "address": address, "listening": listening});
            assert_eq!(event(end, "game"), expected);
        }
    };
    both_say(false);

    let game = socket_at(&place.to_string());
    both_say(true);
    exchange(&player, entry, &game, b"hello");
    drop(game);
    player.send_to(b"anyone there?", entry).unwrap();
    both_say(false);
}

#[test]
fn a_named_tunnel_waits_for_its_server_and_one_with_a_code_does_not() {
    // No other test binds this address, so the port stays free.
    let (place, game) = (at(&socket_at("127.0.0.15:0")), socket());
    let start = |words: String| {
        let words = Vec::from_iter(words.split(' ').chain(LOCAL));
        Pinhole::start(&words)
    };
    let host = start(format!("tunnel host {place} r --to {}", at(&game)));
    let guest = start(format!("tunnel join {place} r --listen 0"));
    let mut impatient = start(format!("tunnel join {place} r --listen 0"));
    let with_code = start(format!("tunnel host {place} --to {}", at(&game)));
    for end in [&host, &guest, &impatient] {
        assert!(end.logged("waiting").contains("no answer"));
        assert!(event(end, "waiting")["reason"].as_str().unwrap().contains("no answer"));
    }
    assert!(with_code.failure().contains("no answer"));
    impatient.signal("INT");
    assert!(impatient.exit().success());

    let _server = start_server(|config| config.listen = vec![place]);
    await_passage(&socket(), entries(&guest)[0], &game);
}

#[test]
fn a_named_tunnel_does_not_wait_for_what_can_never_work() {
    let taken = socket();
    for (server, listen, cause) in [
        ("127.0.0.1:70000", "0", "1 to 65535"),
        (&at(&taken).to_string(), &at(&taken).to_string(), "choose a free port"),
    ] {
        let guest = Pinhole::start(&["tunnel", "join", server, "r", "--listen", listen]);
        assert!(guest.failure().contains(cause));
    }
}

#[test]
fn both_ends_go_direct_without_port_mapping_and_birthday_probing() {
    let (server, game) = (start_server(|_| ()), socket());
    let switches = ["r", "--no-port-mapping", "--no-birthday-probing"];
    let host =
        tunnel("host", &server, &[&switches[..], &["--to", &at(&game).to_string()]].concat());
    event(&host, "hosting");
    let guest = tunnel("join", &server, &[&switches[..], &["--listen", "0"]].concat());
    for end in [&host, &guest] {
        end.printed(r#""via":"direct""#);
    }
}

#[test]
fn a_guest_with_only_the_code_takes_free_ports_and_one_with_the_invitation_the_games_own() {
    // No other test binds this address. Its ports are below those that the system draws.
    let (server, game) = (start_server(|_| ()), TcpListener::bind("127.0.0.32:29871").unwrap());
    let udp_games = [29872, 29873].map(|port| socket_at(&format!("127.0.0.32:{port}")));
    let words =
        ["--bind", "127.0.0.1:0", "--to", "tcp:127.0.0.32:29871", "udp:127.0.0.32:29872-29873"];
    let host = Pinhole::start(&[&["tunnel", "host", &address(&server)][..], &words].concat());
    host.printed("forwarding to tcp:127.0.0.32:29871, 127.0.0.32:29872-29873; guests run:");
    let command = host.printed("pinhole tunnel join");
    let invitation: pinhole::Invitation =
        command.split_whitespace().nth(3).unwrap().parse().unwrap();
    assert_eq!(invitation.ports(), ["tcp:29871", "udp:29872-29873"]);
    assert!(invitation.key().is_some());

    let by_code = tunnel("join", &server, &["--code", invitation.code().unwrap()]);
    for (guest, takes_own) in [(by_code, false), (paste(&command), true)] {
        let mut listening = event(&guest, "listening");
        assert_eq!(listening["protocols"], json!(["tcp", "udp", "udp"]));
        let entries: Vec<SocketAddr> =
            serde_json::from_value(listening["addresses"].take()).unwrap();
        for (entry, own) in entries.iter().zip(29871..) {
            assert!(entry.ip().is_loopback() && (entry.port() == own) == takes_own, "{entry}");
        }
        assert!(
            takes_own || listening["host_ports"] == json!([29871, 29872, 29873]),
            "{listening}"
        );
        pass(&dial(entries[0]), &accept(&game), b"hello");
        await_passage(&socket(), entries[2], &udp_games[1]);
    }
}

#[test]
fn the_host_sees_its_guests_removes_one_and_locks_the_room() {
    let (server, game) = (start_server(|_| ()), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut host =
        tunnel("host", &server, &["--to", &format!("tcp:{}", game.local_addr().unwrap())]);
    let code = event(&host, "joined")["code"].as_str().unwrap().to_owned();
    let guest = |name| tunnel("join", &server, &["--code", &code, "--name", name]);
    let ada = guest("Ada L");
    let connection = (dial(entries(&ada)[0]), accept(&game));
    wait_until("her traffic shows", || {
        pass(&connection.0, &connection.1, &[0; 1000]);
        host.type_in(b"/who\r\n");
        let seen = event(&host, "who")["guests"][0].take();
        assert_eq!((&seen["name"], &seen["connections"]), (&json!("Ada L"), &json!(1)));
        seen["via"] == "direct" && seen["received_bytes_per_second"].as_u64() > Some(1000)
    });

    host.type_in(&[&[b'x'; 5000][..], b"/lock\n/kick Bo\n/lock\n/kick Ada L\n"].concat());
    host.logged("you can type /who");
    host.logged(r#"no guest is called "Bo""#);
    host.printed(r#""locked":true"#);
    assert!(ada.failure().contains("removed"));
    assert!(guest("Bo").failure().contains("locked"));
    host.type_in(b"/unlock\n");
    host.printed(r#""locked":false"#);
    event(&guest("Bo"), "joined");
}

#[test]
#[ignore = "needs the program script; run tools/test"]
fn a_host_in_the_background_of_a_terminal_is_not_stopped_for_reading_it() {
    let (server, game) = (start_server(|_| ()), socket());
    let (pinhole, to) = (env!("CARGO_BIN_EXE_pinhole"), at(&game));
    let host = format!("'{pinhole}' tunnel host {} r --to {to} --bind 127.0.0.1", address(&server));
    let line = format!("exec bash -mc \"{host} & read; fg\"");
    let mut script = Command::new("script");
    script.args(["--quiet", "--command", &line, "/dev/null"]).env_clear();
    let mut terminal = Pinhole::spawn(&mut script, std::process::Stdio::null());
    let guest = tunnel("join", &server, &["r", "--name", "Ada"]);
    await_passage(&socket(), entries(&guest)[0], &game);
    terminal.type_in(b"\n/who\n");
    assert!(terminal.printed("kB/s").contains("Ada"));
    terminal.type_in(b"\x03");
    assert_eq!(event(&guest, "member_left")["reason"], "left");
}

#[test]
fn mistakes_with_ports_name_their_cure() {
    let (server, game) = (start_server(|_| ()), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut host =
        tunnel("host", &server, &["r", "--to", &format!("tcp:{}", game.local_addr().unwrap())]);
    tunnel("join", &server, &["r", "--listen", "0"]).logged("write --listen tcp:127.0.0.1:");
    host.type_in(b"/lock\n");
    host.logged("a named room has no owner");
    for (side, words, cure) in [
        ("join", "--name Ada", "add --code CODE"),
        ("join", "r --lan", "join by the host's invitation"),
        ("host", "--to 1-64 tcp:65", "from 1 to 64"),
        ("host", "--to 7 --lan 7", "name it only once"),
        ("host", "--to 7 --lan 127.0.0.1:8", "a multicast group"),
    ] {
        let failure = tunnel(side, &server, &Vec::from_iter(words.split(' '))).failure();
        assert!(failure.contains(cure), "{words}: {failure}");
    }
}
