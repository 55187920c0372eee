//! Measures real browsers in the NAT lab, and prints the figures of `docs/reference/web.md`.
//!
//! Run `tools/web`, and then `cargo test --test web_bench -- --nocapture --test-threads 1`.

#[path = "../web/browser.rs"]
mod browser;
mod dashboard;

use browser::{Browser, Kind, webrtc_address};
use natlab::Nat;
use serde_json::json;
use testkit::lab::{ROOM, Stage, secs};

const KINDS: [Kind; 2] = [Kind::Chromium, Kind::Firefox];

/// At 60 Hz, half a minute's worth.
const MESSAGES: usize = 1800;

fn percentile(sorted: &[f64], percent: usize) -> f64 {
    sorted[(sorted.len() - 1) * percent / 100]
}

/// One page has a sender and a receiver on each transport, so that all four share a clock, a network and a moment.
#[test]
fn delay_at_5_percent_loss() {
    for kind in KINDS {
        let stage = Stage::new([Nat::PortRestricted]);
        let (server, [host]) = (stage.serve(), &stage.hosts);
        let mut browser = Browser::start(host, kind);
        browser.open("http");
        for (transport, webrtc) in [("webrtc", true), ("websocket", false)] {
            let options = json!({"room": transport, "webrtc": webrtc, "relayOnly": true});
            browser.eval(&format!("player.enterPair('{}', {options})", webrtc_address(&server)));
            browser.wait_for(
                &format!("player.pairs.{transport}.transports()"),
                json!([transport, transport]),
            );
        }
        stage.lab.drop_percent(host, &stage.server_host, 5);
        stage.lab.drop_percent(&stage.server_host, host, 5);
        browser.eval(&format!("player.talkInPairs({MESSAGES})"));
        std::thread::sleep(secs(2));
        for transport in ["webrtc", "websocket"] {
            assert_eq!(
                browser.eval(&format!("player.pairs.{transport}.transports()")),
                json!([transport, transport])
            );
            let mut delays: Vec<f64> =
                serde_json::from_value(browser.eval(&format!("player.pairs.{transport}.delays")))
                    .unwrap();
            delays.sort_by(f64::total_cmp);
            let [median, p99, most] = [50, 99, 100].map(|percent| percentile(&delays, percent));
            let share = 100.0 * delays.len() as f64 / MESSAGES as f64;
            println!(
                "{kind:?} by {transport}: median {median:.1} ms, 99th percentile {p99:.1}, most {most:.1}; {share:.1}% arrived"
            );
        }
    }
}

/// Each join is the first of a newly loaded page, so it includes unpacking and compiling the WebAssembly.
#[test]
fn joins() {
    for kind in KINDS {
        let stage = Stage::new([Nat::PortRestricted]);
        let server = stage.serve();
        let mut browser = Browser::start(&stage.hosts[0], kind);
        let ways = [
            ("WebRTC", "https", webrtc_address(&server), None),
            ("WebSocket", "http", server.address().to_string(), None),
            ("WebRTC with a secret", "https", webrtc_address(&server), Some("secret")),
        ];
        for (way, scheme, address, secret) in ways {
            let mut times = Vec::from_iter((0..7).map(|_| {
                browser.open(scheme);
                let took = browser.enter(&address, json!({"room": ROOM, "secret": secret}))["took"]
                    .as_f64()
                    .unwrap();
                browser.eval("player.room.leave()");
                took
            }));
            times.sort_by(f64::total_cmp);
            println!(
                "{kind:?} joins by {way} in {:.0} ms, and at most {:.0}",
                percentile(&times, 50),
                percentile(&times, 100)
            );
        }
    }
}
