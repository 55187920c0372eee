//! The admin routes, served over HTTP by the async side thread.

use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;

use super::threads::Threads;
use crate::rendezvous::RoomSummary;

#[derive(Serialize)]
struct Rooms {
    rooms: Vec<RoomSummary>,
}

#[derive(Serialize)]
struct Failure {
    error: &'static str,
}

pub(super) fn routes(threads: Threads) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/rooms", get(rooms))
        .route("/rooms/{*name}", get(room))
        .route("/stats", get(stats))
        .fallback(async || {
            fail(StatusCode::NOT_FOUND, "no such route; try /healthz, /rooms or /stats")
        })
        .with_state(threads)
}

/// Healthy means that every thread answers.
async fn health(State(threads): State<Threads>) -> Response {
    answer(move || threads.stats().map(|_| "ok\n")).await
}

async fn rooms(State(threads): State<Threads>) -> Response {
    answer(move || threads.ask(|rendezvous| rendezvous.rooms()).map(|rooms| Json(Rooms { rooms })))
        .await
}

async fn room(
    State(threads): State<Threads>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Response {
    let wants_paths = query.is_some_and(|query| query == "paths");
    answer(move || {
        let room = if wants_paths {
            threads.inquire(&name)
        } else {
            threads.ask(move |rendezvous| rendezvous.room(&name))
        }?;
        Some(room.map(Json).ok_or(fail(StatusCode::NOT_FOUND, "no such room")))
    })
    .await
}

async fn stats(State(threads): State<Threads>) -> Response {
    answer(move || threads.stats().map(Json)).await
}

async fn answer<T: IntoResponse + Send + 'static>(
    inspect: impl FnOnce() -> Option<T> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(inspect).await {
        Ok(Some(found)) => found.into_response(),
        _ => {
            fail(StatusCode::SERVICE_UNAVAILABLE, "a server thread does not answer").into_response()
        }
    }
}

fn fail(status: StatusCode, error: &'static str) -> (StatusCode, Json<Failure>) {
    (status, Json(Failure { error }))
}
