//! A gateway against clients in memory, on a virtual clock.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use webrtc_client::hello::{self, Hello};
use webrtc_client::{Client, stun};

use super::*;
use crate::crypto::{KeyPair, Random};
use crate::server::handoff::{Endpoint, WebRtcUpdate};
use crate::server::limits::Limits;
use crate::wire::MAX_DATAGRAM;
use crate::wire::drops::Dropped;

const SECOND: Duration = Duration::from_secs(1);

struct Bench {
    now: Instant,
    gateway: Gateway,
    updates: Sender<WebRtcUpdate>,
}

fn certificate() -> Certificate {
    Certificate::of(&KeyPair::new([7; 32]))
}

fn at(host: u16, port: u16) -> SocketAddr {
    let [high, low] = host.to_be_bytes();
    ([198, 18, high, low], port).into()
}

impl Bench {
    fn new(limits: Limits) -> Bench {
        let (now, (shared, updates)) = (Instant::now(), Shared::new(limits));
        let gateway = Gateway::new(now, 0, certificate(), shared.into(), Random::from_seed(0));
        Bench { now, gateway, updates }
    }

    fn tell(&self, update: WebRtcUpdate) {
        self.updates.send(update).unwrap();
    }

    fn packets(&mut self) -> Vec<Vec<u8>> {
        let packets = self.gateway.output().packets().map(|it| it.bytes.to_vec()).collect();
        self.gateway.output().clear_packets();
        packets
    }

    fn send(&mut self, from: SocketAddr, datagram: &[u8]) -> Vec<Vec<u8>> {
        self.gateway.handle_datagram(self.now, &from.into(), datagram);
        self.packets()
    }

    fn wait(&mut self, duration: Duration) -> Vec<Vec<u8>> {
        self.now += duration;
        self.gateway.advance(self.now);
        self.packets()
    }

    fn cookie(&mut self, from: SocketAddr, attempt: u64) -> Vec<u8> {
        let answers = self.send(from, &Hello::new(attempt, &[]).whole());
        hello::cookie_in(&answers[0]).unwrap().to_vec()
    }

    /// Whether a hello with its cookie earns the server's flight.
    fn starts(&mut self, from: SocketAddr) -> bool {
        let cookie = self.cookie(from, 1);
        self.send(from, &Hello::new(1, &cookie).whole()).iter().any(|it| hello::is_server_hello(it))
    }

    /// An open channel, and where the server sees it.
    fn connect(&mut self, from: SocketAddr) -> (Client, Endpoint) {
        let mut client = Client::new(self.now);
        client.exchange(self.now, |datagram| self.send(from, &datagram));
        client.send(self.now, b"first");
        client.exchange(self.now, |datagram| self.send(from, &datagram));
        (client, self.gateway.output().messages.pop().unwrap().0)
    }

    fn dropped(&self, reason: Dropped) -> u64 {
        self.gateway.stats().drops.get(reason)
    }

    fn refused(&self, refusal: Refusal) -> u64 {
        self.gateway.stats().refusals.get(refusal)
    }
}

/// Published games hold a fingerprint. If this fails, mend the code and never the test.
#[test]
fn the_certificate_of_a_key_never_changes() {
    assert_eq!(certificate().fingerprint(), "iY8IO_cUG3AYc4fk2f8Gjkk864uVhlHxZWKLagT8irw");
    let (client, _) = Bench::new(Limits::default()).connect(at(1, 1));
    assert_eq!(client.fingerprint, Some(certificate().fingerprint()));
    assert_ne!(Certificate::of(&KeyPair::new([8; 32])).fingerprint(), certificate().fingerprint());
}

#[test]
fn an_unproven_address_gets_no_more_than_it_has_sent_and_leaves_nothing_behind() {
    let (mut bench, ufrag) = (Bench::new(Limits::default()), stun::new_ufrag());
    let from: SocketAddr = "[2001:db8::1]:9".parse().unwrap();
    let check = stun::request(Some(&ufrag));
    assert_eq!(stun::mapped_address(&bench.send(from, &check)[0], Some(&ufrag)), Some(from));
    let shortest_check = stun::request(Some("pinhole1+"));
    for whole in [check, shortest_check, Hello::new(1, &[]).whole(), stun::request(None)] {
        for len in 0..=whole.len() {
            assert!(bench.send(from, &whole[..len]).concat().len() <= len);
        }
    }
    assert!(bench.send(from, &stun::request(Some("another+protocol"))).is_empty());
    assert!((0..20).all(|_| bench.wait(SECOND).is_empty()));
    assert_eq!(bench.gateway.stats().handshakes, 0);
}

