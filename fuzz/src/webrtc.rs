//! The STUN and DTLS entry: strangers, proven addresses that break the rules, and a browser whose SCTP does.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use pinhole::internal::crypto::{KeyPair, Random};
use pinhole::internal::handoff::{Endpoint, WebRtcUpdate};
use pinhole::internal::webrtc::{Certificate, Gateway, Refusal, Shared};
use pinhole::internal::wire::MAX_DATAGRAM;
use pinhole::server::Limits;
use webrtc_client::hello::{self, Hello};
use webrtc_client::{Client, stun};

use crate::input::Input;
use crate::{Reached, Target};

pub const TARGET: Target = Target {
    name: "webrtc",
    run,
    depths: &[
        "check answered",
        "binding answered",
        "server hello",
        "handshake failed",
        "full",
        "open",
        "message",
        "reassembled",
        "delivered",
        "closed by the browser",
    ],
};

const MAX_CONNECTIONS: u32 = 3;

/// A handshake takes as long as a thousand other steps.
const MAX_HANDSHAKES: u64 = 6;

/// No stranger has this address, except where a step forges it.
const BROWSER: &str = "192.0.2.1:1000";

static CERTIFICATE: LazyLock<Certificate> =
    LazyLock::new(|| Certificate::of(&KeyPair::new([1; 32])));

struct World {
    now: Instant,
    gateway: Gateway,
    /// Those that have returned a cookie.
    proven: HashSet<SocketAddr>,
    /// The one address that has a link.
    linked: SocketAddr,
    /// Its connection, once a message has named it.
    browser: Option<Endpoint>,
    reached: Reached,
}

fn run(input: &[u8]) -> Reached {
    let (mut input, mut limits, now) = (Input(input), Limits::default(), Instant::now());
    limits.webrtc_connections = MAX_CONNECTIONS;
    let ((shared, updates), linked) = (Shared::new(limits), Input(&[]).address());
    updates.send(WebRtcUpdate::Linked(linked.into())).expect("it has a receiver");
    let gateway = Gateway::new(now, 0, CERTIFICATE.clone(), shared.into(), Random::from_seed(0));
    let (proven, reached) = Default::default();
    let (mut world, mut client) =
        (World { now, gateway, proven, linked, browser: None, reached }, None);
    while !input.is_empty() {
        world.step(&mut input, &mut client);
        assert!(world.gateway.stats().connections <= MAX_CONNECTIONS as usize);
    }
    (0..12).for_each(|_| drop(world.wait(Duration::from_secs(1))));
    let stats = world.gateway.stats();
    assert_eq!(stats.connections, 0, "a connection without a link has stayed");
    world.reach_if(stats.refusals.get(Refusal::Failed) > 0, "handshake failed");
    world.reach_if(stats.refusals.get(Refusal::Connections) > 0, "full");
    world.reached
}

impl World {
    fn step(&mut self, input: &mut Input<'_>, client: &mut Option<Client>) {
        let (now, may_shake) = (self.now, self.gateway.stats().handshakes < MAX_HANDSHAKES);
        match (input.below(10), client.as_mut().filter(|it| it.is_open)) {
            (0, _) => {
                let ufrag = input.flags()[0].then(stun::new_ufrag);
                let (from, request) = (input.address(), stun::request(ufrag.as_deref()));
                for answer in self.send(from, &damaged(input, request)) {
                    let state = if ufrag.is_some() { "check answered" } else { "binding answered" };
                    let mapped = stun::mapped_address(&answer, ufrag.as_deref());
                    self.reach_if(mapped == Some(from), state);
                }
            }
            (1, _) => drop(self.send(input.address(), &record(input))),
            (2, _) if may_shake => self.return_cookie(input),
            (3, None) if may_shake => {
                let (mut new, damaged_one) = (Client::new(now), input.byte());
                self.proven.insert(browser());
                let mut count = 0;
                new.exchange(now, |datagram| {
                    count += 1;
                    let bytes =
                        if count == damaged_one { damaged(input, datagram) } else { datagram };
                    self.send(browser(), &bytes)
                });
                self.reach_if(new.is_open, "open");
                (*client, self.browser) = (Some(new), None);
            }
            (4, Some(client)) => {
                let before = self.gateway.stats().connections;
                client.send_record(now, &sctp_packet(input));
                self.exchange(client);
                self.reach_if(self.gateway.stats().connections < before, "closed by the browser");
            }
            (5, Some(client)) => {
                client.send(now, &[input.bytes(), vec![0]].concat());
                self.exchange(client);
            }
            (6, Some(client)) => {
                let mut message = [input.bytes(), vec![0]].concat();
                message.truncate(MAX_DATAGRAM);
                let id = self.browser.and_then(|browser| browser.stream);
                id.inspect(|&id| self.gateway.send(now, id, &message));
                self.take_output().iter().for_each(|packet| client.handle_datagram(now, packet));
                self.reach_if(client.messages.drain(..).any(|it| it == message), "delivered");
            }
            (7, Some(_)) => {
                let before = self.gateway.stats().connections;
                self.send(browser(), &record(input));
                assert_eq!(self.gateway.stats().connections, before, "a forgery has closed it");
            }
            (8, _) => drop(self.send(input.address(), &input.bytes())),
            _ => drop(self.wait(input.duration())),
        }
    }

