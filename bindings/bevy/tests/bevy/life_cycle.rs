//! How servers and sessions begin and end.

use std::sync::{Arc, Barrier};

use aeronet_io::connection::{DROP_DISCONNECT_REASON, Disconnect, Disconnected};
use aeronet_io::server::{Close, Server, ServerEndpoint};
use aeronet_io::{Session, SessionEndpoint};
use aeronet_pinhole::{
    MAX_REASON, PinholeClient, PinholePeer, PinholeRoom, PinholeServer, SessionError,
};
use bevy::prelude::*;
use pinhole::{Client, Error, Event, LeaveReason, Options};

use crate::support::*;

fn disconnect(app: &mut App, reason: &str) {
    let session = app.entity::<Session>();
    app.world_mut().trigger(Disconnect::new(session, reason));
    app.world_mut().flush();
    assert_eq!(app.count::<With<SessionEndpoint>>(), 0);
}

fn has_left(event: &Event) -> bool {
    matches!(event, Event::MemberLeft { reason: LeaveReason::Left, .. })
}

#[test]
fn endpoints_become_a_server_with_a_child_session_and_a_client_session() {
    let pinhole = Pinhole::start();
    let options = local(Options::create().name("Ada"));
    let mut ada = app_with(PinholeServer::open(&pinhole.address, options));
    assert_eq!(ada.count::<(With<ServerEndpoint>, Without<Server>)>(), 1);
    run_until!([ada], ada.count::<With<Server>>() == 1);

    let mut bo = guest(&pinhole, Options::code(ada.code()).name("Bo"));
    run_until!([bo], bo.count::<With<PinholePeer>>() == 1);
    assert_eq!(bo.count::<(With<SessionEndpoint>, Without<Session>)>(), 1);
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);

    assert_eq!(bo.the::<PinholePeer>().name, "Ada");
    assert_eq!(ada.the::<PinholePeer>().name, "Bo");
    let (server, session) = (ada.entity::<Server>(), ada.entity::<Session>());
    assert_eq!(ada.world().get(session), Some(&ChildOf(server)));
    assert_eq!(ada.the::<PinholeServer>().session(bo.client().id().unwrap()), Some(session));
}

#[test]
fn a_guests_reason_reaches_the_host_cut_at_a_character() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    disconnect(&mut bo, &"€".repeat(MAX_REASON));
    run_until!([ada], ada.has_seen(has_left));
    assert_eq!(ada.record().disconnects, [End::ByPeer("€".repeat(MAX_REASON / 3))]);
    assert_eq!((ada.count::<With<Server>>(), ada.count::<With<Session>>()), (1, 0));
}

#[test]
fn a_hosts_reason_reaches_the_guest_who_then_leaves_the_room() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    disconnect(&mut ada, "cheating");
    run_until!([ada, bo], ada.client().members().is_empty() && bo.count::<With<Session>>() == 0);
    assert_eq!(ada.record().disconnects, [End::ByUser("cheating".into())]);
    assert_eq!(bo.record().disconnects, [End::ByPeer("cheating".into())]);
}

#[test]
fn a_disconnected_guest_who_stays_is_removed_and_still_learns_why() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    disconnect(&mut ada, "idle");
    let removed = |it: &Event| matches!(it, Event::MemberLeft { reason: LeaveReason::Removed, .. });
    run_until!([ada], ada.has_seen(removed));
    bo.update();
    assert_eq!(bo.record().disconnects, [End::ByPeer("idle".into())]);
}

#[test]
fn a_guest_who_is_turned_away_never_has_a_session() {
    let pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create());
    ada.add_observer(crate::guide::turn_away);
    let mut mallory = guest(&pinhole, Options::code(ada.code()).name("Mallory"));
    run_until!([ada, mallory], mallory.count::<With<SessionEndpoint>>() == 0);
    assert_eq!(mallory.record().disconnects, [End::ByPeer("you are not invited".into())]);
    assert_eq!((ada.record().sessions_opened, mallory.record().sessions_opened), (0, 0));
}

#[test]
fn closing_a_server_gives_every_guest_its_reason() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    let mut cy = guest(&pinhole, Options::code(ada.code()));
    run_until!([ada, cy], cy.count::<With<Session>>() == 1);
    let server = ada.entity::<Server>();
    ada.world_mut().trigger(Close::new(server, "bedtime"));
    ada.world_mut().flush();
    assert_eq!(ada.count::<Or<(With<ServerEndpoint>, With<SessionEndpoint>)>>(), 0);
    assert_eq!(ada.record().closes, [End::ByUser("bedtime".into())]);
    for guest in [&mut bo, &mut cy] {
        run_until!([guest], guest.count::<With<Session>>() == 0);
        assert_eq!(guest.record().disconnects, [End::ByPeer("bedtime".into())]);
    }
}

