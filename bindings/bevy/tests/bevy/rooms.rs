//! The rest of the client, as the ECS reaches it.

use aeronet_io::Session;
use aeronet_io::connection::UNKNOWN_DISCONNECT_REASON;
use aeronet_pinhole::{LeftRoom, PinholeClient, PinholeRoom, SessionError};
use bevy::ecs::system::RunSystemOnce;
use bevy::prelude::*;
use pinhole::{Error, Event, Options};

use crate::support::*;

#[test]
fn a_guest_waits_in_a_named_room_for_its_host() {
    let pinhole = Pinhole::start();
    let mut bo = guest(&pinhole, Options::room("lobby"));
    run_until!([bo], bo.the::<PinholeRoom>().name().is_some());
    let mut ada = host(&pinhole, Options::room("lobby"));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    assert_eq!(ada.the::<PinholeRoom>().code(), None);
    exchange(&mut ada, &mut bo, b"hello");
}

#[test]
fn a_friend_needs_only_the_invitation_and_the_password() {
    let pinhole = Pinhole::with_password("correct horse");
    let mut ada = host(&pinhole, Options::create().password("correct horse"));
    let text = ada.the::<PinholeRoom>().invitation().unwrap().to_string();
    let [mut bo, mut cy] = ["correct horse", "wrong"].map(|password| {
        app_with(PinholeClient::connect(&text, local(Options::code(&text).password(password))))
    });
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    run_until!([cy], cy.count::<With<PinholeRoom>>() == 0);
    assert_eq!(cy.record().disconnects, [End::Pinhole(Error::WrongPassword)]);
}

#[test]
fn properties_reliable_messages_and_the_lock_work_beside_the_sessions() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    bo.add_observer(crate::guide::on_room_event);
    let started: Result = ada.world_mut().run_system_once(crate::guide::start_round).unwrap();
    started.unwrap();
    ada.client().broadcast_reliable(0, b"chat").unwrap();
    let is_chat = |it: &Event| matches!(it, Event::Message { data, .. } if data == b"chat");
    let is_map = |it: &Event| matches!(it, Event::Property { key, .. } if key == "map");
    let is_lock = |it: &Event| matches!(it, Event::Room { room, .. } if room.locked);
    run_until!([bo], bo.has_seen(is_chat) && bo.has_seen(is_map) && bo.has_seen(is_lock));

    let mut cy = guest(&pinhole, Options::code(ada.code()));
    run_until!([cy], cy.count::<With<PinholeRoom>>() == 0);
    assert_eq!(cy.record().disconnects, [End::Pinhole(Error::Locked)]);
}

#[test]
fn removing_a_member_ends_its_session_on_both_sides() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    ada.client().remove(bo.client().id().unwrap()).unwrap();
    run_until!([ada, bo], ada.count::<With<Session>>() + bo.count::<With<Session>>() == 0);
    assert_eq!(ada.record().disconnects, [End::Session(SessionError::Removed)]);
    assert_eq!(bo.record().disconnects, [End::Pinhole(Error::Removed)]);
}

#[test]
fn a_list_of_rooms_is_an_event_and_then_its_entity_goes() {
    #[derive(Resource)]
    struct Left(Option<Error>);

    let pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create().public(true));
    let mut browser = app_with(PinholeRoom::join(&pinhole.address, local(Options::list())));
    browser.add_observer(|left: On<LeftRoom>, mut commands: Commands| {
        commands.insert_resource(Left(left.error.clone()));
    });
    run_until!([browser], browser.count::<With<PinholeRoom>>() == 0);
    assert_eq!(browser.world().resource::<Left>().0, None);
    let [Event::Rooms { page, .. }] = &browser.record().events[..] else { panic!("no list") };
    assert_eq!(Vec::from_iter(page.rooms.iter().map(|room| room.code.clone())), [ada.code()]);
}

#[test]
fn a_secret_from_a_closure_admits_only_those_who_know_it() {
    let pinhole = Pinhole::start();
    let mut ada = host(&pinhole, Options::create().secret("five or more random words"));
    let (mut bo, code) = (bare_app(), ada.code());
    let (commands, secret) = (&mut bo.world_mut().commands(), "five or more random words".into());
    crate::guide::join_in_secret(commands, &pinhole.address, local(Options::code(&code)), secret);
    bo.world_mut().flush();
    let mut cy = guest(&pinhole, Options::code(code));
    run_until!(
        [ada, bo, cy],
        bo.count::<With<Session>>() == 1 && cy.count::<With<PinholeRoom>>() == 0
    );
    assert_eq!(cy.record().disconnects, [End::Pinhole(Error::WrongSecret)]);
    exchange(&mut ada, &mut bo, b"sealed");
}

#[test]
fn leaving_through_the_client_ends_the_session_and_the_server() {
    let pinhole = Pinhole::start();
    let (mut ada, mut bo) = pair(&pinhole);
    bo.client().leave();
    run_until!([ada, bo], ada.count::<With<Session>>() + bo.count::<With<Session>>() == 0);
    assert_eq!(ada.record().disconnects, [End::ByPeer(UNKNOWN_DISCONNECT_REASON.into())]);
    assert_eq!(bo.record().disconnects, [End::ByUser("left the room".into())]);
    ada.client().leave();
    run_until!([ada], ada.count::<With<PinholeRoom>>() == 0);
    assert_eq!(ada.record().closes, [End::ByUser("left the room".into())]);
}
