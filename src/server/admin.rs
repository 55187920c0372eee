//! The admin routes, served over HTTP by the async side thread.

use std::io;
use std::net::TcpListener;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use tokio::sync::oneshot;

use super::inspect::Inspector;
use crate::rendezvous::{Rendezvous, RoomSummary};

/// Requests that may wait for the other threads at once; more queue behind them.
const MAX_WAITING: usize = 2;

#[derive(Serialize)]
struct Rooms {
    rooms: Vec<RoomSummary>,
}

#[derive(Serialize)]
struct Failure {
    error: &'static str,
}

/// Serves until `stop` fires or is dropped.
pub(super) fn run(
    listener: TcpListener,
    inspector: Inspector,
    stop: oneshot::Receiver<()>,
) -> io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/rooms", get(rooms))
        .route("/rooms/{*name}", get(room))
        .route("/stats", get(stats))
        .fallback(async || {
            fail(StatusCode::NOT_FOUND, "no such route; try /healthz, /rooms or /stats")
        })
        .with_state(inspector);
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(MAX_WAITING)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        tokio::spawn(
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future(),
        );
        let _ = stop.await;
        Ok(())
    })
}

/// Healthy means that every thread answers.
async fn health(State(inspector): State<Inspector>) -> Response {
    answer(move || inspector.stats().map(|_| "ok\n")).await
}

async fn rooms(State(inspector): State<Inspector>) -> Response {
    answer(move || inspector.ask(Rendezvous::rooms).map(|rooms| Json(Rooms { rooms }))).await
}

async fn room(State(inspector): State<Inspector>, Path(name): Path<String>) -> Response {
    answer(move || {
        let room = inspector.ask(move |rendezvous| rendezvous.room(&name))?;
        Some(room.map(Json).ok_or(fail(StatusCode::NOT_FOUND, "no such room")))
    })
    .await
}

async fn stats(State(inspector): State<Inspector>) -> Response {
    answer(move || inspector.stats().map(Json)).await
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
