//! What reloading, closing and hiding a page does to its seat.

use std::time::Instant;

use natlab::Nat;
use serde_json::{Value, json};
use testkit::lab::{Player, ROOM, Server, Stage, secs, wait_until};

use crate::browser::{Browser, Kind, webrtc_address};

/// The page has two rooms, one by each transport.
fn reload_and_close(kind: Kind) {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let server = stage.serve();
    let mut browser = Browser::start(&stage.hosts[0], kind);
    let ways = [(webrtc_address(&server), "webrtc"), (server.address().to_string(), "websocket")];
    let enter = |browser: &mut Browser, codes: [Value; 2]| {
        let enter_one = |((address, transport), code): (&(String, &str), Value)| {
            let entered = browser.enter(
                address,
                json!({"code": code, "name": "A", "webrtc": *transport == "webrtc"}),
            );
            browser.wait_for("player.room.transport", json!(transport));
            (entered["id"].clone(), entered["code"].clone())
        };
        Vec::from_iter(ways.iter().zip(codes).map(enter_one))
    };
    browser.open("http");
    let first = enter(&mut browser, Default::default());
    let codes = [0, 1].map(|way| first[way].1.clone());
    let mut natives = codes
        .each_ref()
        .map(|code| Player::join(&stage.hosts[1], server.address(), code.as_str().unwrap()));
    // It comes back by creating a room again, and then by that room's code.
    for codes in [Default::default(), codes] {
        browser.run("await page.reload()");
        let other_kind = browser.enter(&ways[0].0, json!({"name": "A", "limit": 2}));
        assert_ne!(other_kind["code"], first[0].1);
        browser.eval("player.room.leave()");
        assert_eq!(enter(&mut browser, codes), first);
    }
    natives.iter_mut().for_each(Player::assert_undisturbed);

    let closing = Instant::now();
    browser.run("await page.close()");
    for (native, (_, transport)) in natives.iter_mut().zip(&ways) {
        let (at, leave) = wait_until("the leave", || {
            native.timed_events("member_left").next().cloned().ok_or("none".into())
        });
        println!("{kind:?} by {transport} had left {:?} after closing", at - closing);
        assert_eq!(leave["reason"], "left");
        assert!(at - closing >= secs(4));
    }
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn a_reload_keeps_the_seat_and_a_closed_tab_leaves_in_chromium() {
    reload_and_close(Kind::Chromium);
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn a_reload_keeps_the_seat_and_a_closed_tab_leaves_in_firefox() {
    reload_and_close(Kind::Firefox);
}

/// The simulator has the whole ten minutes. Here the room's timeout is 10 s, and the page is frozen for longer.
#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn a_hidden_tab_keeps_its_seat_through_a_restart_and_while_it_is_frozen() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let server = stage.serve();
    let mut browser = Browser::start(&stage.hosts[0], Kind::Chromium);
    browser.open("https");
    browser.enter(&webrtc_address(&server), json!({"room": ROOM, "name": "A", "timeout": 10_000}));
    let mut native = Player::join_with(&stage.hosts[1], server.address(), ROOM, &["--reliable"]);
    browser.run("await (await browser.newPage()).bringToFront()");
    browser.wait_for("document.hidden", json!(true));

    let _server = Server::start_from(server.kill(), &stage.server_host, 1, &[]);
    native.broadcast("hidden");
    browser.wait_for("player.reliable.B", json!(["hidden"]));

    let set_state = |state| {
        format!(
            "await (globalThis.cdp ??= await page.createCDPSession()).send('Page.setWebLifecycleState', {{state: '{state}'}})"
        )
    };
    let silences = native.events("member_silent").count();
    browser.run(&set_state("frozen"));
    native.broadcast("frozen");
    std::thread::sleep(secs(14));
    assert!(native.events("member_silent").count() > silences, "the page has not really stopped");
    browser.run(&set_state("active"));
    browser.run("await page.bringToFront()");
    browser.wait_for("player.reliable.B", json!(["hidden", "frozen"]));
    native.assert_undisturbed();
}
