//! The server's resident memory as members are added, and as they come and go.

use serde_json::json;

use super::LATENCY_RATE;
use crate::compare::bench::{Bench, join};
use crate::compare::contender::Contender;
use crate::compare::results::{Figure, Quantity, Results};
use crate::compare::workload::Workload::{Crowd, RoomsOf8};
use crate::generator::Layout;

/// The churn's first reading comes after this many of its batches, or a tenth of them if that is
/// fewer. By then the server's bounded tables have filled.
const EARLY_BATCHES: usize = 10;

/// Growth from the usual number of members to ten times as many. Both readings follow traffic, so
/// the first already holds the buffers that do not depend on the number of members.
pub fn per_member(
    bench: &Bench,
    contender: &Contender,
    results: &mut Results,
) -> anyhow::Result<()> {
    let mut session = bench.session(contender, RoomsOf8)?;
    let traffic = bench.offer(RoomsOf8, bench.scaled(LATENCY_RATE));
    session.measure(&traffic)?;
    let before = session.relay.process.resident_bytes()?;

    let (few, many) = (bench.settings.clients, Crowd.layout(bench.settings.clients));
    let added = Layout { clients: many.clients - few, ..many };
    let mut more = join(&session.relay, added)?;
    more.offer(&traffic)?.ensure_intact()?;
    let after = session.relay.process.resident_bytes()?;

    let growth = (after as f64 - before as f64) / added.clients as f64;
    let detail = json!({ "members": [few, many.clients], "resident_bytes": [before, after] });
    results.record(&contender.name, Quantity::BytesPerMember, Figure::new(growth), detail);
    Ok(())
}

/// Batch after batch joins new rooms and leaves. Memory is read while a batch is in.
pub fn churn(bench: &Bench, contender: &Contender, results: &mut Results) -> anyhow::Result<()> {
    let start = bench.start(RoomsOf8);
    let relay = contender.start(start)?;
    let batches = bench.settings.churn.div_ceil(start.layout.clients).max(2);
    let tenth = batches.div_ceil(10);
    let early = tenth.min(EARLY_BATCHES);
    let mut readings = Vec::new();
    for batch in 1..=batches {
        let _members = join(&relay, start.layout)?;
        if batch == early || batch % tenth == 0 || batch == batches {
            let (joins, bytes) = (batch * start.layout.clients, relay.process.resident_bytes()?);
            eprintln!("{:18} {} KiB after {joins} joins", contender.name, bytes / 1024);
            readings.push((joins, bytes));
        }
    }
    let growth = readings[readings.len() - 1].1 as f64 / readings[0].1 as f64;
    let detail = json!({ "joins_and_resident_bytes": readings });
    results.record(&contender.name, Quantity::ChurnGrowth, Figure::new(growth), detail);
    Ok(())
}
