//! Browsers behind NATs: with each other, with native members, and on networks that fail.

use std::time::Instant;

use natlab::{Host, Nat};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::lab::{Player, ROOM, Server, Stage, pinhole_path, secs, wait_for_eq, wait_until};
use testkit::redis_server::RedisServer;

use crate::browser::{Browser, Kind, webrtc_address};

/// Chromium on the first host and Firefox on the second, each in the room under its host's name.
fn two_browsers(hosts: &[Host], scheme: &str, server: &str) -> [Browser; 2] {
    let mut browsers =
        [Browser::start(&hosts[0], Kind::Chromium), Browser::start(&hosts[1], Kind::Firefox)];
    for (browser, host) in browsers.iter_mut().zip(hosts) {
        browser.open(scheme);
        browser.enter(server, json!({"room": ROOM, "name": host.name()}));
    }
    browsers
}

fn lines(word: &str, count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|number| format!("{word} {number}")))
}

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

fn heard(browser: &mut Browser, kind: &str, from: &str, word: &str) -> Vec<String> {
    serde_json::from_value(
        browser.eval(&format!(
            "(player.{kind}.{from} ?? []).filter((it) => it.startsWith('{word} '))"
        )),
    )
    .unwrap()
}

fn heard_natively(player: &mut Player, from: &str, word: &str) -> Vec<String> {
    let messages = player.messages().into_iter();
    Vec::from_iter(
        messages.filter(|it| it.from == from && it.text.starts_with(word)).map(|it| it.text),
    )
}

