//! A request for a page of public rooms.

use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::{Client, Error, Event, ListedRoom, RoomPage};

use crate::background::{self, Request, Start};
use crate::failure::Failure;
use crate::{scene_tree, values};

/// A page of a game's public rooms, from `PinholeMultiplayerPeer.list_rooms()`.
///
/// ```gdscript
/// var list: PinholeRoomList = await peer.list_rooms("relay.example.org").completed
/// for room in list.rooms:
///     print(room.code, ": ", room.players, " of ", room.max_players)
/// ```
#[derive(GodotClass)]
#[class(no_init, tool)]
pub struct PinholeRoomList {
    base: Base<RefCounted>,
    /// The rooms of this page. Each has `code`, `players`, `max_players`, `locked`, `star`, `needs_secret`, and its
    /// listed `properties`, which strangers have chosen.
    #[var(no_set)]
    rooms: Array<VarDictionary>,
    /// How many rooms meet the filters, on all pages together.
    #[var(no_set)]
    total: i64,
    /// `OK`, or why there is no page.
    #[var(no_set)]
    error: Code,
    /// A sentence for the player if there is no page, and otherwise empty.
    #[var(no_set)]
    error_message: GString,
    /// `None` once it has completed.
    progress: Option<Progress>,
}

enum Progress {
    Refused(Failure),
    Starting(Start),
    Asking(Client),
}

#[godot_api]
impl PinholeRoomList {
    /// The page has come, or `error` says why not. This is emitted once, and never before the next frame.
    #[signal]
    fn completed(list: Gd<PinholeRoomList>);

    #[func(gd_self)]
    fn _on_process_frame(mut this: Gd<Self>, _keep_alive: Gd<Self>) {
        let Some(outcome) = this.bind_mut().advance() else { return };
        this.bind_mut().finish(outcome);
        if let Some(mut tree) = scene_tree() {
            tree.disconnect("process_frame", &Self::poller(&this));
        }
        this.signals().completed().emit(&this);
    }
}

impl PinholeRoomList {
    pub fn start(request: Result<Request, Failure>) -> Gd<PinholeRoomList> {
        let progress =
            request.map_or_else(Progress::Refused, |it| Progress::Starting(Start::spawn(it)));
        let list = Gd::from_init_fn(|base| PinholeRoomList {
            base,
            rooms: Array::new(),
            total: 0,
            error: Code::OK,
            error_message: GString::new(),
            progress: Some(progress),
        });
        match scene_tree() {
            Some(mut tree) => _ = tree.connect("process_frame", &Self::poller(&list)),
            None => godot_error!("A list of rooms needs a SceneTree, and will never complete."),
        }
        list
    }

    /// It holds a reference, since a script that only awaits the signal has none.
    fn poller(list: &Gd<Self>) -> Callable {
        list.callable("_on_process_frame").bind(vslice![*list])
    }

    fn advance(&mut self) -> Option<Result<RoomPage, Failure>> {
        self.progress = Some(match self.progress.take()? {
            Progress::Refused(failure) => return Some(Err(failure)),
            Progress::Starting(start) if start.is_finished() => match start.finish() {
                Ok(client) => Progress::Asking(client),
                Err(error) => return Some(Err(error.into())),
            },
            Progress::Asking(client) => {
                match std::iter::from_fn(|| client.poll()).find_map(outcome_of) {
                    Some(outcome) => {
                        background::discard(client);
                        return Some(outcome.map_err(Failure::from));
                    }
                    None => Progress::Asking(client),
                }
            }
            starting => starting,
        });
        None
    }

    fn finish(&mut self, outcome: Result<RoomPage, Failure>) {
        match outcome {
            Ok(page) => {
                (self.rooms, self.total) =
                    (page.rooms.iter().map(describe).collect(), page.total as i64)
            }
            Err(failure) => (self.error, self.error_message) = (failure.code, failure.sentence),
        }
    }
}

impl Drop for PinholeRoomList {
    fn drop(&mut self) {
        if let Some(Progress::Asking(client)) = self.progress.take() {
            background::discard(client);
        }
    }
}

fn outcome_of(event: Event) -> Option<Result<RoomPage, Error>> {
    match event {
        Event::Rooms { page, .. } => Some(Ok(page)),
        Event::Closed { error, .. } => Some(Err(error.unwrap_or(Error::NotInRoom))),
        _ => None,
    }
}

fn describe(room: &ListedRoom) -> VarDictionary {
    vdict! {
        "code" => room.code.as_str(),
        "players" => room.members,
        "max_players" => room.limit,
        "locked" => room.locked,
        "star" => room.is_star,
        "needs_secret" => room.needs_secret,
        "properties" => &values::dictionary(&room.properties),
    }
}
