//! Latency, CPU and capacity of one contender in one workload, all with the same joined clients.

use anyhow::Context;

use super::Measure;
use crate::compare::bench::Bench;
use crate::compare::capacity::{passes, search};
use crate::compare::contender::{BARE_MMSG, COTURN, Contender, Kind};
use crate::compare::results::{Figure, Quantity, Results};
use crate::compare::workload::Workload::{self, Crowd, Mixed, RoomsOf2, RoomsOf8};
use crate::generator::{Offer, Outcome};

/// Deliveries a second at which no contender queues.
pub const LATENCY_RATE: f64 = 10_000.0;

/// Where a capacity search starts. The one that is charted starts lower, to show the flat part too.
const FIRST_RUNG: f64 = 50_000.0;
const FIRST_CHARTED_RUNG: f64 = 12_500.0;

/// A repeat starts at this share of the earlier result, so that one doubling brackets it.
const REPEAT_START: f64 = 0.7;

pub fn measure(
    bench: &Bench,
    contender: &Contender,
    workload: Workload,
    repeat: usize,
    results: &mut Results,
) -> anyhow::Result<()> {
    let due = [Measure::Latency, Measure::Cpu, Measure::Capacity]
        .map(|measure| bench.wants(measure) && repeat < runs(bench, measure, contender, workload));
    let [latency, cpu, capacity] = due;
    if !due.contains(&true) {
        return Ok(());
    }
    let (mut session, name) = (bench.session(contender, workload)?, &contender.name);
    // Each repeat has other phases, and every contender the same ones.
    let mut offer = |rate| {
        let offer = Offer { seed: (repeat as u64) << 32, ..bench.offer(workload, rate) };
        session.measure(&offer)
    };

    if latency {
        let outcome = offer(bench.scaled(LATENCY_RATE))?;
        let figure = at_fixed_rate(outcome.latency.p50_us as f64, &outcome);
        results.record(name, Quantity::MedianLatencyUs(workload), figure, outcome);
    }
    if cpu {
        let outcome = offer(bench.scaled(workload.cpu_rate()))?;
        let cost = outcome.relay_cpu_us_per_delivery.context("it delivers nothing")?;
        results.record(
            name,
            Quantity::CpuUsPerDelivery(workload),
            at_fixed_rate(cost, &outcome),
            outcome,
        );
    }
    if capacity {
        let charted = workload == RoomsOf8 && repeat == 0;
        let first = bench.scaled(if charted { FIRST_CHARTED_RUNG } else { FIRST_RUNG });
        let earlier = results.figure(name, Quantity::Capacity(workload));
        let start = earlier.map_or(first, |earlier| first.max(REPEAT_START * earlier.value));
        let found = search(start, if workload == RoomsOf8 { 4 } else { 3 }, offer)?;
        let figure = Figure::new(found.deliveries_per_second).limited(found.lower_bound);
        results.record(name, Quantity::Capacity(workload), figure, &found.steps);
        if charted {
            results.ladders.push((name.clone(), found.steps));
        }
    }
    Ok(())
}

/// How often a figure is measured. Time goes first to those that a target rests on.
fn runs(bench: &Bench, measure: Measure, contender: &Contender, workload: Workload) -> usize {
    let (pinhole, name) = (contender.kind == Kind::Pinhole, contender.name.as_str());
    let rival = pinhole || name == COTURN;
    let (in_a_target, shown) = match (measure, workload) {
        (Measure::Latency, RoomsOf2 | RoomsOf8) => (pinhole || name == BARE_MMSG, true),
        // A mixed room's direct traffic exhausts the generator long before any relay.
        (Measure::Latency, _) | (Measure::Capacity, Mixed) => return 0,
        (Measure::Capacity, RoomsOf8) => (rival, true),
        (Measure::Capacity, Crowd) => (false, false),
        (Measure::Capacity, _) => (false, rival),
        (_, RoomsOf2 | RoomsOf8) => (rival || name == BARE_MMSG, true),
        (_, Crowd) => (pinhole, true),
        _ => (false, true),
    };
    if in_a_target || bench.settings.thorough { bench.settings.repeats } else { shown.into() }
}

fn at_fixed_rate(value: f64, outcome: &Outcome) -> Figure {
    let generator_limited = outcome.generator.limit.is_some();
    Figure { value, generator_limited, saturated: !generator_limited && !passes(outcome) }
}
