//! Looking at one room, closing it, and removing a member.
//!
//! Names come in the path, or in the query. A browser cannot put every name in a path, since it takes
//! `..` for a folder however that is encoded.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::{Extension, Json};
use percent_encoding::percent_decode_str;

use super::cluster;
use super::failure::{Failure, answered, not_found};
use super::query::Query;
use super::state::{AdminState, Caller, change};
use crate::server::rendezvous::{Rendezvous, RoomView};
use crate::wire::Name;

pub(super) async fn show_by_path(
    State(state): State<Arc<AdminState>>,
    Path(room): Path<String>,
    query: Query,
) -> Result<Json<RoomView>, Failure> {
    show(&state, &room, query).await
}

pub(super) async fn show_by_query(
    State(state): State<Arc<AdminState>>,
    mut query: Query,
) -> Result<Json<RoomView>, Failure> {
    show(&state, &query.required("room")?, query).await
}

async fn show(state: &AdminState, room: &str, mut query: Query) -> Result<Json<RoomView>, Failure> {
    let name = in_game(state, query.game()?, room).await?;
    let name = name.ok_or_else(|| not_found("no such room"))?;
    let (name, asked) = (name.as_str(), name.as_str().to_owned());
    let room = match query.flag("paths") {
        true => state.queues.inquire(&asked).await,
        false => state.queues.ask(move |rendezvous| rendezvous.room(&asked)).await,
    };
    if let Some(room) = answered(room)? {
        return Ok(Json(room));
    }
    Err(match cluster::holder(state, name).await? {
        Some(node) => not_found(&format!("the room is on the node {node}; ask its admin routes")),
        None => not_found("no such room"),
    })
}

/// What the server knows this room by, if it can be one of that game.
async fn in_game(
    state: &AdminState,
    game: Option<Name>,
    room: &str,
) -> Result<Option<Name>, Failure> {
    let Ok(room) = Name::new(room) else { return Ok(None) };
    answered(state.queues.ask(move |it| it.room_in_game(game.as_ref(), &room)).await)
}

/// The path is split before it is decoded, so no name can turn a removal into a closure.
pub(super) async fn expel_by_path(
    State(state): State<Arc<AdminState>>,
    Extension(caller): Extension<Arc<Caller>>,
    uri: Uri,
    mut query: Query,
) -> Result<StatusCode, Failure> {
    let decode = |part| percent_decode_str(part).decode_utf8().map(Cow::into_owned);
    let parts = uri.path().split('/').skip(2).map(decode).collect::<Result<Vec<_>, _>>();
    let game = query.game()?;
    let (room, member) = match (parts.as_deref(), query.is_empty()) {
        (Ok([room]), true) => (room, None),
        (Ok([room, members, member]), true) if members == "members" => (room, Some(&**member)),
        _ => {
            let error = "use /rooms/ROOM or /rooms/ROOM/members/NAME, with each name \
                         percent-encoded: %2F for a slash, %3F for a question mark";
            return Err(Failure::new(StatusCode::BAD_REQUEST, error));
        }
    };
    expel(&state, &caller, game, room, member).await
}

/// Closing and removing are routes apart, so a forgotten parameter cannot turn one into the other.
pub(super) async fn expel_by_query(
    State(state): State<Arc<AdminState>>,
    Extension(caller): Extension<Arc<Caller>>,
    uri: Uri,
    mut query: Query,
) -> Result<StatusCode, Failure> {
    let (game, room) = (query.game()?, query.required("room")?);
    let member = (uri.path() == "/member").then(|| query.required("member")).transpose()?;
    if !query.is_empty() {
        let error = "use /room?room=ROOM or /member?room=ROOM&member=NAME, with each name \
                     percent-encoded: %26 for an ampersand";
        return Err(Failure::new(StatusCode::BAD_REQUEST, error));
    }
    expel(&state, &caller, game, &room, member.as_deref()).await
}

/// Removes the member, or without one closes the room.
async fn expel(
    state: &AdminState,
    caller: &Caller,
    game: Option<Name>,
    room: &str,
    member: Option<&str>,
) -> Result<StatusCode, Failure> {
    let no_such = || not_found(member.map_or("no such room", |_| "no such room or member"));
    let room = in_game(state, game, room).await?.ok_or_else(no_such)?;
    let member = member.map(|name| Name::new(name).map_err(|_| no_such())).transpose()?;
    let (names, by) = ((room.clone(), member), caller.address);
    let log = move |(room, member): &(Name, Option<Name>)| {
        let (game, room) = (room.game(), room.without_game());
        match member.as_ref().map(Name::as_str) {
            Some(member) => {
                tracing::info!(room = room.as_str(), game, member, %by, "member removed")
            }
            None => tracing::info!(room = room.as_str(), game, %by, "room closed"),
        }
    };

    let here = names.clone();
    let expel = move |rendezvous: &mut Rendezvous| {
        let (now, room) = (Instant::now(), here.0.as_str());
        let done = match &here.1 {
            Some(member) => rendezvous.remove_member(now, room, member.as_str()),
            None => rendezvous.close_room(now, room),
        };
        done.then(|| log(&here))
    };
    if change(state, expel).await?.is_some() {
        return Ok(StatusCode::NO_CONTENT);
    }
    cluster::holder(state, room.as_str()).await?.ok_or_else(no_such)?;
    let order = move |rendezvous: &mut Rendezvous| {
        rendezvous.order_expulsion(Instant::now(), &names.0, names.1.as_ref());
        log(&names);
        Some(())
    };
    change(state, order).await.map(|_| StatusCode::ACCEPTED)
}