#[test]
fn a_cookie_is_good_for_one_address_and_hello_and_not_for_long() {
    let mut bench = Bench::new(Limits::default());
    let cookie = bench.cookie(at(1, 1), 1);
    for (from, attempt) in [(at(2, 1), 1), (at(1, 2), 1), (at(1, 1), 2)] {
        assert!(bench.send(from, &Hello::new(attempt, &cookie).whole()).is_empty());
    }
    bench.wait(20 * SECOND);
    assert!(bench.send(at(1, 1), &Hello::new(1, &cookie).whole()).is_empty());
    assert_eq!((bench.dropped(Dropped::Forged), bench.gateway.stats().handshakes), (4, 0));
}

#[test]
fn a_hello_may_come_in_fragments_and_its_answer_is_repeated() {
    let mut bench = Bench::new(Limits::default());
    let answers = bench.send(at(1, 1), &Hello::new(1, &[]).fragment(0..40));
    let hello = Hello::new(1, hello::cookie_in(&answers[0]).unwrap());
    assert!(bench.send(at(1, 1), &hello.fragment(0..70)).is_empty());
    assert!(hello::is_server_hello(&bench.send(at(1, 1), &hello.fragment(70..200))[0]));
    assert!(hello::is_server_hello(&bench.wait(SECOND)[0]));
}

#[test]
fn checks_are_answered_only_on_the_first_pair_of_addresses() {
    let (mut bench, check) =
        (Bench::new(Limits::default()), stun::request(Some(&stun::new_ufrag())));
    let answers =
        [at(1, 1), at(2, 1), at(1, 2), at(1, 1)].map(|from| bench.send(from, &check).len());
    assert_eq!((answers, bench.dropped(Dropped::IceOtherPair)), ([1, 0, 0, 1], 2));
}

#[test]
fn a_plain_request_is_answered_only_while_its_address_has_a_link_and_not_without_end() {
    let mut bench = Bench::new(Limits::default());
    let request = stun::request(None);
    let answered = |bench: &mut Bench, host, count| {
        (0..count).filter(|_| !bench.send(at(host, 7), &request).is_empty()).count()
    };
    (1..=2).for_each(|port| bench.tell(WebRtcUpdate::Linked(at(1, port).into())));
    assert_eq!((answered(&mut bench, 1, 1100), answered(&mut bench, 2, 1)), (1000, 0));
    bench.tell(WebRtcUpdate::Unlinked(at(1, 1).into()));
    bench.wait(SECOND);
    assert_eq!(answered(&mut bench, 1, 200), 100);
    bench.tell(WebRtcUpdate::Unlinked(at(1, 2).into()));
    bench.wait(SECOND);
    assert_eq!(answered(&mut bench, 1, 1), 0);
    assert_eq!([Dropped::StunRate, Dropped::StunWithoutLink].map(|it| bench.dropped(it)), [200, 2]);
}

#[test]
fn a_banned_address_gets_no_handshake() {
    let mut bench = Bench::new(Limits::default());
    let bans = ["2001:db8::/32", "198.18.1.0/24", "198.18.1.7/32", "198.18.0.2/32"];
    bench.tell(WebRtcUpdate::Bans(bans.map(|it| it.parse().unwrap()).into()));
    let starts = [1, 2, 3, 256, 300, 511, 512].map(|host| bench.starts(at(host, 1)));
    assert_eq!(starts, [true, false, true, false, false, false, true]);
    assert!(!bench.starts("[2001:db8:5::1]:1".parse().unwrap()));
    assert_eq!((bench.refused(Refusal::Banned), bench.gateway.stats().handshakes), (5, 3));
}

#[test]
fn an_address_is_held_to_its_limits_and_takes_nothing_from_others() {
    let limits = Limits { address_joins_per_minute: 3, ..Limits::default() };
    let mut bench = Bench::new(Limits { address_webrtc_connections: 2, ..limits });
    assert_eq!([1, 2, 3].map(|port| bench.starts(at(1, port))), [true, true, false]);
    bench.tell(WebRtcUpdate::Limits(limits.into()));
    assert_eq!([3, 4].map(|port| bench.starts(at(1, port))), [true, false]);
    assert!(bench.starts(at(2, 1)));
    assert_eq!(
        [Refusal::AddressConnections, Refusal::AddressRate].map(|it| bench.refused(it)),
        [1, 1]
    );
}

