//! Games that crash and come back with their tickets. An app that gets no more frames stands for the old process.

use aeronet_io::Session;
use aeronet_io::server::Server;
use aeronet_pinhole::{PinholePeer, PinholeRoom, SessionError};
use bevy::prelude::*;
use pinhole::{Event, Options};

use crate::support::*;

#[test]
fn a_restarted_guest_gets_a_fresh_session_and_none_of_the_old_ones_packets() {
    let pinhole = Pinhole::start();
    let (mut ada, mut crashed) = pair(&pinhole);
    run_until!([crashed], crashed.ticket().is_some());
    let (old_session, id) = (ada.entity::<Session>(), ada.the::<PinholePeer>().id);

    // Ada's frame sends between her client's learning of the restart and her next poll.
    let mut bo = guest(&pinhole, Options::code(ada.code()).ticket(crashed.ticket().unwrap()));
    run_until!([bo], {
        ada.send(b"stale");
        ada.world_mut().run_schedule(PostUpdate);
        bo.the::<PinholeRoom>().dropped_messages() > 0
    });
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);

    assert_eq!(ada.record().disconnects, [End::Session(SessionError::Restarted)]);
    assert_ne!(ada.entity::<Session>(), old_session);
    assert_eq!(ada.the::<PinholePeer>().id, id);
    exchange(&mut ada, &mut bo, b"fresh");
    assert!(bo.received().iter().all(|packet| packet == b"fresh"));
}

#[test]
fn a_restarted_host_ends_the_old_sessions_and_accepts_a_guest_who_was_waiting() {
    let pinhole = Pinhole::start();
    let (mut crashed, mut bo) = pair(&pinhole);
    run_until!([crashed], crashed.ticket().is_some());
    let mut cy = guest(&pinhole, Options::code(crashed.code()).name("Cy"));
    run_until!([cy], cy.count::<With<PinholePeer>>() == 1);

    let mut ada = host(&pinhole, Options::create().ticket(crashed.ticket().unwrap()));
    assert_eq!(ada.code(), crashed.code());
    run_until!([ada, bo, cy], bo.count::<With<Session>>() == 0 && cy.count::<With<Session>>() == 1);
    assert_eq!(bo.record().disconnects, [End::Session(SessionError::Restarted)]);
    assert_eq!(ada.the::<PinholePeer>().name, "Cy");
    exchange(&mut ada, &mut cy, b"fresh");
}

#[test]
fn a_matched_guest_comes_back_as_a_guest() {
    let pinhole = Pinhole::start();
    let matched =
        |options| app_with(PinholeRoom::open_or_connect(&pinhole.address, local(options)));
    let mut ada = matched(Options::quick_match());
    run_until!([ada], ada.count::<With<Server>>() == 1);
    let mut crashed = matched(Options::quick_match());
    run_until!([ada, crashed], crashed.count::<With<Session>>() == 1 && crashed.ticket().is_some());

    let mut bo = matched(Options::quick_match().ticket(crashed.ticket().unwrap()));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    assert_eq!(bo.client().id(), crashed.client().id());
    assert!(!ada.has_seen(|event| matches!(event, Event::MemberLeft { .. })));
    exchange(&mut ada, &mut bo, b"fresh");
}

#[test]
fn a_host_whose_seat_is_taken_with_its_ticket_is_closed() {
    let pinhole = Pinhole::start();
    let mut first = host(&pinhole, Options::create());
    run_until!([first], first.ticket().is_some());
    let _second = host(&pinhole, Options::create().ticket(first.ticket().unwrap()));
    run_until!([first], first.count::<With<Server>>() == 0);
    assert_eq!(first.record().closes, [End::Pinhole(pinhole::Error::Replaced)]);
}
