//! `deploy/compose.yaml`. Compose resolves the file, and its services then run on a host of the lab, with
//! folders for their volumes. No container is started.

use natlab::Process;
use serde_json::Value;
use testkit::lab::{Player, ROOM, wait_for_eq};
use testkit::terminal::Machine;

const NODES: [&str; 3] = ["node1", "node2", "node3"];

fn services(machine: &Machine, variables: &str) -> Value {
    let command = format!("{variables} docker-compose config --format json");
    let file: Value = serde_json::from_str(&machine.run("pinhole/deploy", &command)).unwrap();
    file["services"].clone()
}

/// A script that runs these words, or else the service's own, with its variables and volumes.
fn script(machine: &Machine, service: &Value, instead: Option<&Value>) -> String {
    let words = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut command = match instead {
        Some(test) => words(test)[1..].to_vec(),
        None => [words(&service["entrypoint"]), words(&service["command"])].concat(),
    };
    if command.is_empty() {
        // The image's own.
        command = vec!["pinhole".into(), "serve".into()];
    }
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let variables = service["environment"].as_object().into_iter().flatten();
    let variables = variables.map(|(name, value)| format!("{name}={}", text(value)));
    let quoted = variables.chain(command.iter().map(text)).map(|word| format!("'{word}' "));
    let mut script = format!("exec env {}", String::from_iter(quoted)).replace("$$", "$");
    for volume in words(&service["volumes"]) {
        // The source of a bind mount is absolute, and so stays as it is.
        let folder = machine.path(&text(&volume["source"]));
        std::fs::create_dir_all(&folder).unwrap();
        script = script.replace(&text(&volume["target"]), folder.to_str().unwrap());
    }
    script
}

#[test]
#[ignore = "needs network namespaces, Compose and Valkey; run tools/test"]
fn its_three_nodes_are_one_cluster_on_loopback() {
    let machine = Machine::new();
    let services = services(&machine, "");
    let script = |name: &str, instead| script(&machine, &services[name], instead);
    let key = machine.run("", &script("key", None));
    assert_eq!(machine.run("", &script("key", None)), key, "each start runs it again");
    let _running: Vec<Process> = ["valkey"]
        .iter()
        .chain(&NODES)
        .map(|name| machine.start("", &script(name, None)))
        .collect();
    machine.await_route("/healthz", "ok");
    for node in NODES {
        let check =
            format!("({}) || true", script(node, Some(&services[node]["healthcheck"]["test"])));
        wait_for_eq("three open nodes", &3, || machine.run("", &check).matches("\nopen ").count());
    }

    let sockets = machine.run("", "ss --no-header --listening --numeric --tcp --udp");
    let is_local = |line: &str| line.split_whitespace().nth(4).unwrap().starts_with("127.0.0.1:");
    assert!(sockets.contains(":7860") && sockets.lines().all(is_local), "{sockets}");

    let mut players = [7840, 7850, 7860].map(|port| {
        let mut join = machine.host.command(testkit::lab::pinhole_path());
        join.args([
            "join",
            &format!("127.0.0.1:{port}"),
            ROOM,
            "--json",
            "--server-key",
            key.trim(),
        ]);
        Player::start(&machine.host, &mut join)
    });
    wait_for_eq("a line to reach the others", &true, || {
        players[0].broadcast("hello");
        players[1..].iter_mut().all(|player| !player.messages().is_empty())
    });
}

#[test]
#[ignore = "needs network namespaces and Compose; run tools/test"]
fn two_variables_open_it_to_everyone_but_for_the_admin_routes() {
    let machine = Machine::new();
    let services = services(&machine, "LISTEN=0.0.0.0 ADVERTISE=203.0.113.10");
    for node in NODES {
        let settings = machine.run(
            "",
            &script(&machine, &services[node], Some(&["CMD", "pinhole", "config"].into())),
        );
        for part in
            ["\nlisten = [\"0.0.0.0:78", "\nadvertise = [\"203.0.113.10", "\nadmin = \"127.0.0.1:"]
        {
            assert!(settings.contains(part), "{settings}");
        }
    }
}
