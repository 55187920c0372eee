//! The table of routes, and those that concern health and the key.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Json, Router, middleware};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::failure::{Failure, answered, not_found};
use super::guesses::GuessLimiter;
use super::state::AdminState;
use super::{bans, cluster, dashboard, events, guard, metrics, overview, reload, room, room_list};

pub(super) fn all(state: Arc<AdminState>) -> Router {
    let guesses = Arc::new(Mutex::new(GuessLimiter::new(Instant::now())));
    dashboard::routes()
        .route("/healthz", get(health))
        .route("/key", get(key))
        .route("/metrics", get(metrics::metrics))
        .route("/stats", get(metrics::stats))
        .route("/overview", get(overview::show))
        .route("/events", get(events::list))
        .route("/rooms", get(room_list::list))
        .route("/rooms/{*name}", get(room::show_by_path).delete(room::expel_by_path))
        .route("/room", get(room::show_by_query).delete(room::expel_by_query))
        .route("/member", delete(room::expel_by_query))
        .route("/bans", get(bans::list))
        .route("/bans/{*network}", put(bans::add).delete(bans::lift))
        .route("/cluster", get(cluster::show))
        .route("/drain", post(cluster::drain))
        .route("/reload", post(reload::reload))
        .fallback(async || {
            not_found("no such route; try /, /healthz, /metrics, /stats, /rooms, /bans or /cluster")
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
    let failing = state.failing_writes();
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
