//! `pinhole kick`, `close`, `ban`, `unban`, `bans` and `drain`. The cluster's tests have the rest.

use pinhole::server::AdminToken;
use pinhole::{Client, Error, Event};
use serde_json::{Value, json};

use crate::operator::{Operator, SECRET, assert_holds};
use crate::site::Site;
use crate::support::*;

fn ending(client: &Client) -> Option<Error> {
    let closed = |event| if let Event::Closed { error, .. } = event { Some(error) } else { None };
    std::iter::from_fn(|| client.wait(PATIENCE)).find_map(closed).expect("it ends")
}

fn operator_of(server: &pinhole::server::Server) -> Operator {
    let mut operator = Operator::new();
    operator.export("PINHOLE_ADMIN", &server.admin_address().unwrap().to_string());
    operator
}

fn parsed(text: String) -> Value {
    serde_json::from_str(&text).unwrap()
}

#[test]
fn kick_and_close_take_any_name_and_print_it_harmlessly() {
    let mut site = Site::at("127.0.0.1");
    let server = site.start();
    let operator = operator_of(&server);
    let [first, second, third] = ["..", "a/b?\u{202e}", "c"].map(|name| {
        Client::join(&address(&server), options("r/#", name).game("g&").relay_only(true)).unwrap()
    });
    operator.fails("kick r/# ..", &[r#"no member ".." in a room "r/#""#, "--game"]);
    operator.fails("close nowhere --game g&", &[r#"no room "nowhere" in the game "g&""#]);
    operator.fails("kick r/# a\tb", &["control character"]);

    assert_eq!(operator.run("kick r/# .. --game g&"), r#"removed ".." from "r/#""#);
    assert_eq!(ending(&first), Some(Error::Removed));
    let printed = operator.run("kick r/# a/b?\u{202e} --game g& --json");
    assert!(printed.is_ascii(), "{printed:?}");
    let expected = json!({"room": "r/#", "game": "g&", "member": "a/b?\u{202e}", "done": true});
    assert_eq!((parsed(printed), ending(&second)), (expected, Some(Error::Removed)));
    assert_eq!(operator.run("close r/# --game g&"), r#"closed "r/#""#);
    assert_eq!(ending(&third), Some(Error::RoomClosed));
}

#[test]
fn bans_are_made_listed_and_lifted() {
    let mut site = Site::at("127.0.0.1");
    let server = site.start();
    let operator = operator_of(&server);
    let [member] = room_of(&server, "r", true);
    assert_eq!(operator.run("bans"), "There are no bans.");
    operator.fails("ban example.org", &["no IP address"]);
    assert!(!operator.start("ban 127.0.0.1 --duration 1M").exit().success());

    let printed = operator.run("ban 127.0.0.1:40000 --duration 1h30m");
    assert_eq!(printed, "banned 127.0.0.1/32 for 1h 30m, and removed 1 member");
    assert_eq!(ending(&member), Some(Error::Banned));
    let printed = operator.run("ban [2001:db8::1]:5 --json");
    assert_eq!(parsed(printed), json!({"network": "2001:db8::/64", "removed": 0}));
    assert_holds(&operator.run("bans"), &["127.0.0.1/32   2", "2001:db8::/64  never"]);
    assert_eq!(parsed(operator.run("bans --json")), get_json(&server, "/bans"));

    operator.fails("unban 127.0.0.0/8", &["no ban of exactly 127.0.0.0/8"]);
    assert_eq!(operator.run("unban 127.0.0.1"), "lifted the ban of 127.0.0.1");
    let printed = operator.run("unban 2001:db8::/64 --json");
    assert_eq!(parsed(printed), json!({"lifted": "2001:db8::/64"}));
    assert_eq!(get_json(&server, "/bans"), json!({"bans": []}));
}

#[test]
fn each_command_needs_the_token_and_a_lone_server_does_not_drain() {
    let server = start_server(|config| config.admin_token = Some(AdminToken(SECRET.into())));
    let operator = operator_of(&server);
    for command in ["kick r a", "close r", "ban 192.0.2.1", "unban 192.0.2.1", "bans", "drain"] {
        operator.fails(command, &["demands a token"]);
    }
    operator.write("token", format!("{SECRET}\r\n"));
    operator.fails("drain --admin-token-file token", &["in no cluster"]);
}
