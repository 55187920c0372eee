//! Who may use the admin routes, and what slow clients can do to them.

use std::io::{Read, Write};
use std::net::SocketAddr;

use pinhole::server::{AdminToken, Server};
use socket2::{Domain, Socket, Type};

use crate::site::*;
use crate::support::*;

const GUARDED: [&str; 14] = [
    "GET /overview",
    "GET /events",
    "GET /room?room=r",
    "DELETE /room?room=r",
    "DELETE /member?room=r&member=p0",
    "GET /metrics",
    "GET /stats",
    "GET /rooms",
    "GET /rooms/r",
    "GET /bans",
    "PUT /bans/127.0.0.1",
    "DELETE /bans/127.0.0.1",
    "DELETE /rooms/r/members/p0",
    "DELETE /rooms/r",
];

#[test]
fn a_token_guards_all_but_healthz_and_follows_a_reload() {
    let mut site = Site::at("127.0.0.1");
    site.config.admin_token = Some(AdminToken("first".into()));
    let server = site.start();
    let _member = room_of::<1>(&server, "r", true);
    let status = |request, authorization: &str| {
        call(&server, request, &[&format!("Authorization: {authorization}"), "Host: relay.example"])
            .0
    };
    for request in GUARDED {
        assert_eq!(call(&server, request, &[]).0, 401, "{request}");
        assert_eq!(status(request, "Bearer wrong"), 401, "{request}");
    }
    for wrong in ["Bearer firs", "Bearer first1", "Bearer", "first", "Digest first"] {
        assert_eq!(status("GET /rooms", wrong), 401, "{wrong}");
    }
    assert_eq!(call(&server, "GET /healthz", &["Host: relay.example"]).0, 200);
    assert_eq!(status("GET /rooms/r", "bearer first"), 200);

    site.config.admin_token = Some(AdminToken("second".into()));
    server.reload(&site.config).unwrap();
    site.config.admin_token = Some(AdminToken(String::new()));
    assert!(server.reload(&site.config).unwrap_err().to_string().contains("empty"));
    let statuses = ["Bearer first", "Bearer second"].map(|token| status("GET /rooms", token));
    assert_eq!(statuses, [401, 200]);
}

#[test]
fn an_address_that_keeps_guessing_has_to_wait_and_others_do_not() {
    let mut site = Site::at("127.0.0.1");
    site.config.admin_token = Some(AdminToken("right".into()));
    let server = site.start();
    let guess = |token| call(&server, "GET /bans", &[&format!("Authorization: Bearer {token}")]).0;
    assert!((0..100).all(|_| guess("right") == 200 && call(&server, "GET /bans", &[]).0 == 401));
    // An answer that told the right token from a wrong one would be no limit.
    wait_until("even the right one is refused", || guess("wrong") == 429 && guess("right") == 429);
    assert_eq!(call(&server, "GET /healthz", &[]).0, 200);

    let other = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    other.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
    other.connect(&server.admin_address().unwrap().into()).unwrap();
    (&other).write_all(b"GET /bans HTTP/1.1\r\nAuthorization: Bearer right\r\n\r\n").unwrap();
    assert_eq!(read_answer(other.into()).0, 200);
    wait_until("the first is let in again", || guess("right") == 200);
}

#[test]
fn off_loopback_the_server_does_not_start_without_a_token() {
    let mut site = Site::at("127.0.0.1");
    site.config.admin = Some("192.0.2.1:7841".parse().unwrap());
    assert!(Server::start(&site.config).unwrap_err().to_string().contains("--admin-token-file"));
    for (admin, allowed) in
        [("0.0.0.0:1", false), ("[::]:1", false), ("[::ffff:127.0.0.1]:1", true)]
    {
        site.config.admin = Some(admin.parse().unwrap());
        assert_eq!(site.config.check().is_ok(), allowed, "{admin}");
    }
}

#[test]
fn another_web_page_can_neither_drive_nor_read_the_routes() {
    let server = Site::at("127.0.0.1").start();
    let _member = room_of::<1>(&server, "r", true);
    for sign_of_a_page in [
        "Origin: https://page.example",
        "Origin: null",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
        "Host: rebound.example:7841",
        "Host: 127.0.0.1.rebound.example",
        "Host: localhost.rebound.example",
    ] {
        for request in GUARDED.into_iter().chain(["OPTIONS /rooms/r"]) {
            assert_eq!(call(&server, request, &[sign_of_a_page]).0, 403, "{sign_of_a_page}");
        }
    }
    for honest in
        ["Host: localhost:7841", "Host: [::1]:7841", "Host: 127.0.0.1", "Sec-Fetch-Site: none"]
    {
        assert_eq!(call(&server, "GET /rooms/r", &[honest]).0, 200, "{honest}");
    }
}

