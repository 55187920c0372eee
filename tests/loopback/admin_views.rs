//! The routes that the dashboard reads: pages of rooms, recent events, and the overview.

use pinhole::server::Server;
use pinhole::{Client, Options};
use serde_json::{Value, json};

use crate::operator::Operator;
use crate::site::*;
use crate::support::*;

fn names(server: &Server, query: &str) -> Vec<String> {
    let list = get_json(server, &format!("/rooms?{query}"));
    let rooms = list["rooms"].as_array().unwrap_or_else(|| panic!("{list}"));
    rooms.iter().map(|room| room["name"].as_str().unwrap().into()).collect()
}

fn join(server: &Server, options: Options) -> Client {
    Client::join(&address(server), options.relay_only(true)).unwrap()
}

/// The control thread takes more than one turn to go through this many.
#[test]
fn pages_hold_every_room_once_and_in_order() {
    const ROOMS: usize = 1100;
    let server = start_server(|_| ());
    let all = Vec::from_iter((0..ROOMS).map(|n| format!("{n:04}")));
    (0..ROOMS).for_each(|n| drop(raw_member(&server, &all[n * 7 % ROOMS], "a")));
    let _second = raw_member(&server, "0900", "b");

    let pages = (0..4).flat_map(|n| names(&server, &format!("limit=300&offset={}", n * 300)));
    assert_eq!(Vec::from_iter(pages), all);
    assert_eq!(names(&server, ""), all);
    assert_eq!(names(&server, "sort=members&limit=3"), ["0900", "0000", "0001"]);
    assert_eq!(names(&server, "sort=relayed&limit=1"), ["0900"]);
    for empty in ["limit=0", "limit=5&offset=1100", "limit=5&offset=18446744073709551615"] {
        let page = get_json(&server, &format!("/rooms?{empty}"));
        assert_eq!(page, json!({"rooms": [], "total": ROOMS}));
    }
    assert_eq!(get_json(&server, "/rooms?search=109&limit=2")["total"], 11);
    assert_eq!(get_json(&server, "/rooms").get("total"), None);

    let overview = get_json(&server, "/overview");
    assert_eq!([&overview["rooms"], &overview["members"]["udp"]], [ROOMS, ROOMS + 1]);
    assert_eq!(metric(&server, "pinhole_rooms"), ROOMS as f64);
    for wrong in ["limit=-1", "offset=x", "sort=size", "search=%ff"] {
        let (status, body) = call(&server, &format!("GET /rooms?{wrong}"), &[]);
        assert!(status == 400 && body.contains(wrong.split('=').next().unwrap()), "{body}");
    }
}

#[test]
fn a_search_finds_a_room_by_its_name_code_or_game_and_by_a_members_name_or_address() {
    let server = start_server(|_| ());
    let created = join(&server, Options::create().name("x").bind(([127, 0, 0, 1], 0).into()));
    let code = names(&server, "").remove(0);
    let _members = [
        created,
        join(&server, options("Über a+b", "x")),
        join(&server, options("in a game", "x").game("Chess/1.0")),
        join(&server, options("by name", "Mallory")),
        join(&server, options("by address", "x").bind(([127, 0, 9, 77], 0).into())),
    ];
    for (search, room) in [
        ("%C3%BCBER%20a+", "Über a+b"),
        ("chess/", "in a game"),
        ("mallory", "by name"),
        ("127.0.9.7", "by address"),
        (&code.replace('-', "").to_lowercase(), &code),
    ] {
        assert_eq!(names(&server, &format!("search={search}")), [room], "{search}");
    }
    assert_eq!(names(&server, "search=mallory&game=Chess%2F1.0"), [""; 0]);
}

#[test]
fn events_tell_who_has_come_gone_or_been_refused_and_why() {
    let server = start_server(|_| ());
    let ada = || options("r", "Ada").game("g").relay_only(true);
    let member = join(&server, ada());
    Client::join(&address(&server), ada()).unwrap_err();
    drop(member);
    let events = || get_json(&server, "/events")["events"].as_array().unwrap().clone();
    wait_until("it has left", || events()[0]["event"] == "left");

    let events = events();
    let told = |event: &Value| json!([event["event"], event["reason"]]);
    let mut told = Vec::from_iter(events.iter().map(told));
    // A client may ask again, in case the name's holder has crashed.
    told.dedup();
    assert_eq!(json!(told), json!([["left", "left"], ["refused", "name_taken"], ["joined", null]]));
    for event in &events {
        assert_eq!([&event["game"], &event["room"], &event["member"]], ["g", "r", "Ada"]);
        assert!(event["address"].as_str().unwrap().starts_with("127.0.0.1:"), "{event}");
        assert!(event["time"].as_str().unwrap().ends_with('Z'), "{event}");
    }
}

#[test]
fn a_wrong_password_is_among_the_events_and_no_password_is() {
    let operator = Operator::new();
    operator.write("password", "correct horse battery staple");
    let server = operator.serve("--password-file password");
    Client::join(&server.address, options("r", "Eve").password("incorrect horse")).unwrap_err();
    let (_, events) = server.call("GET /events");
    assert!(events.contains(r#""reason":"wrong_password""#), "{events}");
    assert!(!events.contains("horse"), "{events}");
}

#[test]
fn the_overview_counts_members_paths_traffic_load_and_the_budget() {
    let server = start_server(|config| config.limits.monthly_gb = 2.0);
    let [a, b] = room_of(&server, "r", true);
    a.broadcast(&[0; 1000]).unwrap();
    next_message(&b);
    let overview = get_json(&server, "/overview");
    assert_eq!(overview["members"], json!({"udp": 2, "websocket": 0, "webrtc": 0}));
    assert_eq!([&overview["paths"], &overview["direct_paths"]], [2, 0]);
    assert_eq!(overview["budget"]["limit_bytes"], 2_000_000_000_u64);
    assert_eq!((&overview["cluster"], &overview["drops"]["forged"]), (&Value::Null, &json!(0)));
    for (pointer, least) in [
        ("/bytes_in", 1000.0),
        ("/bytes_out", 1000.0),
        ("/budget/used_bytes", 1000.0),
        ("/shards/0/members", 2.0),
        ("/shards/0/busy_seconds", 1e-6),
        ("/uptime_seconds", 1e-3),
    ] {
        assert!(overview.pointer(pointer).unwrap().as_f64().unwrap() >= least, "{overview}");
    }
}

#[test]
fn names_can_come_in_the_query_where_no_mistake_turns_a_removal_into_a_closure() {
    let mut site = Site::at("127.0.0.1");
    let server = site.start();
    let _members = ["a&b", ".."].map(|name| join(&server, options("..", name)));
    let members = || get_json(&server, "/room?room=..")["members"].as_array().unwrap().len();
    for mistake in [
        "DELETE /member?room=..",
        "DELETE /member?room=..&name=..",
        "DELETE /member?room=..&member=a&b",
        "DELETE /room?room=..&member=..",
        "DELETE /room",
    ] {
        assert_eq!((call(&server, mistake, &[]).0, members()), (400, 2), "{mistake}");
    }
    assert_eq!((call(&server, "DELETE /member?room=..&member=a%26b", &[]).0, members()), (204, 1));
    assert_eq!(call(&server, "DELETE /room?room=..", &[]).0, 204);
    assert_eq!(call(&server, "GET /room?room=..", &[]).0, 404);
}
