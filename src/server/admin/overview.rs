//! `/overview`: one sample of all that the dashboard charts.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::failure::{Failure, answered};
use super::state::AdminState;
use super::{cluster, metrics};
use crate::server::queues::stats::{ShardLoad, Stats};

pub(super) async fn show(State(state): State<Arc<AdminState>>) -> Result<Json<Value>, Failure> {
    let Stats { drops, control, shards, .. } = metrics::gather(&state).await?;
    // Rates divide by this, so it is read together with the counters.
    let uptime = state.started.elapsed();
    let census = answered(state.queues.census().await)?;
    let cluster = cluster::view(&state).await?;
    let (ledger, budget) = state.store.account();

    let total = |of: fn(&ShardLoad) -> u64| shards.iter().map(of).sum::<u64>();
    let load = |shard: &ShardLoad| {
        let (members, busy) = (shard.counters.members, shard.busy.as_secs_f64());
        json!({ "io": shard.io, "members": members, "busy_seconds": busy })
    };
    Ok(Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "uptime_seconds": uptime.as_secs_f64(),
        "rooms": census.rooms,
        "members": {
            "udp": census.udp_members(),
            "websocket": census.websocket_members,
            "webrtc": census.webrtc_members,
        },
        "paths": census.paths,
        "direct_paths": census.direct_paths,
        "bytes_in": control.bytes_in + total(|shard| shard.counters.bytes_in),
        "bytes_out": control.bytes_out + total(|shard| shard.counters.bytes_out),
        "budget": { "month": ledger.month, "used_bytes": ledger.bytes, "limit_bytes": budget },
        "drops": drops,
        "shards": Vec::from_iter(shards.iter().map(load)),
        "failing_writes": state.failing_writes(),
        "cluster": cluster,
    })))
}
