//! The alert rules and the Grafana dashboard in `deploy`.

use std::process::Command;

use serde_json::{Value, json};
use testkit::redis_server::RedisServer;

use crate::metrics::promtool;
use crate::operator::Operator;
use crate::support::*;

const RULES: &str = include_str!("../../deploy/prometheus-alerts.yml");
const RULES_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/prometheus-alerts.yml");
const CASES: &str = include_str!("alert-tests.yml");
const GRAFANA: &str = include_str!("../../deploy/grafana-dashboard.json");

#[track_caller]
fn assert_succeeds(command: &mut Command) {
    let output = command.output().expect("tools/test provides the program");
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{out}{err}");
}

fn rule_fields(key: &str) -> impl Iterator<Item = &'static str> {
    RULES.lines().filter_map(move |line| line.trim_start().strip_prefix(key))
}

#[test]
#[ignore = "needs promtool; run tools/test"]
fn each_alert_fires_when_it_should_and_not_otherwise() {
    assert_succeeds(promtool().args(["check", "rules", "--lint-fatal", RULES_PATH]));
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/loopback/alert-tests.yml");
    assert_succeeds(promtool().args(["test", "rules", cases]));
    for alert in rule_fields("- alert: ") {
        assert!(CASES.contains(&format!("alertname=\"{alert}\"")), "{alert} has no test");
    }
}

/// Those of a node with a certificate, a budget and a room, so that none is missing or `NaN`.
fn real_metrics(operator: &Operator) -> String {
    let certificate = "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=server \
                       -keyout key.pem -out cert.pem";
    let mut openssl = Command::new("openssl");
    assert_succeeds(openssl.args(certificate.split(' ')).current_dir(operator.path("")));
    let redis = RedisServer::start(&[]);
    operator.run_and_hear("key --state-dir state");
    let node = operator.serve(&format!(
        "--state-dir state --redis unix://{} --advertise 127.0.0.1 --monthly-gb 1 \
         --tls-cert-file cert.pem --tls-key-file key.pem",
        redis.socket().display()
    ));
    wait_until("the directory is up", || node.call("GET /cluster").1.contains(r#""state":"up""#));
    let _members = ["a", "b"].map(|name| node.join(name, None).unwrap());
    node.call("GET /metrics").1
}

/// Each selector of pinhole's metrics in an expression, once for each alternative of its pattern.
fn selectors(expression: &str) -> Vec<String> {
    let mut all = Vec::new();
    for (start, _) in expression.match_indices("pinhole_") {
        let rest = &expression[start..];
        let name = rest.find(|c: char| c != '_' && !c.is_alphanumeric()).unwrap_or(rest.len());
        let end = if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name };
        match rest[..end].split_once("=~\"") {
            Some((head, tail)) => {
                let (values, tail) = tail.split_once('"').unwrap();
                all.extend(values.split('|').map(|value| format!("{head}=\"{value}\"{tail}")));
            }
            None => all.push(rest[..end].into()),
        }
    }
    all
}

/// Prometheus's own engine evaluates them, over a real scrape that goes on for twenty minutes.
#[test]
#[ignore = "needs promtool, openssl and redis-server; run tools/test"]
fn every_panel_and_every_rule_finds_its_series_among_those_of_a_real_server() {
    let operator = Operator::new();
    let metrics = real_metrics(&operator);
    let series = |rise: u8| {
        let samples = metrics.lines().filter(|line| !line.starts_with('#'));
        Value::from_iter(samples.map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            let (name, labels) = series.split_once('{').unwrap_or((series, "}"));
            let rise = if name.ends_with("_total") { rise } else { 0 };
            let series = format!("{name}{{job=\"pinhole\",instance=\"a\",{labels}");
            json!({ "series": series, "values": format!("{value}+{rise}x20") })
        }))
    };

    let grafana: Value = serde_json::from_str(GRAFANA).unwrap();
    let panels = grafana["panels"].as_array().unwrap().iter().filter(|it| it["type"] != "row");
    let queries =
        Vec::from_iter(panels.flat_map(|it| it["targets"].as_array().unwrap()).map(|it| {
            it["expr"].as_str().unwrap().replace("$instance", "a").replace("$__rate_interval", "5m")
        }));
    let watched = Vec::from_iter(rule_fields("expr: ").flat_map(selectors));
    assert!(queries.len() > 20 && watched.len() > 15);

    let is_empty = |expression: String| json!({ "expr": expression, "eval_time": "20m" });
    let are_present = queries.iter().chain(&watched).map(|it| is_empty(format!("absent({it})")));
    let tests = json!({
        "rule_files": [RULES_PATH],
        "tests": [
            { "interval": "1m", "input_series": series(1), "promql_expr_test": Value::from_iter(are_present) },
            { "interval": "1m", "input_series": series(0), "promql_expr_test": [is_empty("ALERTS".into())] },
        ],
    });
    // JSON is YAML.
    operator.write("tests.yml", tests.to_string());
    assert_succeeds(promtool().args(["test", "rules"]).arg(operator.path("tests.yml")));
}
