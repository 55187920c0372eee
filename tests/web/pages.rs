//! What reloading, closing and hiding a page does to its seat, and what else a native member can do.

use std::time::Instant;

use natlab::Nat;
use serde_json::json;
use testkit::lab::{Player, ROOM, Server, Stage, secs, text, wait_until};

use crate::browser::{Browser, Kind, webrtc_address};

fn reload_and_close(kind: Kind) {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let server = stage.serve();
    let mut browser = Browser::start(&stage.hosts[0], kind);
    let ways = [
        ("https", webrtc_address(&server), "webrtc"),
        ("http", server.address().to_string(), "websocket"),
    ];
    for (scheme, address, transport) in ways {
        let options = json!({"name": "A", "webrtc": transport == "webrtc"});
        browser.open(scheme);
        let first = browser.enter(&address, options.clone());
        let mut native = Player::join(&stage.hosts[1], server.address(), &text(&first, "code"));
        // It comes back by creating a room again, and then by that room's code.
        for code in [json!(null), first["code"].clone()] {
            browser.run("await page.reload()");
            let again = browser
                .enter(&address, json!({"code": code, "name": "A", "webrtc": options["webrtc"]}));
            assert_eq!([&again["id"], &again["code"]], [&first["id"], &first["code"]]);
        }
        assert_eq!(browser.eval("player.room.transport"), transport);
        native.assert_undisturbed();

        let closing = Instant::now();
        browser.run(if scheme == "http" {
            "await page.close()"
        } else {
            "await page.goto('about:blank')"
        });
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