#[test]
fn despawning_a_server_tells_its_guests() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    let server = ada.entity::<Server>();
    ada.world_mut().despawn(server);
    run_until!([bo], bo.count::<With<Session>>() == 0);
    assert_eq!(bo.record().disconnects, [End::ByPeer(DROP_DISCONNECT_REASON.into())]);
}

#[test]
fn an_app_has_told_everyone_by_the_time_that_it_has_exited() {
    // A headless runner drops the app. Winit's clears the world, and may then never return.
    let runners: [fn(&mut App); 2] = [|app| *app = App::empty(), |app| app.world_mut().clear_all()];
    for exit in runners {
        let mut pinhole = Pinhole::start();
        let mut ada = host(&pinhole, Options::create().relay_only(true));
        let slow = Options::code(ada.code()).simulate("latency=50ms".parse().unwrap());
        let mut bo = guest(&pinhole, slow);
        run_until!([ada, bo], bo.count::<With<Session>>() == 1);
        exit(&mut bo);
        // Whatever a thread of Bo's might still send cannot arrive now, as if its process had ended.
        pinhole.kill();
        run_until!([ada], ada.count::<With<Session>>() == 0);
        assert_eq!(ada.record().disconnects, [End::ByPeer(DROP_DISCONNECT_REASON.into())]);
    }
}

#[test]
fn frames_go_on_while_a_start_is_held_up_and_after_it_is_cancelled() {
    let (pinhole, barrier) = (Pinhole::start(), Arc::new(Barrier::new(2)));
    let theirs = barrier.clone();
    let mut bo = app_with(PinholeClient::connect(&pinhole.address, move || {
        theirs.wait();
        theirs.wait();
        local(Options::room("lobby"))
    }));
    bo.update();
    barrier.wait();
    bo.update();
    let session = bo.entity::<SessionEndpoint>();
    bo.world_mut().trigger(Disconnect::new(session, "cancelled"));
    bo.update();
    barrier.wait();
    assert_eq!(bo.count::<With<PinholeRoom>>(), 0);
    assert_eq!(bo.record().disconnects, [End::ByUser("cancelled".into())]);
}

#[test]
fn no_frame_waits_for_a_leave_that_nobody_answers() {
    let mut pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create().relay_only(true));
    let mut bo = guest(&pinhole, Options::code(ada.code()));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    pinhole.kill();
    let began = std::time::Instant::now();
    disconnect(&mut bo, "bye");
    bo.update();
    let frame = began.elapsed();
    drop(bo);
    assert!(frame < began.elapsed() / 2, "{frame:?} of {:?}", began.elapsed());
}

#[test]
fn a_guest_can_reconnect_under_its_name_from_the_observer_of_its_disconnect() {
    let pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create());
    let (address, options) = (pinhole.address.clone(), local(Options::code(ada.code()).name("Bo")));
    let mut bo = guest(&pinhole, options.clone().simulate("latency=100ms".parse().unwrap()));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    bo.add_observer(move |_: On<Disconnected>, mut commands: Commands| {
        commands.spawn_empty().queue(PinholeClient::connect(&address, options.clone()));
    });
    let session = bo.entity::<Session>();
    bo.world_mut().trigger(Disconnect::new(session, "again"));
    run_until!([ada, bo], bo.record().sessions_opened == 2);
    assert_eq!(bo.record().disconnects, [End::ByUser("again".into())]);
}

#[test]
fn a_failure_to_join_ends_the_entity_with_pinholes_error() {
    let pinhole = Pinhole::start();
    for (code, error) in [("K7Q-M2X-PD9", Error::NoSuchRoom), ("no code", Error::NotACode)] {
        let mut bo = guest(&pinhole, Options::code(code));
        run_until!([bo], bo.count::<With<PinholeRoom>>() == 0);
        assert_eq!(bo.record().disconnects, [End::Pinhole(error)]);
    }

    let first = local(Options::quick_match().host());
    let _first = Client::join(&pinhole.address, first).unwrap();
    let _named = Client::join(&pinhole.address, local(Options::room("taken").host())).unwrap();
    for (options, end) in [
        (Options::room("taken"), End::Pinhole(Error::HostTaken)),
        (Options::quick_match(), End::Session(SessionError::NotHost)),
    ] {
        let mut ada = app_with(PinholeServer::open(&pinhole.address, local(options)));
        run_until!([ada], ada.count::<With<PinholeRoom>>() == 0);
        assert_eq!(ada.record().closes, [end]);
    }
}
