//! `/stats` and `/metrics`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::cluster;
use super::exposition::Exposition;
use super::failure::{Failure, answered};
use super::state::AdminState;
use crate::server::net::DriverStats;
use crate::server::queues::stats::Stats;
use crate::server::relay::ShardStats;
use crate::server::rendezvous::Census;
use crate::server::webrtc::Refusals;
use crate::wire::CloseCode;
use crate::wire::drops::{Dropped, Drops};

pub(super) async fn stats(State(state): State<Arc<AdminState>>) -> Result<Json<Stats>, Failure> {
    gather(&state).await.map(Json)
}

pub(super) async fn gather(state: &AdminState) -> Result<Stats, Failure> {
    let (control, shards) = answered(state.queues.counters().await)?;
    let mut drops: Drops = shards
        .iter()
        .flat_map(|shard| [shard.counters.drops, shard.driver.drops])
        .chain([control.drops])
        .chain(state.queues.webrtc.iter().map(|thread| thread.stats.lock().drops))
        .sum();
    drops.add(Dropped::StreamBacklog, state.queues.streams.dropped());
    for (socket, dropped) in state.listeners.kernel_drops() {
        let reason = match socket {
            0 => Dropped::ControlSocketFull,
            _ if socket <= shards.len() => Dropped::SocketFull,
            _ => Dropped::WebRtcSocketFull,
        };
        drops.add(reason, dropped);
    }
    Ok(Stats { drops: drops.named().collect(), control, shards, xdp: state.cards.clone() })
}

pub(super) async fn metrics(
    State(state): State<Arc<AdminState>>,
) -> Result<impl IntoResponse, Failure> {
    let stats = gather(&state).await?;
    let census = answered(state.queues.census().await)?;
    let mut out = Exposition::default();
    traffic(&mut out, &stats);
    shards(&mut out, &stats);
    rooms(&mut out, &census);
    lobby(&mut out, &census);
    cluster::view(&state).await?.inspect(|view| cluster::metrics(&mut out, view, &census));
    state_files(&mut out, &state);
    webrtc(&mut out, &state);
    process(&mut out, &state);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out.into_text()))
}

fn lobby(out: &mut Exposition, census: &Census) {
    out.gauge("pinhole_public_rooms", "Public rooms on this server.").is(census.public_rooms);
    out.counter("pinhole_lists_total", "Pages of lists of public rooms given.").is(census.lists);
    out.counter("pinhole_matches_total", "Matches that have ended in a seat.")
        .by("outcome", [("joined", census.matches_joined), ("created", census.matches_created)]);
    out.gauge("pinhole_property_bytes", "About what all properties take.")
        .is(census.property_bytes);
    out.counter("pinhole_property_changes_total", "Changes of properties made.")
        .is(census.property_changes);
}

fn traffic(out: &mut Exposition, Stats { drops, control, shards, .. }: &Stats) {
    let mut by_thread = |name, help, control: u64, of_shard: fn(&ShardStats) -> u64| {
        let shards = shards.iter().enumerate();
        let shards = shards.map(|(n, shard)| (format!("shard-{n}"), of_shard(&shard.counters)));
        out.counter(name, help).by("thread", shards.chain([("control".into(), control)]));
    };
    by_thread(
        "pinhole_received_packets_total",
        "Datagrams received, by any transport.",
        control.datagrams_in,
        |shard| shard.datagrams_in,
    );
    by_thread(
        "pinhole_received_bytes_total",
        "Bytes received, without IP and UDP headers.",
        control.bytes_in,
        |shard| shard.bytes_in,
    );
    by_thread(
        "pinhole_sent_packets_total",
        "Datagrams sent, by any transport.",
        control.datagrams_out,
        |shard| shard.datagrams_out,
    );
    by_thread(
        "pinhole_sent_bytes_total",
        "Bytes sent, without IP and UDP headers.",
        control.bytes_out,
        |shard| shard.bytes_out,
    );
    out.counter("pinhole_drops_total", "Datagrams, frames and messages dropped.")
        .by("reason", drops.clone());
}

fn shards(out: &mut Exposition, Stats { shards, .. }: &Stats) {
    let each = || shards.iter().enumerate();
    out.counter("pinhole_shard_busy_seconds_total", "Time spent on batches, as against waiting.")
        .by("shard", each().map(|(n, shard)| (n, shard.busy.as_secs_f64())));
    out.gauge("pinhole_shard_members", "Members whose links the shard holds.")
        .by("shard", each().map(|(n, shard)| (n, shard.counters.members)));
    out.counter("pinhole_uploads_total", "Messages taken to be relayed.")
        .by("shard", each().map(|(n, shard)| (n, shard.counters.uploads)));
    out.counter("pinhole_deliveries_total", "Copies made of those messages.")
        .by("shard", each().map(|(n, shard)| (n, shard.counters.deliveries)));
    let through_xdp =
        |count: fn(&DriverStats) -> u64| shards.iter().map(|it| count(&it.driver)).sum::<u64>();
    out.counter("pinhole_xdp_packets_total", "Packets that went through AF_XDP.").by(
        "direction",
        [
            ("received", through_xdp(|it| it.xdp_datagrams_in)),
            ("sent", through_xdp(|it| it.xdp_datagrams_out)),
        ],
    );
    let batches = shards.iter().map(|shard| shard.batches).sum();
    out.histogram("pinhole_batch_packets", "Datagrams that a shard took at once.", 8192, batches);
    let bundles = shards.iter().map(|shard| shard.bundles).sum();
    out.histogram("pinhole_bundle_frames", "Frames that left in one datagram.", 128, bundles);
}

