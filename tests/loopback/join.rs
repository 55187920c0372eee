//! `pinhole join`.

use std::net::UdpSocket;

use serde_json::{Value, json};

use crate::support::*;

fn join(server: &str, name: &str, more: &[&str]) -> Pinhole {
    Pinhole::start(&[&["join", server, "r", "--bind", "127.0.0.1", "--name", name], more].concat())
}

/// The next event of this kind must hold at least these fields.
fn assert_next(player: &Pinhole, expected: Value) {
    let event: Value =
        serde_json::from_str(&player.printed(&expected["event"].to_string())).unwrap();
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&event[field], value, "{event}");
    }
}

#[test]
fn json_tells_of_members_paths_and_messages() {
    let server = start_server(|_| ());
    let a = join(&address(&server), "A", &["--json"]);
    assert_next(&a, json!({"event": "joined", "room": "r", "name": "A"}));
    let mut b = join(&address(&server), "B", &["--json"]);
    assert_next(&a, json!({"event": "member_joined", "name": "B"}));
    assert_next(&b, json!({"event": "member_joined", "name": "A"}));
    assert_next(&b, json!({"event": "path", "to": "A", "via": "relay", "reason": "probing"}));
    assert_next(&b, json!({"event": "path", "to": "A", "via": "direct"}));

    b.type_in(b"\"hi\"\r\n\n\xff\nno newline");
    b.end_input();
    assert_next(&a, json!({"event": "message", "from": "B", "via": "direct", "text": "\"hi\""}));
    assert_next(&a, json!({"event": "message", "text": ""}));
    assert_next(&a, json!({"event": "message", "hex": "ff"}));
    assert_next(&a, json!({"event": "message", "text": "no newline"}));
    assert_next(&a, json!({"event": "member_left", "name": "B", "reason": "left"}));
    assert!(b.exit().success());
}

#[test]
fn a_piped_file_arrives_whole() {
    let server = start_server(|_| ());
    let [listener] = room_of(&server, "r", true);
    let mut sender = join(&address(&server), "S", &[]);
    sender.type_in((0..2000).map(|line| format!("{line}\n")).collect::<String>().as_bytes());
    sender.end_input();
    (0..2000).for_each(|line| assert_eq!(next_message(&listener), line.to_string().as_bytes()));
    assert!(sender.exit().success());
}

#[test]
fn a_stranger_cannot_steer_the_terminal_and_ctrl_c_leaves() {
    let server = start_server(|_| ());
    let mut person = join(&address(&server), "A", &["--relay-only"]);
    person.printed("* joined r as A");
    let stranger = pinhole::Client::join(&address(&server), options("r", "S\u{202e}")).unwrap();
    stranger.broadcast("é\x1b[2J\n* A left".as_bytes()).unwrap();
    assert_eq!(person.printed("<S"), r"<S\u{202e}> [relay] é\u{1b}[2J\n* A left");

    person.signal("INT");
    assert!(person.exit().success());
    wait_until("A has left", || stranger.members().is_empty());
}

#[test]
fn a_taken_name_a_full_room_and_a_long_line_are_one_clear_error_each() {
    let server = start_server(|config| config.limits.room_size = 2);
    let [witness] = room_of(&server, "r", true);
    assert!(join(&address(&server), "p0", &[]).failure().contains("name is taken"));

    let mut wordy = join(&address(&server), "B", &[]);
    wordy.printed("joined");
    assert!(join(&address(&server), "C", &[]).failure().contains("room is full"));

    wordy.type_in(&[&[b'x'; 8192][..], b"\r\n", &[b'x'; 8193], b"\n"].concat());
    assert!(wordy.failure().contains("line 2 is too long; a message holds at most 8192 bytes"));
    assert_eq!(next_message(&witness).len(), 8192);
}

#[test]
fn a_server_that_does_not_answer_is_one_clear_error() {
    // No other test binds this address, so the TCP port of that number is silent too.
    let silent = UdpSocket::bind("127.0.0.4:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    assert!(join(&address, "A", &[]).failure().contains(&format!("no answer from {address}")));
}