#[test]
fn handshakes_are_limited_in_all_and_the_oldest_unfinished_one_makes_way() {
    let mut bench = Bench::new(Limits::default());
    let (mut open, _) = bench.connect(at(0, 1));
    let busy = (1..=100).filter(|&port| bench.starts(at(1, port))).count();
    let others = (2..=100).filter(|&host| bench.starts(at(host, 1))).count();
    assert_eq!((busy, others), (25, 25));
    for host in 200..500 {
        bench.wait(SECOND / 500);
        assert!(bench.starts(at(host, 1)));
    }
    assert_eq!((bench.gateway.stats().connections, bench.refused(Refusal::Failed)), (1 + 256, 94));
    open.send(bench.now, b"still here");
    open.exchange(bench.now, |datagram| bench.send(at(0, 1), &datagram));
    assert_eq!(bench.gateway.output().messages.len(), 1);
}

#[test]
fn a_connection_without_a_link_makes_way_or_is_closed_and_one_with_a_link_stays() {
    let mut bench = Bench::new(Limits { webrtc_connections: 2, ..Limits::default() });
    let [(_, linked), _] = [1, 2].map(|host| bench.connect(at(host, 1)));
    bench.tell(WebRtcUpdate::Linked(linked));
    assert!(!bench.starts(at(3, 1)));
    (0..2).for_each(|_| drop(bench.wait(SECOND)));
    let (mut newcomer, _) = bench.connect(at(3, 1));
    assert_eq!(bench.refused(Refusal::Connections), 2);

    for packet in Vec::from_iter((0..20).flat_map(|_| bench.wait(SECOND))) {
        newcomer.handle_datagram(bench.now, &packet);
    }
    assert!(newcomer.is_closed);
    assert_eq!((bench.gateway.stats().connections, bench.refused(Refusal::NoLink)), (1, 1));
    bench.gateway.send(bench.now, linked.stream.unwrap(), b"there");
    assert_eq!(bench.packets().len(), 1);
}

#[test]
fn a_new_connection_from_the_same_port_replaces_the_old_and_a_closed_one_is_forgotten() {
    let mut bench = Bench::new(Limits::default());
    let [(_, old), (mut client, new)] = [(); 2].map(|()| bench.connect(at(1, 1)));
    assert!(old.stream != new.stream && bench.gateway.stats().connections == 1);
    client.close(bench.now);
    client.exchange(bench.now, |datagram| bench.send(at(1, 1), &datagram));
    assert_eq!(bench.gateway.stats().connections, 0);
}

#[test]
fn messages_up_to_a_datagram_pass_both_ways_and_longer_ones_are_dropped() {
    let mut bench = Bench::new(Limits::default());
    let (mut client, endpoint) = bench.connect(at(1, 1));
    for len in (1..10).chain(1120..=MAX_DATAGRAM) {
        bench.now += SECOND / 60;
        let message = Vec::from_iter((0..len).map(|index| (index + len) as u8));
        bench.gateway.send(bench.now, endpoint.stream.unwrap(), &message);
        for packet in bench.packets().iter().rev() {
            assert!(packet.len() <= MAX_DATAGRAM);
            client.handle_datagram(bench.now, packet);
        }
        client.send(bench.now, &message);
        client.datagrams.make_contiguous().reverse();
        client.exchange(bench.now, |datagram| bench.send(at(1, 1), &datagram));
        assert_eq!(Vec::from_iter(client.messages.drain(..)), [&message[..]]);
        assert_eq!(std::mem::take(&mut bench.gateway.output().messages), [(endpoint, message)]);
    }
    client.send(bench.now, &[0; MAX_DATAGRAM + 1]);
    client.exchange(bench.now, |datagram| bench.send(at(1, 1), &datagram));
    assert!(bench.gateway.output().messages.is_empty() && bench.dropped(Dropped::Oversized) == 1);
}

/// The server sends 60 KB a second with a round trip of 200 ms, which is far more than a congestion window
/// would let through at this loss.
#[test]
fn a_loss_delays_no_other_message_and_nothing_is_sent_twice() {
    const FRAMES: usize = 600;
    const ONE_WAY: usize = 6;
    let mut bench = Bench::new(Limits::default());
    let (mut client, endpoint) = bench.connect(at(1, 1));
    bench.tell(WebRtcUpdate::Linked(endpoint));
    let (mut random, mut lost) = (Random::from_seed(1), [0, 0]);
    let mut survives = |way: usize, packet: &Vec<u8>, message_len| {
        let is_lost = random.u32().is_multiple_of(20);
        lost[way] += usize::from(is_lost && packet.len() > message_len);
        !is_lost
    };
    let mut on_the_way = [(); 2].map(|()| vec![Vec::<Vec<u8>>::new(); ONE_WAY]);
    let mut arrived = [0, 0];
    for frame in 0..FRAMES + ONE_WAY {
        let mut down = bench.wait(SECOND / 60);
        on_the_way[0][frame].iter().for_each(|packet| client.handle_datagram(bench.now, packet));
        down.extend(on_the_way[1][frame].iter().flat_map(|packet| bench.send(at(1, 1), packet)));
        let uploads = bench.gateway.output().messages.drain(..).map(|(_, message)| message);
        for (way, messages) in
            [client.messages.drain(..).collect(), Vec::from_iter(uploads)].iter().enumerate()
        {
            assert!(
                messages.len() <= 1 && messages.iter().all(|it| it[0] == (frame - ONE_WAY) as u8)
            );
            arrived[way] += messages.len();
        }
        if frame < FRAMES {
            bench.gateway.send(bench.now, endpoint.stream.unwrap(), &[frame as u8; 1000]);
            client.send(bench.now, &[frame as u8; 200]);
        }
        down.extend(bench.packets());
        on_the_way[0].push(down.into_iter().filter(|it| survives(0, it, 1000)).collect());
        on_the_way[1].push(client.datagrams.drain(..).filter(|it| survives(1, it, 200)).collect());
    }
    assert!(lost.iter().all(|&count| count > 10));
    assert_eq!(arrived, lost.map(|count| FRAMES - count));
}

