//! The table of routes, and those that concern rooms and health.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router, middleware};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};

use super::failure::{Failure, answered, not_found};
use super::guesses::GuessLimiter;
use super::room_query::RoomQuery;
use super::state::{AdminState, Caller, change};
use super::{bans, cluster, guard, metrics, reload};
use crate::server::rendezvous::cluster::ClusterView;
use crate::server::rendezvous::{Rendezvous, RoomSummary, RoomView};
use crate::wire::Name;

#[derive(Serialize)]
struct RoomList {
    rooms: Vec<RoomSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterView>,
}

pub(super) fn all(state: Arc<AdminState>) -> Router {
    let guesses = Arc::new(Mutex::new(GuessLimiter::new(Instant::now())));
    Router::new()
        .route("/healthz", get(health))
        .route("/key", get(key))
        .route("/metrics", get(metrics::metrics))
        .route("/stats", get(metrics::stats))
        .route("/rooms", get(rooms))
        .route("/rooms/{*name}", get(room).delete(expel))
        .route("/bans", get(bans::list))
        .route("/bans/{*network}", put(bans::add).delete(bans::lift))
        .route("/cluster", get(cluster::show))
        .route("/drain", post(cluster::drain))
        .route("/reload", post(reload::reload))
        .fallback(async || {
            not_found("no such route; try /healthz, /metrics, /stats, /rooms, /bans or /cluster")
        })
        .method_not_allowed_fallback(async || {
            let error =
                "the route does not take this method; the Allow header names those it takes";
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, error)
        })
        .layer(middleware::from_fn_with_state((state.clone(), guesses), guard::guard))
        .with_state(state)
}

/// Healthy means that the control thread and every shard answer, and that players should be sent
/// here. A node without its directory still serves its rooms, so that is no reason to restart it.
/// Nor is a failing disk: a restart would lose the very changes that have not been written.
async fn health(State(state): State<Arc<AdminState>>) -> Result<Response, Failure> {
    answered(state.queues.counters().await)?;
    let unfit = |error: &str| Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, error));
    match cluster::view(&state).await? {
        Some(cluster) if cluster.draining => return unfit("this node is draining"),
        Some(cluster) if !state.status.is_ready.load(Relaxed) => {
            return match cluster.directory.error {
                Some(cause) => unfit(&format!("this node cannot join its cluster yet: {cause}")),
                None => unfit("this node is joining its cluster"),
            };
        }
        _ => {}
    }
    let files = state.store.write_statuses().into_iter();
    let failing: Vec<_> = files.filter(|file| file.error.is_some()).map(|file| file.name).collect();
    Ok(match failing.is_empty() {
        true => "ok\n".into_response(),
        false => Json(json!({ "status": "degraded", "failing_writes": failing })).into_response(),
    })
}

async fn key(State(state): State<Arc<AdminState>>) -> Json<Value> {
    let fingerprint = state.status.webrtc.as_ref().map(|it| it.certificate.fingerprint());
    let public_key = state.status.public_key.to_string();
    Json(json!({ "public_key": public_key, "webrtc_fingerprint": fingerprint }))
}

async fn rooms(
    State(state): State<Arc<AdminState>>,
    RawQuery(query): RawQuery,
) -> Result<Json<RoomList>, Failure> {
    let game = RoomQuery::parse(query.as_deref())?.game.map(|game| game.as_str().to_owned());
    let list = move |it: &mut Rendezvous| {
        let mut rooms = it.rooms();
        rooms.retain(|room| game.is_none() || room.game == game);
        RoomList { rooms, cluster: it.cluster() }
    };
    answered(state.queues.ask(list).await).map(Json)
}

async fn room(
    State(state): State<Arc<AdminState>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<RoomView>, Failure> {
    let RoomQuery { game, paths, .. } = RoomQuery::parse(query.as_deref())?;
    let name = in_game(&state, game, &name).await?.ok_or_else(|| not_found("no such room"))?;
    let (name, asked) = (name.as_str(), name.as_str().to_owned());
    let room = match paths {
        true => state.queues.inquire(&asked).await,
        false => state.queues.ask(move |rendezvous| rendezvous.room(&asked)).await,
    };
    if let Some(room) = answered(room)? {
        return Ok(Json(room));
    }
    Err(match cluster::holder(&state, name).await? {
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
async fn expel(
    State(state): State<Arc<AdminState>>,
    Extension(caller): Extension<Arc<Caller>>,
    uri: Uri,
) -> Result<StatusCode, Failure> {
    let decode = |part| percent_decode_str(part).decode_utf8().map(Cow::into_owned);
    let parts = uri.path().split('/').skip(2).map(decode).collect::<Result<Vec<_>, _>>();
    let RoomQuery { game, paths, has_other } = RoomQuery::parse(uri.query())?;
    let (room, member) = match (parts.as_deref(), paths || has_other) {
        (Ok([room]), false) => (room, None),
        (Ok([room, members, member]), false) if members == "members" => (room, Some(member)),
        _ => {
            let error = "use /rooms/ROOM or /rooms/ROOM/members/NAME, with each name \
                         percent-encoded: %2F for a slash, %3F for a question mark";
            return Err(Failure::new(StatusCode::BAD_REQUEST, error));
        }
    };
    let no_such = || not_found(member.map_or("no such room", |_| "no such room or member"));
    let room = in_game(&state, game, room).await?.ok_or_else(no_such)?;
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
    if change(&state, expel).await?.is_some() {
        return Ok(StatusCode::NO_CONTENT);
    }
    cluster::holder(&state, room.as_str()).await?.ok_or_else(no_such)?;
    let order = move |rendezvous: &mut Rendezvous| {
        rendezvous.order_expulsion(Instant::now(), &names.0, names.1.as_ref());
        log(&names);
        Some(())
    };
    change(&state, order).await.map(|_| StatusCode::ACCEPTED)
}
