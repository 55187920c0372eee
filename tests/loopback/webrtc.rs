//! Members on data channels, as browsers are. The gateway's own tests hold it to its bounds and limits.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use pinhole::internal::member::without_udp;
use pinhole::server::Server;
use pinhole::{Client, Event, MAX_UNSPLIT_MESSAGE, Member, Via};
use webrtc_client::{Channel, stun};

use crate::operator::*;
use crate::site::*;
use crate::support::*;

/// Long enough for several tries at a connection that is meant to be refused.
const REFUSED_AFTER: Duration = Duration::from_millis(400);

struct Browser {
    channel: Channel,
    member: Member,
}

fn host(number: u8) -> IpAddr {
    [127, 0, 20, number].into()
}

impl Browser {
    fn join(from: IpAddr, server: SocketAddr, name: &str) -> Browser {
        let options = without_udp(options("r", name));
        let member = Member::new(Instant::now(), &[server], &[], &options).unwrap();
        let mut browser =
            Browser { channel: Channel::open(from, server, PATIENCE).unwrap(), member };
        browser.run_until(|it| it.member.id().is_some());
        browser
    }

    fn run_until(&mut self, mut holds: impl FnMut(&mut Browser) -> bool) {
        let started = Instant::now();
        while !holds(self) {
            assert!(started.elapsed() < PATIENCE, "gave up waiting");
            self.member.advance(Instant::now());
            while let Some(transmit) = self.member.poll_transmit() {
                self.channel.client.send(Instant::now(), &transmit.bytes);
            }
            self.channel.turn();
            for mut message in self.channel.client.messages.drain(..) {
                self.member.handle_websocket(Instant::now(), &mut message);
            }
        }
    }
}

fn refusals(server: &Server, reason: &str) -> f64 {
    metric(server, &format!("pinhole_webrtc_refusals_total{{reason=\"{reason}\"}}"))
}

fn mapped_address(socket: &UdpSocket, server: &Server, timeout: Duration) -> Option<SocketAddr> {
    socket.set_read_timeout(Some(timeout)).unwrap();
    socket.send_to(&stun::request(None), server.addresses()[0]).unwrap();
    let mut answer = [0; 100];
    socket.recv(&mut answer).ok().map(|len| stun::mapped_address(&answer[..len], None).unwrap())
}

#[test]
fn a_browser_plays_with_a_native_member_through_the_relay_and_is_shown_as_webrtc() {
    let server = start_server(|_| ());
    let native = Client::join(&address(&server), options("r", "native")).unwrap();
    let mut browser = Browser::join(host(1), server.addresses()[0], "browser");
    let fingerprint = browser.channel.client.fingerprint.clone().unwrap();
    assert_eq!(server.webrtc_addresses(), [format!("webrtc://{}/{fingerprint}", address(&server))]);
    browser.run_until(|it| it.member.members().len() == 1 && native.members().len() == 1);

    let message = [7; MAX_UNSPLIT_MESSAGE];
    native.broadcast(&message).unwrap();
    browser.member.broadcast(Instant::now(), &message).unwrap();
    browser.run_until(|it| {
        std::iter::from_fn(|| it.member.poll_event()).any(
            |event| matches!(event, Event::Message { data, via: Via::Relay, .. } if data == message),
        )
    });
    assert_eq!(next_message(&native), message);

    let seen = server.room("r").unwrap().members.into_iter().find(|it| it.name == "browser");
    assert_eq!(seen.map(|it| (it.transport, it.address)), Some(("webrtc", (host(1), 0).into())));
    for (name, count) in [
        ("pinhole_members{transport=\"webrtc\"}", 1.0),
        ("pinhole_members{transport=\"udp\"}", 1.0),
        ("pinhole_members{transport=\"websocket\"}", 0.0),
        ("pinhole_webrtc_connections", 1.0),
        ("pinhole_webrtc_handshakes_total", 1.0),
        ("pinhole_drops_total{reason=\"wrong_version\"}", 0.0),
    ] {
        assert_eq!(metric(&server, name), count, "{name}");
    }
}

#[test]
fn a_link_moves_to_a_new_connection() {
    let server = start_server(|_| ());
    let mut browser = Browser::join(host(2), server.addresses()[0], "browser");
    browser.channel = Channel::open(host(3), server.addresses()[0], PATIENCE).unwrap();
    browser.run_until(|_| server.room("r").unwrap().members[0].address.ip() == host(3));
    assert_eq!(metric(&server, "pinhole_joins_total"), 1.0);

    let [former, present] = [2, 3].map(|number| UdpSocket::bind((host(number), 0)).unwrap());
    assert_eq!(mapped_address(&present, &server, PATIENCE), present.local_addr().ok());
    assert_eq!(mapped_address(&former, &server, REFUSED_AFTER), None);
}

