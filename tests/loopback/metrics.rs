//! `/metrics`

use std::fs::File;
use std::process::Command;

use pinhole::Client;

use crate::site::*;
use crate::support::*;

pub fn promtool() -> Command {
    let path =
        format!("{}:{}/target/tools", std::env::var("PATH").unwrap(), env!("CARGO_MANIFEST_DIR"));
    let mut promtool = Command::new("promtool");
    promtool.env("PATH", path);
    promtool
}

pub fn assert_promtool_accepts(metrics: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, metrics).unwrap();
    let mut promtool = promtool();
    promtool.args(["check", "metrics"]).stdin(File::open(&file).unwrap());
    let output = promtool.output().expect("promtool, which tools/unpack-debian provides");
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
#[ignore = "needs promtool; run tools/test"]
fn metrics_tell_what_has_happened_name_nobody_and_satisfy_promtool() {
    let server = start_server(|config| config.shards = 1);
    assert_promtool_accepts(&call(&server, "GET /metrics", &[]).1);

    let [a, b] = room_of(&server, "hush", false);
    let by_url =
        Client::join(&format!("ws://{}", address(&server)), options("hush", "hush")).unwrap();
    Client::join(&address(&server), options("hush", "hush")).unwrap_err();
    drop(room_of::<1>(&server, "brief", true));
    wait_until("two paths are direct", || metric(&server, r#"pinhole_paths{via="direct"}"#) == 2.0);
    for _ in 0..20 {
        by_url.broadcast(&[0; 1000]).unwrap();
        assert_eq!([&a, &b].map(next_message), [[0; 1000]; 2]);
    }

    let metrics = call(&server, "GET /metrics", &[]).1;
    assert_promtool_accepts(&metrics);
    assert!(!metrics.contains("hush"));
    for (series, value) in [
        ("pinhole_rooms", 1.0),
        (r#"pinhole_members{transport="udp"}"#, 2.0),
        (r#"pinhole_members{transport="websocket"}"#, 1.0),
        ("pinhole_direct_paths_ratio", 2.0 / 6.0),
        ("pinhole_joins_total", 4.0),
        (r#"pinhole_leaves_total{reason="left"}"#, 1.0),
        (r#"pinhole_leaves_total{reason="timed_out"}"#, 0.0),
        (r#"pinhole_refusals_total{reason="name_taken"}"#, 1.0),
        (r#"pinhole_deliveries_total{shard="0"}"#, 40.0),
        (
            "pinhole_batch_packets_sum",
            sample(&metrics, r#"pinhole_received_packets_total{thread="shard-0"}"#),
        ),
    ] {
        assert_eq!(sample(&metrics, series), value, "{series}");
    }
    for (series, least) in [
        (r#"pinhole_received_bytes_total{thread="shard-0"}"#, 20e3),
        (r#"pinhole_sent_bytes_total{thread="shard-0"}"#, 40e3),
        (r#"pinhole_received_packets_total{thread="control"}"#, 15.0),
        (r#"pinhole_sent_packets_total{thread="control"}"#, 10.0),
        (r#"pinhole_shard_busy_seconds_total{shard="0"}"#, 1e-5),
        (r#"pinhole_bundle_frames_bucket{le="128"}"#, 40.0),
        ("pinhole_websocket_connections", 1.0),
        ("pinhole_budget_used_bytes", 40e3),
        ("process_resident_memory_bytes", 1e6),
    ] {
        assert!(sample(&metrics, series) >= least, "{series} in {metrics}");
    }
}