    fn return_cookie(&mut self, input: &mut Input<'_>) {
        let (from, attempt) = (input.address(), u64::from(input.byte()));
        let answers = self.send(from, &Hello::new(attempt, &[]).whole());
        let cookie = hello::cookie_in(&answers[0]).expect("every hello earns a cookie");
        self.proven.insert(from);
        let offer = damaged(input, hello::OFFER.to_vec());
        let (hello, cut) = (Hello { attempt, cookie, offer: &offer }, 68 + input.below(32));
        for fragment in [hello.fragment(0..cut), hello.fragment(cut..usize::MAX)] {
            let answers = self.send(from, &damaged(input, fragment));
            self.reach_if(answers.iter().any(|it| hello::is_server_hello(it)), "server hello");
        }
    }

    fn exchange(&mut self, client: &mut Client) {
        client.exchange(self.now, |datagram| self.send(browser(), &datagram));
    }

    /// Gives the answers.
    fn send(&mut self, from: SocketAddr, datagram: &[u8]) -> Vec<Vec<u8>> {
        self.gateway.handle_datagram(self.now, &from.into(), datagram);
        let strays = self.gateway.output().packets().filter(|it| it.to.remote != from);
        assert!(strays.into_iter().all(|it| self.proven.contains(&it.to.remote)));
        let own = self.gateway.output().packets().filter(|it| it.to.remote == from);
        let answers = Vec::from_iter(own.map(|it| it.bytes.to_vec()));
        let is_known = self.proven.contains(&from) || from.ip() == self.linked.ip();
        assert!(is_known || answers.concat().len() <= datagram.len(), "it amplifies");
        self.take_output();
        answers
    }

    fn wait(&mut self, duration: Duration) -> Vec<Vec<u8>> {
        self.now += duration;
        self.gateway.advance(self.now);
        assert!(self.gateway.deadline() > self.now, "it would spin");
        assert!(self.gateway.output().packets().all(|it| self.proven.contains(&it.to.remote)));
        self.take_output()
    }

    fn take_output(&mut self) -> Vec<Vec<u8>> {
        for (from, message) in std::mem::take(&mut self.gateway.output().messages) {
            assert!(from.remote == browser() && (1..=MAX_DATAGRAM).contains(&message.len()));
            self.browser = Some(from);
            self.reached.insert(if message.len() > 1200 { "reassembled" } else { "message" });
        }
        let packets = Vec::from_iter(self.gateway.output().packets().map(|it| it.bytes.to_vec()));
        assert!(packets.iter().all(|packet| packet.len() <= MAX_DATAGRAM));
        self.gateway.output().clear_packets();
        packets
    }

    fn reach_if(&mut self, is_so: bool, state: &'static str) {
        self.reached.extend(is_so.then_some(state));
    }
}

fn browser() -> SocketAddr {
    BROWSER.parse().expect("it is an address")
}

/// A zero leaves it whole.
fn damaged(input: &mut Input<'_>, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..input.below(4) {
        let at = input.below(bytes.len() + 1);
        let end = bytes.len().min(at + input.below(8));
        bytes.splice(at..end, input.bytes());
    }
    bytes
}

/// One or two DTLS records with any contents.
fn record(input: &mut Input<'_>) -> Vec<u8> {
    let mut datagram = Vec::new();
    for _ in 0..=input.below(2) {
        let (kind, epoch, number) = (20 + input.below(4) as u8, input.below(3) as u8, input.byte());
        let contents = input.bytes();
        datagram.extend([kind, 0xfe, 0xfd, 0, epoch, 0, 0, 0, 0, 0, number]);
        datagram.extend((contents.len() as u16).to_be_bytes().into_iter().chain(contents));
    }
    datagram
}

/// Chunks of any type, with small numbers, so that fragments meet.
fn sctp_packet(input: &mut Input<'_>) -> Vec<u8> {
    let mut packet = vec![0; 12];
    for _ in 0..=input.below(3) {
        let (kind, flags) = (input.one_of(&[0, 0, 0, 1, 3, 4, 6, 10, 130, 192, 255]), input.byte());
        let number = i32::from(input.byte().cast_signed()).to_be_bytes();
        let value = [&number[..], &input.bytes()].concat();
        packet.extend([kind, flags].into_iter().chain((4 + value.len() as u16).to_be_bytes()));
        packet.extend(value);
        packet.resize(packet.len().next_multiple_of(4), 0);
    }
    packet.truncate(1400);
    damaged(input, packet)
}