#[test]
fn a_lost_message_is_given_up_so_that_the_browser_stops_reporting_the_gap() {
    let mut bench = Bench::new(Limits::default());
    let (mut client, endpoint) = bench.connect(at(1, 1));
    let mut acknowledgements = Vec::new();
    for frame in 0..60 {
        bench.wait(SECOND / 60);
        bench.gateway.send(bench.now, endpoint.stream.unwrap(), b"state");
        let packets = bench.packets().into_iter().filter(|_| frame != 3);
        packets.for_each(|packet| client.handle_datagram(bench.now, &packet));
        acknowledgements.push(client.datagrams.len());
        client.exchange(bench.now, |datagram| bench.send(at(1, 1), &datagram));
    }
    // While there is a gap it acknowledges each packet, and otherwise every second.
    assert_eq!(acknowledgements[4..8], [1; 4]);
    assert_eq!(acknowledgements[30..].iter().sum::<usize>(), 15);
}

/// An SCTP packet with so many copies of a chunk. No header field is checked.
fn bundle(chunk: &[u8], count: usize) -> Vec<u8> {
    [vec![0; 12], chunk.repeat(count)].concat()
}

#[test]
fn messages_in_bundles_cannot_fill_the_queues_to_the_other_threads() {
    let mut bench = Bench::new(Limits::default());
    let (mut client, endpoint) = bench.connect(at(1, 1));
    let whole_message = [&[0, 7, 0, 20][..], &[0; 12], b"junk"].concat();
    let mut flood = |bench: &mut Bench| {
        bench.wait(SECOND);
        (0..100).for_each(|_| client.send_record(bench.now, &bundle(&whole_message, 50)));
        client.exchange(bench.now, |datagram| bench.send(at(1, 1), &datagram));
        bench.gateway.output().messages.drain(..).count()
    };
    assert_eq!((flood(&mut bench), bench.dropped(Dropped::MemberRate)), (100, 4900));
    bench.tell(WebRtcUpdate::Linked(endpoint));
    assert_eq!(flood(&mut bench), 1051);
    let unlimited = Limits { member_messages_per_second: 0, ..Limits::default() };
    bench.tell(WebRtcUpdate::Limits(unlimited.into()));
    assert_eq!(flood(&mut bench), 5000);
    bench.tell(WebRtcUpdate::Unlinked(endpoint));
    assert_eq!(flood(&mut bench), 100);
}

#[test]
fn heartbeats_are_answered_but_make_no_echo_service() {
    let mut bench = Bench::new(Limits::default());
    let (mut client, _) = bench.connect(at(1, 1));
    let heartbeat = [&[4, 0, 3, 232][..], &[0; 996]].concat();
    bench.wait(SECOND);
    (0..100).for_each(|_| client.send_record(bench.now, &bundle(&heartbeat, 1)));
    let answers = client.datagrams.iter().flat_map(|datagram| bench.send(at(1, 1), datagram));
    assert_eq!((answers.count(), bench.dropped(Dropped::ControlRate)), (10, 90));
}

#[test]
fn all_that_webrtc_adds_to_the_servers_datagrams_is_billed() {
    let mut bench = Bench::new(Limits::default());
    let (_, endpoint) = bench.connect(at(1, 1));
    bench.wait(SECOND);
    bench.gateway.send(bench.now, endpoint.stream.unwrap(), &[0; 100]);
    assert_eq!(bench.gateway.output().unbilled(), 65);
    bench.packets();
    let check = stun::request(Some(&stun::new_ufrag()));
    bench.gateway.handle_datagram(bench.now, &at(2, 1).into(), &check);
    assert_eq!(bench.gateway.output().unbilled(), 28 + 64);
}
