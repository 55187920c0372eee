//! Apps that record what happens to them, and are run frame by frame.

mod server;

use std::time::{Duration, Instant};

use aeronet_io::connection::{DisconnectReason, Disconnected};
use aeronet_io::server::{CloseReason, Closed, Server};
use aeronet_io::{Session, anyhow};
use aeronet_pinhole::{
    PinholeClient, PinholePlugin, PinholeRoom, PinholeServer, RoomEvent, SessionError,
};
use bevy::ecs::query::QueryFilter;
use bevy::prelude::*;
use pinhole::{Client, Error, Event, Options, Ticket};

pub use server::Pinhole;

/// Nothing takes this long unless it is broken. It is less than a room's timeout, so no test can mistake
/// that for a leave.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Keeps a client from probing this machine's other addresses.
pub fn local(options: Options) -> Options {
    options.bind("127.0.0.1:0".parse().unwrap()).port_mapping(false).join_timeout(PATIENCE)
}

/// The reason of a `Disconnected` or a `Closed`.
#[derive(Debug, PartialEq)]
pub enum End {
    ByUser(String),
    ByPeer(String),
    Pinhole(Error),
    Session(SessionError),
}

impl End {
    fn of(error: &anyhow::Error) -> End {
        let session = error.downcast_ref().copied().map(End::Session);
        session.or(error.downcast_ref().cloned().map(End::Pinhole)).expect("a documented error")
    }
}

#[derive(Default, Resource)]
pub struct Record {
    pub disconnects: Vec<End>,
    pub closes: Vec<End>,
    pub events: Vec<Event>,
    pub sessions_opened: usize,
}

/// An app with only the IO layer, whose packets go to [`Received`].
pub fn bare_app() -> App {
    let mut app = App::new();
    app.add_plugins(PinholePlugin).init_resource::<Received>();
    app.add_systems(Update, |mut sessions: Query<&mut Session>, mut all: ResMut<Received>| {
        for mut session in &mut sessions {
            all.0.extend(session.recv.drain(..).map(|packet| packet.payload.to_vec()));
        }
    });
    recorded(app)
}

#[derive(Default, Resource)]
pub struct Received(Vec<Vec<u8>>);

pub fn recorded(mut app: App) -> App {
    app.init_resource::<Record>()
        .add_observer(|_: On<Add, Session>, mut it: ResMut<Record>| it.sessions_opened += 1)
        .add_observer(|on: On<RoomEvent>, mut it: ResMut<Record>| {
            it.events.push(on.event().event.clone())
        })
        .add_observer(|on: On<Disconnected>, mut it: ResMut<Record>| {
            it.disconnects.push(match &on.reason {
                DisconnectReason::ByUser(reason) => End::ByUser(reason.clone()),
                DisconnectReason::ByPeer(reason) => End::ByPeer(reason.clone()),
                DisconnectReason::ByError(error) => End::of(error),
            });
        })
        .add_observer(|on: On<Closed>, mut it: ResMut<Record>| {
            it.closes.push(match &on.reason {
                CloseReason::ByUser(reason) => End::ByUser(reason.clone()),
                CloseReason::ByError(error) => End::of(error),
            });
        });
    app.finish();
    app.cleanup();
    app
}

pub fn app_with(command: impl EntityCommand<Out = ()>) -> App {
    let mut app = bare_app();
    command.apply(app.world_mut().spawn_empty());
    app
}

/// Runs frames of these apps until the condition holds, which may use the same variables.
macro_rules! run_until {
    ([$($app:expr),*], $holds:expr) => {{
        let began = std::time::Instant::now();
        while !$holds {
            $($app.update();)*
            $crate::support::pause(began, stringify!($holds));
        }
    }};
}
pub(crate) use run_until;

#[track_caller]
pub fn pause(began: Instant, awaited: &str) {
    assert!(began.elapsed() < PATIENCE, "waited in vain until {awaited}");
    std::thread::sleep(Duration::from_millis(10));
}

pub fn host(pinhole: &Pinhole, options: Options) -> App {
    let mut host = app_with(PinholeServer::open(&pinhole.address, local(options.name("Ada"))));
    run_until!([host], host.count::<With<Server>>() == 1);
    host
}

pub fn guest(pinhole: &Pinhole, options: Options) -> App {
    app_with(PinholeClient::connect(&pinhole.address, local(options)))
}

/// The host Ada and her guest Bo, connected.
pub fn pair(pinhole: &Pinhole) -> (App, App) {
    let mut ada = host(pinhole, Options::create());
    let mut bo = guest(pinhole, Options::code(ada.code()).name("Bo"));
    run_until!([ada, bo], bo.count::<With<Session>>() == 1);
    (ada, bo)
}

pub trait Inspect {
    fn record(&self) -> &Record;
    fn received(&self) -> &[Vec<u8>];
    fn count<F: QueryFilter>(&mut self) -> usize;
    /// The only entity with this component.
    fn entity<C: Component>(&mut self) -> Entity;
    /// The only component of this type.
    fn the<C: Component>(&mut self) -> &C;
    fn send(&mut self, packet: &[u8]);

    fn code(&mut self) -> String {
        self.the::<PinholeRoom>().code().unwrap().into()
    }

    fn client(&mut self) -> &Client {
        self.the::<PinholeRoom>().client().unwrap()
    }

    fn ticket(&self) -> Option<Ticket> {
        self.record().events.iter().rev().find_map(|event| match event {
            Event::Ticket { ticket, .. } => Some(ticket.clone()),
            _ => None,
        })
    }

    fn has_seen(&self, is_it: impl Fn(&Event) -> bool) -> bool {
        self.record().events.iter().any(is_it)
    }
}

impl Inspect for App {
    fn record(&self) -> &Record {
        self.world().resource()
    }

    fn received(&self) -> &[Vec<u8>] {
        &self.world().resource::<Received>().0
    }

    fn count<F: QueryFilter>(&mut self) -> usize {
        self.world_mut().query_filtered::<(), F>().iter(self.world()).count()
    }

    fn entity<C: Component>(&mut self) -> Entity {
        self.world_mut().query_filtered::<Entity, With<C>>().single(self.world()).unwrap()
    }

    fn the<C: Component>(&mut self) -> &C {
        let entity = self.entity::<C>();
        self.world().get(entity).unwrap()
    }

    fn send(&mut self, packet: &[u8]) {
        let session = self.entity::<Session>();
        self.world_mut().get_mut::<Session>(session).unwrap().send.push(packet.to_vec().into());
    }
}

/// Sends until a packet has got through each way, since any one may be lost.
#[track_caller]
pub fn exchange(one: &mut App, other: &mut App, packet: &[u8]) {
    let began = Instant::now();
    while ![&*one, &*other].iter().all(|app| app.received().iter().any(|it| it == packet)) {
        for app in [&mut *one, &mut *other] {
            app.send(packet);
            app.update();
        }
        pause(began, "both have got the packet");
    }
}
