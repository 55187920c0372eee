//! The server's own counters on how rooms spread over shards, and whether datagrams find theirs.

use anyhow::Context;
use serde_json::json;

use super::LATENCY_RATE;
use crate::compare::bench::{Bench, Session};
use crate::compare::contender::{Contender, Start};
use crate::compare::results::{Figure, Quantity, Results};
use crate::compare::workload::Workload::RoomsOf8;
use crate::rig::admin;

const SHARDS: usize = 4;

/// The shards share one core, so this says nothing about speed.
pub fn spread(bench: &Bench, contender: &Contender, results: &mut Results) -> anyhow::Result<()> {
    let mut session = Session::open(contender, Start { shards: SHARDS, ..bench.start(RoomsOf8) })?;
    let outcome = session.measure(&bench.offer(RoomsOf8, bench.scaled(LATENCY_RATE)))?;
    let stats = admin::stats(session.relay.admin)?;

    let members = |shard: usize| stats["shards"][shard]["members"].as_f64();
    let members: Vec<_> =
        (0..SHARDS).map(members).collect::<Option<_>>().context("/stats lacks a shard")?;
    let mean = members.iter().sum::<f64>() / SHARDS as f64;
    let imbalance = Figure::new(members.into_iter().fold(0.0, f64::max) / mean);
    let misdirected =
        stats["drops"]["misdirected"].as_f64().context("/stats lacks `misdirected`")?;

    let detail = json!({ "stats": stats, "traffic": outcome });
    results.record(&contender.name, Quantity::ShardImbalance, imbalance, detail);
    results.record(&contender.name, Quantity::Misdirected, Figure::new(misdirected), ());
    Ok(())
}