#[test]
fn a_stopping_server_tells_the_member_to_resume_and_then_closes_the_connection() {
    let server = start_server(|_| ());
    let Browser { mut channel, mut member } =
        Browser::join(host(4), server.addresses()[0], "browser");
    drop(server);
    wait_until("the connection closes", || {
        channel.turn();
        channel.client.is_closed
    });
    // The member's clock does not run, so only the server's word can tell it.
    for mut message in channel.client.messages {
        member.handle_websocket(Instant::now(), &mut message);
    }
    assert!(std::iter::from_fn(|| member.poll_event()).any(|event| event == Event::ServerLost));
}

#[test]
fn a_wildcard_answers_from_the_address_that_was_dialled() {
    let server = start_server(|config| config.listen = vec!["0.0.0.0:0".parse().unwrap()]);
    let dialled = (host(200), server.addresses()[0].port()).into();
    Browser::join(host(5), dialled, "browser");
}

#[test]
fn a_native_members_address_gets_stun_answers_until_it_leaves() {
    let server = start_server(|_| ());
    let socket = UdpSocket::bind((host(6), 0)).unwrap();
    let member = Client::join(&address(&server), options("r", "A").bind((host(6), 0).into()));
    assert_eq!(mapped_address(&socket, &server, PATIENCE), socket.local_addr().ok());
    drop(member);
    wait_until("it is refused", || {
        mapped_address(&socket, &server, Duration::from_millis(50));
        metric(&server, "pinhole_drops_total{reason=\"stun_without_link\"}") > 0.0
    });
}

#[test]
fn a_ban_and_a_reloaded_limit_keep_connections_out() {
    let mut site = Site::at("127.0.0.1");
    let server = site.start();
    let is_refused = |from, reason| {
        wait_until(reason, || {
            assert!(Channel::open(from, server.addresses()[0], REFUSED_AFTER).is_err());
            refusals(&server, reason) > 0.0
        });
    };
    let _member = Browser::join(host(7), server.addresses()[0], "browser");
    assert_eq!(call(&server, &format!("PUT /bans/{}", host(8)), &[]).0 / 100, 2);
    is_refused(host(8), "banned");

    site.config.limits.webrtc_connections = 1;
    server.reload(&site.config).unwrap();
    is_refused(host(9), "webrtc_connections");
    assert_eq!(metric(&server, "pinhole_webrtc_handshakes_total"), 1.0);
}

#[test]
fn a_websocket_that_asks_is_first_told_the_addresses() {
    let first_message = |server: &Server, path: &str| {
        let (mut socket, _) =
            tungstenite::connect(format!("ws://{}{path}", address(server))).unwrap();
        socket.send(tungstenite::Message::Ping("".into())).unwrap();
        let first = socket.read().unwrap();
        first.is_text().then(|| first.to_string())
    };
    let server = start_server(|_| ());
    assert_eq!(first_message(&server, "/?a=1&webrtc"), Some(server.webrtc_addresses().concat()));
    assert_eq!(first_message(&server, "/webrtc?nowebrtc"), None);
    let url = format!("ws://{}/?webrtc", address(&server)).parse().unwrap();
    let proxied = tungstenite::ClientRequestBuilder::new(url).with_header("X-Forwarded-For", "::2");
    let told = tungstenite::connect(proxied).unwrap().0.read().unwrap().to_string();
    assert_eq!(told, server.webrtc_addresses().concat().replace("127.0.0.1", "0.0.0.0"));

    let advertised = ["192.0.2.1:5", "[2001:db8::1]:6"];
    let server = start_server(|it| it.advertise = advertised.map(|it| it.parse().unwrap()).into());
    let fingerprint = get_json(&server, "/key")["webrtc_fingerprint"].as_str().unwrap().to_owned();
    let expected = advertised.map(|address| format!("webrtc://{address}/{fingerprint}"));
    assert_eq!(first_message(&server, "/?webrtc=1"), Some(expected.join(" ")));

    let server = start_server(|config| config.webrtc = false);
    assert_eq!(first_message(&server, "/?webrtc"), None);
    assert!(Channel::open(host(10), server.addresses()[0], REFUSED_AFTER).is_err());
}

#[test]
fn the_log_and_pinhole_key_give_the_same_address() {
    let operator = Operator::new();
    let server = operator.serve("--state-dir state");
    let logged = server.process.logged("webrtc://");
    let fingerprint = logged.rsplit('/').next().unwrap();
    for (host, written) in [
        ("192.0.2.1", "192.0.2.1:7840"),
        ("2001:db8::1", "[2001:db8::1]:7840"),
        ("[2001:db8::1]:80", "[2001:db8::1]:80"),
        ("relay.example.org:9", "relay.example.org:9"),
    ] {
        let printed = operator.run(&format!("key --state-dir state --webrtc-host {host}"));
        assert_eq!(printed, format!("webrtc://{written}/{fingerprint}"));
    }
    let asking = format!("key --admin {} --webrtc-host a:1", server.admin);
    assert_eq!(operator.run_and_hear(&asking).0, format!("webrtc://a:1/{fingerprint}\n"));
    for host in ["https://a", "a/b", "a:0", "a:99999", "user@a"] {
        let mut refused = operator.start(&format!("key --state-dir state --webrtc-host {host}"));
        assert_holds(&refused.logged("error: "), &["HOST:PORT"]);
        assert!(!refused.exit().success());
    }
}
