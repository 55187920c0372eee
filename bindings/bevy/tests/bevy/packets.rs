//! What a session carries, and what it tells of its path.

use std::time::Duration;

use aeronet_io::Session;
use aeronet_io::connection::PeerAddr;
use aeronet_io::packet::PacketRtt;
use aeronet_pinhole::{CONTROL_CHANNEL, MTU, PinholePeer, PinholeRoom};
use bevy::prelude::*;
use pinhole::{Client, Event, Options, Via};

use crate::support::*;

#[test]
fn packets_up_to_the_mtu_go_out_in_their_frame_and_are_counted() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    assert_eq!(bo.the::<Session>().mtu(), MTU);
    for len in [MTU + 1, 0, MTU] {
        bo.send(&vec![7; len]);
    }
    bo.update();
    run_until!([ada], ada.received().len() >= 2);
    let mut received = ada.received().to_vec();
    received.sort();
    assert_eq!(received, [vec![], vec![7; MTU]]);
    let (sent, got) = (bo.the::<Session>().stats, ada.the::<Session>().stats);
    assert_eq!((sent.packets_sent.0, sent.bytes_sent.0), (2, MTU));
    assert_eq!((got.packets_recv.0, got.bytes_recv.0), (2, MTU));
}

#[test]
fn a_direct_path_shows_with_the_peers_address() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    run_until!([ada, bo], ada.the::<PinholePeer>().path.via == Via::Direct);
    assert_eq!(Some(ada.the::<PeerAddr>().0), ada.the::<PinholePeer>().path.address);
    exchange(&mut ada, &mut bo, b"direct");
}

#[test]
fn a_relayed_path_shows_with_its_round_trip_and_no_address() {
    let pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create());
    let far = Options::code(ada.code()).simulate("latency=60ms".parse().unwrap());
    let mut bo = guest(&pinhole, far.relay_only(true));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    exchange(&mut ada, &mut bo, b"relayed");
    run_until!([ada, bo], ada.the::<PacketRtt>().0 >= Duration::from_millis(100));
    assert_eq!(ada.the::<PinholePeer>().path.via, Via::Relay);
    assert_eq!(ada.count::<With<PeerAddr>>(), 0);
}

#[test]
fn messages_of_no_session_are_dropped_and_counted() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    let stranger = Client::join(&pinhole.address, local(Options::code(ada.code()))).unwrap();
    for sender in [&stranger, bo.client()] {
        // Too short, and then under another session's id.
        sender.broadcast(b"ab").unwrap();
        sender.broadcast(b"abcd packet").unwrap();
        // Empty, too short, of an unknown type, and another session's end.
        for message in [&b""[..], b"\0ab", b"\x09abcd", b"\x02abcd\xff"] {
            sender.broadcast_reliable(CONTROL_CHANNEL, message).unwrap();
        }
    }
    // A second request to connect.
    bo.client().broadcast_reliable(CONTROL_CHANNEL, b"\0abcd").unwrap();
    run_until!([ada], ada.the::<PinholeRoom>().dropped_messages() == 13);
    assert!(ada.received().is_empty());
    assert!(!ada.has_seen(|event| matches!(event, Event::Message { .. })));
    assert_eq!((ada.record().sessions_opened, ada.record().disconnects.len()), (1, 0));
    exchange(&mut ada, &mut bo, b"still here");
}
