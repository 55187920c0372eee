//! The table of routes, and those that concern rooms and health.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, Uri};
use axum::routing::{get, put};
use axum::{Extension, Json, Router, middleware};
use percent_encoding::percent_decode_str;
use serde::Serialize;

use super::{Caller, Failure, bans, guard, metrics};
use crate::rendezvous::{Rendezvous, RoomSummary, RoomView};
use crate::server::side_thread::Shared;

#[derive(Serialize)]
struct Rooms {
    rooms: Vec<RoomSummary>,
}

pub(super) fn all(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics::metrics))
        .route("/stats", get(metrics::stats))
        .route("/rooms", get(rooms))
        .route("/rooms/{*name}", get(room).delete(expel))
        .route("/bans", get(bans::list))
        .route("/bans/{*network}", put(bans::add).delete(bans::lift))
        .fallback(async || {
            not_found("no such route; try /healthz, /metrics, /stats, /rooms or /bans")
        })
        .method_not_allowed_fallback(async || {
            let error =
                "the route does not take this method; the Allow header names those it takes";
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, error)
        })
        .layer(middleware::from_fn_with_state(shared.clone(), guard::guard))
        .with_state(shared)
}

/// Healthy means that the control thread and every shard answer.
async fn health(State(shared): State<Arc<Shared>>) -> Result<&'static str, Failure> {
    answered(shared.threads.counters().await).map(|_| "ok\n")
}

async fn rooms(State(shared): State<Arc<Shared>>) -> Result<Json<Rooms>, Failure> {
    let rooms = answered(shared.threads.ask(|rendezvous| rendezvous.rooms()).await)?;
    Ok(Json(Rooms { rooms }))
}

async fn room(
    State(shared): State<Arc<Shared>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<RoomView>, Failure> {
    let room = match query.as_deref() {
        Some("paths") => shared.threads.inquire(&name).await,
        _ => shared.threads.ask(move |rendezvous| rendezvous.room(&name)).await,
    };
    answered(room)?.map(Json).ok_or_else(|| not_found("no such room"))
}

/// The path is split before it is decoded, so no name can turn a removal into a closure.
async fn expel(
    State(shared): State<Arc<Shared>>,
    Extension(caller): Extension<Arc<Caller>>,
    uri: Uri,
) -> Result<StatusCode, Failure> {
    let decode = |part| percent_decode_str(part).decode_utf8().map(Cow::into_owned);
    let parts = uri.path().split('/').skip(2).map(decode).collect::<Result<Vec<_>, _>>();
    let by = caller.address;
    match (parts.as_deref(), uri.query()) {
        (Ok([room]), None) => {
            let room = room.clone();
            let close = move |rendezvous: &mut Rendezvous| {
                let closed = rendezvous.close_room(Instant::now(), &room);
                closed.then(|| tracing::info!(room, %by, "room closed"))
            };
            change(&shared, close).await?.ok_or_else(|| not_found("no such room"))?;
        }
        (Ok([room, members, member]), None) if members == "members" => {
            let (room, member) = (room.clone(), member.clone());
            let remove = move |rendezvous: &mut Rendezvous| {
                let removed = rendezvous.remove_member(Instant::now(), &room, &member);
                removed.then(|| tracing::info!(room, member, %by, "member removed"))
            };
            change(&shared, remove).await?.ok_or_else(|| not_found("no such room or member"))?;
        }
        _ => {
            let error = "use /rooms/ROOM or /rooms/ROOM/members/NAME, with each name \
                         percent-encoded: %2F for a slash, %3F for a question mark";
            return Err(Failure::new(StatusCode::BAD_REQUEST, error));
        }
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Makes a change, and stores it. A change logs itself, since the caller may not wait for it.
pub(super) async fn change<T: Send + 'static>(
    shared: &Shared,
    change: impl FnOnce(&mut Rendezvous) -> Option<T> + Send + 'static,
) -> Result<Option<T>, Failure> {
    answered(shared.threads.change(change).await)?.map_err(|cause| {
        let error = format!(
            "done, but a restart would undo it, since it cannot be stored: {cause}; mend that, \
             and the server stores it by itself"
        );
        Failure(StatusCode::INTERNAL_SERVER_ERROR, error)
    })
}

pub(super) fn answered<T>(answer: Option<T>) -> Result<T, Failure> {
    answer.ok_or_else(|| {
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, "a server thread does not answer")
    })
}

pub(super) fn not_found(error: &str) -> Failure {
    Failure::new(StatusCode::NOT_FOUND, error)
}
