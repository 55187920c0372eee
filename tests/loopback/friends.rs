//! A server for friends: its password, and invitations.

use pinhole::{Client, Error, Invitation, Options};
use serde_json::Value;

use crate::operator::*;
use crate::support::*;

const PASSWORD: &str = "café-au-lait-42";

fn local(options: Options) -> Options {
    options.bind("127.0.0.1:0".parse().unwrap()).relay_only(true)
}

#[test]
fn the_password_file_counts_however_it_was_saved_and_a_reload_changes_it() {
    let mut operator = Operator::new();
    operator.export("PINHOLE_PASSWORD", "a player's, which the server must not warn of");
    operator.write("password", PASSWORD);
    operator.write("p.toml", "password_file = 'password'");
    assert_eq!(operator.run_and_hear("config --config p.toml").1, "");
    let server = operator.serve("--config p.toml");
    assert_holds(&server.process.logged("the server "), &["demands a password"]);
    let websocket = format!("ws://{}", server.address);
    let join =
        |address: &str, text| Client::join(address, local(Options::room("r").password(text)));

    for saved in windows_forms(PASSWORD) {
        operator.write("password", saved);
        assert!(!server.reload("reloaded").contains("password_file"));
        join(&websocket, "cafe\u{301}-au-lait-42\n").unwrap();
    }
    let ada = join(&server.address, PASSWORD).unwrap();
    operator.write("password", "another long one\n");
    assert_holds(&server.reload("reloaded"), &["password_file"]);
    assert_eq!(join(&server.address, PASSWORD).unwrap_err(), Error::WrongPassword);
    assert_holds(&server.process.logged("refused"), &["wrong_password"]);
    assert_relayed(&ada, &join(&server.address, "another long one").unwrap());

    operator.write("p.toml", "");
    assert_holds(&server.reload("reload failed"), &["no password_file"]);
    assert_eq!(join(&server.address, "").unwrap_err(), Error::PasswordNeeded);
    assert_holds(&server.call("GET /metrics").1, &[r#"reason="wrong_password"} 1"#]);
}

#[test]
fn a_password_file_that_is_no_good_is_named_with_the_cause() {
    let operator = Operator::new();
    for (contents, cause) in
        [(&b" \r\n"[..], "is empty"), (b"one\ntwo\n", "several lines"), (b"caf\xe9", "UTF-8")]
    {
        operator.write("password", contents);
        operator.fails("config --password-file password", &["--password-file", cause]);
    }
    operator.write("password", "short");
    assert_holds(&operator.run_and_hear("config --password-file password").1, &["can be guessed"]);
}

#[test]
fn every_command_takes_the_hosts_invitation_and_the_password() {
    let server = start_server(|config| config.password = pinhole::server::Password::new(PASSWORD));
    let mut friend = Operator::new();
    let start = |who: &Operator, words: &str| who.start(&format!("{words} --bind 127.0.0.1"));
    let create = format!("join {} --create --public --game g/1", address(&server));
    let host = start(&friend, &format!("{create} --password {PASSWORD}"));
    let line = host.printed("invite");
    host.printed("works only on this machine");
    let text = line.rsplit(' ').next().unwrap();
    let invitation: Invitation = text.parse().unwrap();
    assert!(invitation.key().is_some() && !text.contains("lait"), "{text}");

    assert_holds(&start(&friend, &format!("join {text}")).failure(), &["has a password"]);
    assert_holds(&start(&friend, &format!("join {}", &text[..60])).failure(), &["cut short"]);
    let doctor = format!("doctor {text} --no-port-mapping --json");
    let unasked = start(&friend, &doctor);
    friend.export("PINHOLE_PASSWORD", PASSWORD);
    let asked = start(&friend, &doctor);

    for words in [format!("join <{text}>"), format!("join {} --code {text}", address(&server))] {
        let guest = start(&friend, &format!("{words} --json"));
        let joined: Value = serde_json::from_str(&guest.printed("joined")).unwrap();
        assert_eq!(joined["invitation"], text);
    }
    start(&friend, &format!("list {text}")).printed(invitation.code().unwrap());
    unasked.printed(r#""admission":"needs_password""#);
    asked.printed(r#""admission":"admitted""#);

    let mut lost = start(&friend, &format!("join {}", address(&server)));
    lost.logged("no room is given");
    assert_eq!(lost.exit().code(), Some(2));
}

#[test]
fn an_invitation_pins_its_key_and_as_a_code_leads_no_game_to_another_server() {
    let (server, other) = (start_server(|_| ()), start_server(|_| ()));
    let host = Client::join(&address(&server), local(Options::room("Ada's den"))).unwrap();
    let invitation = host.invitation().unwrap();
    let text = invitation.to_string();
    let join = |server: &str, options| Client::join(server, local(options));

    let for_browsers = format!("webrtc://{}/fingerprint", address(&server));
    for server in ["", &text, &for_browsers] {
        assert_eq!(join(server, Options::code(&text)).unwrap().room().unwrap().name, "Ada's den");
    }
    let Err(Error::WrongServer(others_key)) = join(&address(&other), Options::code(&text)) else {
        panic!("the invitation has chosen the server, or pinned no key");
    };
    let moved = invitation.clone().with_server(&address(&other)).unwrap().to_string();
    assert_eq!(join(&moved, Options::create()).unwrap_err(), Error::WrongServer(others_key));
    let pinning = Options::invited(&invitation).server_key(others_key);
    assert!(matches!(join(&text, pinning), Err(Error::Invitation(_))));
    assert!(matches!(
        join(&address(&server), Options::code(&text[..40])),
        Err(Error::Invitation(_))
    ));
}