fn rooms(out: &mut Exposition, census: &Census) {
    let &Census { websocket_members, webrtc_members, direct_paths: direct, .. } = census;
    let udp_members = census.udp_members();
    out.gauge("pinhole_rooms", "Rooms.").is(census.rooms);
    out.gauge("pinhole_members", "Members.").by(
        "transport",
        [("udp", udp_members), ("websocket", websocket_members), ("webrtc", webrtc_members)],
    );
    out.gauge("pinhole_paths", "Paths: two for each pair of members who may reach each other.")
        .by("via", [("direct", direct), ("relay", census.paths - direct)]);
    out.gauge("pinhole_direct_paths_ratio", "The share of paths that are direct; NaN of none.")
        .is(direct as f64 / census.paths as f64);
    out.gauge("pinhole_addresses", "Addresses that count against a limit.").is(census.addresses);
    out.counter("pinhole_handshakes_total", "Handshakes started.").is(census.handshakes);
    out.counter("pinhole_joins_total", "Members seated.").is(census.joins);
    out.counter("pinhole_leaves_total", "Members gone.").by("reason", every_reason(&census.leaves));
    out.counter("pinhole_refusals_total", "Joins refused.")
        .by("reason", every_reason(&census.refusals));
}

/// A rate misses the first event of a series that did not start at 0.
fn every_reason(counts: &BTreeMap<&'static str, u64>) -> BTreeMap<&'static str, u64> {
    let reasons = (0..=u8::MAX).map(|code| CloseCode(code).as_str());
    reasons.map(|reason| (reason, counts.get(reason).copied().unwrap_or(0))).collect()
}

fn state_files(out: &mut Exposition, state: &AdminState) {
    let files = state.store.write_statuses();
    out.gauge(
        "pinhole_state_write_failing",
        "1 while a state file lacks changes that cannot be written.",
    )
    .by("file", files.iter().map(|file| (file.name, u8::from(file.error.is_some()))));
    out.counter("pinhole_state_write_failures_total", "Writes of a state file that have failed.")
        .by("file", files.iter().map(|file| (file.name, file.failures)));
}

fn webrtc(out: &mut Exposition, state: &AdminState) {
    let threads = Vec::from_iter(state.queues.webrtc.iter().map(|thread| *thread.stats.lock()));
    out.gauge(
        "pinhole_webrtc_connections",
        "WebRTC connections, open or still in their handshake.",
    )
    .is(threads.iter().map(|it| it.connections).sum::<usize>());
    out.counter("pinhole_webrtc_handshakes_total", "DTLS handshakes started.")
        .is(threads.iter().map(|it| it.handshakes).sum::<u64>());
    let refusals = Vec::from_iter(threads.iter().map(|it| it.refusals));
    out.counter("pinhole_webrtc_refusals_total", "WebRTC connections turned away or closed.")
        .by("reason", Refusals::named(&refusals));
    out.counter("pinhole_stun_bindings_total", "Plain STUN requests answered.")
        .is(threads.iter().map(|it| it.bindings).sum::<u64>());
}

fn process(out: &mut Exposition, state: &AdminState) {
    let limiter = state.websockets.lock();
    out.gauge("pinhole_websocket_connections", "WebSockets, open or still in their greeting.")
        .is(limiter.connections());
    out.counter("pinhole_websocket_refusals_total", "WebSockets turned away.")
        .by("reason", limiter.refusals());
    drop(limiter);
    if let Some(certificate) = state.status.certificate.get() {
        out.gauge(
            "pinhole_tls_certificate_expiry_timestamp_seconds",
            "When the TLS certificate expires, in Unix time.",
        )
        .is(certificate.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs());
    }

    let (ledger, limit) = state.store.account();
    out.gauge("pinhole_budget_used_bytes", "Sent this month, with IP and UDP headers.")
        .is(ledger.bytes);
    out.gauge("pinhole_budget_limit_bytes", "The monthly budget; +Inf without one.")
        .is(limit.map_or(f64::INFINITY, |limit| limit as f64));
    if let Some(bytes) = resident_bytes() {
        out.gauge("process_resident_memory_bytes", "Memory in use.").is(bytes);
    }
    out.gauge("pinhole_build_info", "Always 1.").by("version", [(env!("CARGO_PKG_VERSION"), 1_u8)]);
}

/// `None` without `/proc`, or without a descriptor to read it with.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