/// A and B are browsers, C sends unreliably and D reliably. Each broadcast arrives everywhere, exactly once.
fn assert_broadcasts_arrive(browsers: &mut [Browser; 2], natives: &mut [Player; 2], word: &str) {
    for browser in browsers.iter_mut() {
        browser.eval(&format!("player.talk((number) => `{word} ${{number}}`, 30)"));
    }
    lines(word, 30).iter().for_each(|line| natives[0].broadcast(line));
    let expected = sorted(lines(word, 30));
    for (browser, senders) in browsers.iter_mut().zip([["B", "C"], ["A", "C"]]) {
        senders.iter().for_each(|from| {
            wait_for_eq(from, &expected, || sorted(heard(browser, "unreliable", from, word)))
        });
    }
    for native in natives {
        ["A", "B"].iter().for_each(|from| {
            wait_for_eq(from, &expected, || sorted(heard_natively(native, from, word)))
        });
    }
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn two_browsers_and_two_native_members_play_through_a_restart_of_the_server() {
    let stage = Stage::new([
        Nat::PortRestricted,
        Nat::SymmetricRandom,
        Nat::LinuxDefault,
        Nat::PortRestricted,
    ]);
    let server = stage.serve();
    // The pages are secure and the server has no certificate, so they have nothing but WebRTC.
    let mut browsers = two_browsers(&stage.hosts, "https", &webrtc_address(&server));
    let mut natives = [(2, &[][..]), (3, &["--reliable"])]
        .map(|(host, flags)| Player::join_with(&stage.hosts[host], server.address(), ROOM, flags));
    browsers[0].wait_for("player.paths()", json!({"B": "webrtc", "C": "webrtc", "D": "webrtc"}));
    browsers[1].wait_for("player.room.members().length", json!(3));
    assert_eq!(server.member("A", "transport"), "webrtc");
    assert_broadcasts_arrive(&mut browsers, &mut natives, "before");

    let mut numbered = lines("reliable", 300).into_iter();
    let mut send_some = |browsers: &mut [Browser; 2], natives: &mut [Player; 2]| {
        let some = Vec::from_iter(numbered.by_ref().take(100));
        some.iter().for_each(|line| natives[1].broadcast(line));
        let send =
            format!("{}.forEach((line) => player.room.broadcastReliable(line))", json!(some));
        browsers.iter_mut().for_each(|browser| drop(browser.eval(&send)));
    };
    send_some(&mut browsers, &mut natives);
    let state = server.kill();
    send_some(&mut browsers, &mut natives);
    let (_server, restarted) =
        (Server::start_from(state, &stage.server_host, 1, &[]), Instant::now());
    send_some(&mut browsers, &mut natives);
    let expected = lines("reliable", 300);
    for (browser, senders) in browsers.iter_mut().zip([["B", "D"], ["A", "D"]]) {
        senders.iter().for_each(|from| {
            wait_for_eq(from, &expected, || heard(browser, "reliable", from, "reliable"))
        });
    }
    println!("all had arrived {:?} after the restart", restarted.elapsed());
    for native in &mut natives {
        ["A", "B"].iter().for_each(|from| {
            wait_for_eq(from, &expected, || heard_natively(native, from, "reliable"))
        });
    }

    assert_broadcasts_arrive(&mut browsers, &mut natives, "after");
    assert_eq!(
        sorted(heard(&mut browsers[0], "unreliable", "B", "before")),
        sorted(lines("before", 30))
    );
    natives.iter_mut().for_each(Player::assert_undisturbed);
    assert_eq!(browsers[0].eval("player.events.sort()"), json!(["join B", "join C", "join D"]));
    assert_eq!(browsers[1].eval("player.events.sort()"), json!(["join A", "join C", "join D"]));
}

/// Waits until each has heard a second's worth more of the other's talk.
fn await_talk(browsers: &mut [Browser; 2]) {
    for (browser, other) in browsers.iter_mut().zip(["B", "A"]) {
        let count = format!("(player.unreliable.{other}?.length ?? 0)");
        let before = browser.eval(&count);
        browser.wait_for(&format!("{count} > {before} + 60"), json!(true));
    }
}

fn await_paths(browsers: &mut [Browser; 2], path: &str) {
    browsers[0].wait_for("player.paths()", json!({"B": path}));
    browsers[1].wait_for("player.paths()", json!({"A": path}));
    await_talk(browsers);
}

fn assert_undisturbed(browsers: &mut [Browser; 2]) {
    for (browser, other) in browsers.iter_mut().zip(["B", "A"]) {
        assert_eq!(browser.eval("player.events"), json!([format!("join {other}")]));
        let repeats =
            format!("player.unreliable.{other}.length - new Set(player.unreliable.{other}).size");
        assert_eq!(browser.eval(&repeats), 0);
    }
}

fn start_talking(browsers: &mut [Browser; 2]) {
    browsers.iter_mut().for_each(|browser| drop(browser.eval("void player.talk(String)")));
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn browsers_go_direct_fall_back_without_a_leave_and_play_on_without_udp() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let (server, lab, [a, b]) = (stage.serve(), &stage.lab, &stage.hosts);
    // Given only an address, they join by WebSocket and learn of WebRTC from the server.
    let mut browsers = two_browsers(&stage.hosts, "http", &server.address().to_string());
    start_talking(&mut browsers);
    await_paths(&mut browsers, "direct");
    browsers
        .iter_mut()
        .for_each(|browser| browser.wait_for("player.room.transport", json!("webrtc")));
    let uploads = server.total("uploads");
    await_talk(&mut browsers);
    assert!(server.total("uploads") < uploads + 60, "of over 120 messages, most went directly");

    lab.cut(a, b);
    lab.cut(b, a);
    await_paths(&mut browsers, "webrtc");
    stage.hosts.iter().for_each(|host| lab.block_udp(host));
    await_paths(&mut browsers, "websocket");

    stage.hosts.iter().for_each(|host| lab.unblock_udp(host));
    lab.restore(a, b);
    lab.restore(b, a);
    await_paths(&mut browsers, "direct");
    assert_undisturbed(&mut browsers);
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn with_udp_blocked_secure_pages_play_by_the_servers_own_tls() {
    let stage = Stage::new([Nat::UdpBlocked; 2]);
    let folder = TempDir::new().unwrap();
    let pem = folder.path().join("both.pem").to_str().unwrap().to_owned();
    let request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=relay",
        "-keyout",
        "-",
        "-out",
        "-",
    ];
    std::fs::write(&pem, stage.server_host.run("openssl", &request, "")).unwrap();
    let server = Server::start_with(
        &stage.server_host,
        1,
        &["--tls-cert-file", &pem, "--tls-key-file", &pem],
    );
    let mut browsers = two_browsers(&stage.hosts, "https", &webrtc_address(&server));
    start_talking(&mut browsers);
    await_paths(&mut browsers, "websocket");
    assert_undisturbed(&mut browsers);
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn a_relay_only_browser_is_sent_nothing_directly_and_survives_an_outage_and_a_new_network() {
    let stage = Stage::new([Nat::FullCone; 2]);
    let (server, [a, b]) = (stage.serve(), &stage.hosts);
    let counters = [stage.lab.count(a, b, ..), stage.lab.count(b, a, ..)];
    let mut browsers = stage.hosts.each_ref().map(|host| Browser::start(host, Kind::Chromium));
    for (browser, name) in browsers.iter_mut().zip(["A", "B"]) {
        browser.open("https");
        browser.enter(
            &webrtc_address(&server),
            json!({"room": ROOM, "name": name, "relayOnly": name == "A"}),
        );
    }
    start_talking(&mut browsers);
    await_paths(&mut browsers, "webrtc");
    let reasons = browsers.each_mut().map(|it| it.eval("player.room.members()[0].reason"));
    assert_eq!(Value::from_iter(reasons), json!(["relay_only", "peer_relay_only"]));

    let elsewhere = stage.lab.site(Nat::PortRestricted);
    // It closes its dead connection when it has a new one, which must not be taken for the end of its page.
    stage.lab.block_udp(a);
    browsers[1].wait_for("player.room.members()[0].silent", json!(true));
    std::thread::sleep(secs(4));
    stage.lab.unblock_udp(a);
    await_talk(&mut browsers);
    a.move_to(&elsewhere);
    await_talk(&mut browsers);
    assert_undisturbed(&mut browsers);
    assert_eq!(counters.map(|counter| counter.packets()), [0, 0]);
}

#[test]
#[ignore = "needs browsers, Redis and the NAT lab; run tools/test"]
fn a_browser_with_a_token_and_a_secret_follows_its_room_to_another_node() {
    let (stage, redis) = (Stage::new([Nat::PortRestricted; 2]), RedisServer::start(&[]));
    let (second_host, states) =
        (stage.lab.server("second"), [(); 2].map(|()| TempDir::new().unwrap()));
    let in_state =
        |index: usize, name: &str| states[index].path().join(name).to_str().unwrap().to_owned();
    let pinhole =
        |arguments: &[&str]| second_host.run(pinhole_path(), arguments, "").trim().to_owned();
    let (key, secret_file) =
        (pinhole(&["key", "--state-dir", &in_state(0, "")]), in_state(1, "secret"));
    std::fs::copy(in_state(0, "server.key"), in_state(1, "server.key")).unwrap();
    std::fs::write(&secret_file, "0123456789abcdef".repeat(4)).unwrap();
    let token = |name| {
        pinhole(&["token", "--token-secret-file", &secret_file, "--room", ROOM, "--name", name])
    };
    let start = |state, host| {
        let (url, own) =
            (format!("unix://{}", redis.socket().display()), Host::ipv4(host).to_string());
        Server::start_from(
            state,
            host,
            1,
            &["--redis", &url, "--advertise", &own, "--token-secret-file", &secret_file],
        )
    };
    let mut browser = Browser::start(&stage.hosts[0], Kind::Chromium);
    let [first_state, second_state] = states;
    let mut first = start(first_state, &stage.server_host);
    let address = webrtc_address(&first);
    browser.open("https");
    let refused =
        format!("pinhole.join('{address}', {{room: '{ROOM}'}}).catch((error) => error.code)");
    assert_eq!(browser.eval(&refused), "token_refused");
    // The browser's own PBKDF2 must give the same key as the native member's.
    browser.enter(
        &address,
        json!({"room": ROOM, "token": token("A"), "serverKeys": [key], "secret": "é"}),
    );
    let flags = ["--token", &token("B"), "--secret", "é", "--reliable"];
    let mut native = Player::join_with(&stage.hosts[1], first.address(), ROOM, &flags);

    let second = start(second_state, &second_host);
    wait_for_eq("both nodes", &Some(2), || {
        first.get_json("/cluster")["nodes"].as_array().map(Vec::len)
    });
    first.process.signal("TERM");
    wait_until("the drain", || first.process.exit_status().ok_or("it goes on".into()));
    native.broadcast("moved");
    browser.wait_for("player.reliable.B", json!(["moved"]));
    assert_eq!(second.member("A", "transport"), "webrtc");
    native.assert_undisturbed();
}
