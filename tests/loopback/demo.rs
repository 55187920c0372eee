//! Serving the demo's files. `tests/web/demo.rs` plays it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use pinhole::Client;
use pinhole::server::Server;
use testkit::manual::repository;

use crate::operator::{Operator, assert_holds};
use crate::site::metric;
use crate::support::*;
use crate::websocket_limits::connect_from;

const LARGEST: &str = "GET /pinhole-client.js HTTP/1.1\r\n\r\n";

fn send(server: &Server, host: u8, request: &str) -> TcpStream {
    let mut connection = connect_from(host, server.addresses()[0]);
    connection.write_all(request.as_bytes()).unwrap();
    connection
}

/// The head and the body, of which a connection that is just closed has neither.
fn answer(mut connection: TcpStream) -> (String, String) {
    let mut answer = Vec::new();
    let ended = connection.read_to_end(&mut answer).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{ended:?}");
    let answer = String::from_utf8(answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or((&answer, ""));
    (head.into(), body.into())
}

fn ask(server: &Server, line: &str, headers: &str) -> (String, String) {
    answer(send(server, 1, &format!("{line} HTTP/1.1\r\n{headers}\r\n")))
}

#[test]
fn it_is_off_by_default_and_logs_its_address_when_on() {
    assert_eq!(ask(&start_server(|_| ()), "GET /", ""), Default::default());
    let operator = Operator::new();
    let server = operator.serve("--demo");
    server.process.logged(&format!("the demo is at http://{}/", server.address));
    operator.fails("config --demo --no-websocket", &["demo", "--no-websocket"]);
}

#[test]
fn the_pages_files_are_served_and_no_others_while_websockets_go_on() {
    let server = start_server(|config| config.demo = true);
    let folder = repository().join("src/server/demo");
    for entry in std::fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let (head, body) = ask(&server, &format!("GET /{name}"), "");
        if [".html", ".css", ".svg", ".js"].iter().any(|ending| name.ends_with(ending)) {
            assert!(body == std::fs::read_to_string(folder.join(&name)).unwrap(), "{name}: {head}");
        } else {
            assert_holds(&head, &["404"]);
        }
    }

    let (head, page) = ask(&server, "GET /?from=chat", "");
    assert_holds(&head, &["200 OK", "text/html", "content-security-policy: default-src 'none'"]);
    assert_holds(&page, &["<title>Comets"]);
    assert_eq!(ask(&server, "HEAD /", ""), (head.clone(), String::new()));
    let tag = head.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap();
    let known = format!("If-None-Match: {tag}\r\n");
    let (head, body) = ask(&server, "GET /", &known);
    assert!(head.contains("304") && body.is_empty(), "{head}");
    assert_holds(&ask(&server, "GET /main.js", &known).0, &["200 OK"]);
    assert_holds(&ask(&server, "POST /", "").0, &["405"]);
    assert_holds(&ask(&server, "GET /../Cargo.toml", "").0, &["404"]);
    assert_eq!(ask(&server, "GET /", &format!("Cookie: {}\r\n", "x".repeat(20_000))).0, "");

    Client::join(&format!("ws://{}", address(&server)), options("r", "A")).unwrap();
}

#[test]
fn requests_and_downloads_that_stall_count_against_their_address_and_are_ended() {
    let server = start_server(|config| {
        config.demo = true;
        config.limits.address_websockets = 2;
    });
    let (unfinished, unread) = (send(&server, 72, "GET / HT"), send(&server, 72, LARGEST));
    unread.peek(&mut [0]).unwrap();
    assert_holds(&answer(send(&server, 72, LARGEST)).0, &["429"]);
    assert_holds(&ask(&server, "GET /", "").0, &["200 OK"]);

    assert_eq!(answer(unfinished).0, "");
    wait_until("the download is ended", || {
        metric(&server, r#"pinhole_websocket_refusals_total{reason="no_link"}"#) == 1.0
    });
    assert_holds(&answer(send(&server, 72, LARGEST)).0, &["200 OK"]);
}

#[test]
fn downloads_share_a_rate_and_stop_near_the_budget() {
    const BUDGET: f64 = 3e6;
    let server = start_server(|config| {
        config.demo = true;
        config.limits.monthly_gb = BUDGET / 1e9;
    });
    let (start, mut bytes) = (Instant::now(), 0.0);
    let refusal = loop {
        match answer(send(&server, 1, LARGEST)) {
            (head, body) if head.contains("200 OK") => bytes += body.len() as f64,
            (head, body) => break head + &body,
        }
        assert!(bytes < 2.0 * BUDGET);
    };
    assert_holds(&refusal, &["503", "budget"]);
    // A slow machine can only make it take longer. The rate allows a quarter of a second at once.
    let least = Duration::from_secs_f64(bytes * 8.0 / 20e6 - 0.3);
    assert!(bytes > 0.8 * BUDGET && start.elapsed() > least, "{bytes} in {:?}", start.elapsed());
}