#[test]
fn a_page_of_the_servers_own_origin_may_act_also_through_a_tunnel_or_a_proxy() {
    let mut site = Site::at("127.0.0.1");
    let server = site.start();
    let ban = |headers: &str| {
        let headers = Vec::from_iter(headers.split(", ").chain(["Authorization: Bearer right"]));
        call(&server, "PUT /bans/192.0.2.1", &headers).0
    };
    let by_name = "Host: relay.example:7841, Origin: http://relay.example:7841";
    for (headers, status) in [
        ("Host: localhost:9000, Origin: http://localhost:9000, Sec-Fetch-Site: same-origin", 200),
        ("Host: [::1]:7841, Origin: http://[::1]:7841", 200),
        ("Host: 127.0.0.1:7841, Origin: https://proxy.example, Sec-Fetch-Site: same-origin", 200),
        ("Host: localhost:7841, Origin: http://localhost:3000", 403),
        ("Host: localhost:7841, Origin: http://localhost:7841.page.example", 403),
        ("Host: localhost:7841, Origin: http://localhost:7841, Sec-Fetch-Site: cross-site", 403),
        ("Host: localhost:7841, Origin: https://page.example, Sec-Fetch-Site: none", 403),
        // DNS rebinding, of the server itself and of a proxy that puts in its own Host.
        (by_name, 403),
        ("Host: rebound.example, Sec-Fetch-Site: same-origin", 403),
        ("Host: 127.0.0.1:7841, Origin: http://rebound.example", 403),
    ] {
        assert_eq!(ban(headers), status, "{headers}");
    }
    site.config.admin_token = Some(AdminToken("right".into()));
    server.reload(&site.config).unwrap();
    assert_eq!(ban(by_name), 200);
    assert_eq!(ban("Host: relay.example:7841, Origin: http://page.example"), 403);
}

#[test]
fn the_dashboards_files_need_no_token_and_may_be_linked_to_but_not_framed_or_embedded() {
    let server = start_server(|config| config.admin_token = Some(AdminToken("right".into())));
    let (admin, mut answer) = (server.admin_address().unwrap(), String::new());
    let from_afar = ["Sec-Fetch-Site: cross-site"];
    send_request(admin, "GET /", &from_afar).read_to_string(&mut answer).unwrap();
    let parts = ["200 OK", "default-src 'none'", "frame-ancestors 'none'", "x-frame-options: DENY"];
    crate::operator::assert_holds(&answer, &parts);
    assert!(!answer.contains("unsafe") && !answer.contains("set-cookie"));

    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/admin/dashboard");
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        if !["mod.rs", "index.html", "answers.d.ts"].contains(&name.as_str()) {
            let request = format!("GET /dashboard/{name}");
            let contents = std::fs::read_to_string(file.path()).unwrap();
            assert!(call(&server, &request, &[]) == (200, contents), "{name} is not served");
            assert_eq!(call(&server, &request, &from_afar).0, 403);
        }
    }
    assert_eq!(call(&server, "GET /dashboard/../rooms", &[]).0, 401);
}

#[test]
fn slow_clients_and_slow_inquiries_do_not_hold_up_healthz() {
    let server = start_server(|_| ());
    let (admin, _silent) = (server.admin_address().unwrap(), raw_member(&server, "r", "silent"));
    // Each takes a second, so they could not take turns within the test's patience.
    let inquiries: Vec<_> =
        (0..50).map(|_| send_request(admin, "GET /rooms/r?paths", &[])).collect();
    assert_eq!(call(&server, "GET /healthz", &[]).0, 200);

    let start_a_request = |_| {
        let mut connection = connect(admin);
        connection.write_all(b"GET /rooms HT").unwrap();
        connection
    };
    let mut slow: Vec<_> = (0..100).map(start_a_request).collect();
    assert_eq!(call(&server, "GET /healthz", &[]).0, 200);
    slow[0].set_nonblocking(true).unwrap();
    let open =
        slow[0].read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock);
    assert!(!open, "the oldest has made way");
    inquiries.into_iter().for_each(|inquiry| assert_eq!(read_answer(inquiry).0, 200));
}
