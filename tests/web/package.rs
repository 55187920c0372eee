//! The API's scenarios, and the packed tarball in projects outside the checkout.

use std::path::Path;
use std::process::Command;

use natlab::{Host, Lab, Process};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::lab::{Player, Server, secs};
use testkit::manual::block;
use testkit::packages::{assert_has_notices, released};

use crate::browser::{Browser, Kind, package, webrtc_address};

const GUIDE: &str = "docs/guides/play-in-a-browser.md";

fn all_scenarios() -> Value {
    json!(["messages", "lobby", "ownership", "secrets", "invitations", "mistakes"])
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}\n{out}\n{err}");
    out
}

/// A project that has installed the tarball. Its one dependency comes from a tarball too, so no registry is asked.
fn project(host: &Host) -> TempDir {
    let project = TempDir::new().unwrap();
    std::fs::write(project.path().join("package.json"), r#"{"type": "module"}"#).unwrap();
    let npm = |arguments: &[&str], paths: &[&Path]| {
        run(host
            .command("npm")
            .args(arguments)
            .args(paths)
            .args(["--offline", "--ignore-scripts"])
            .current_dir(&project)
            .env("HOME", project.path()))
    };
    let ours = released("pinhole-client-", ".tgz").unwrap_or_else(package);
    let tarballs = npm(&["pack", "--silent"], &[&ours, &package().join("node_modules/ws")]);
    npm(&["install", "--no-audit"], &Vec::from_iter(tarballs.lines().map(Path::new)));
    assert_has_notices(&project.path().join("node_modules/pinhole-client/dist/THIRD-PARTY.txt"));
    project
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn the_api_works_in_each_browser_by_webrtc_alone() {
    let lab = Lab::new();
    let (server_host, host) = (lab.server("server"), lab.public_host("browser"));
    let server = Server::start_with(&server_host, 2, &["--no-websocket"]);
    for kind in [Kind::Chromium, Kind::Firefox] {
        let mut browser = Browser::start(&host, kind);
        browser.open("https");
        assert_eq!(
            browser.eval(&format!("scenarios(pinhole, '{}', '{kind:?}')", webrtc_address(&server))),
            all_scenarios()
        );
    }
}

#[test]
#[ignore = "needs browsers and the NAT lab; run tools/test"]
fn the_tarball_works_in_node_with_its_types_under_vite_and_from_a_plain_script() {
    let lab = Lab::new();
    let host = lab.public_host("developer");
    let _server = Server::start_with(&host, 1, &[]);
    let project = project(&host);
    let write = |name: &str, text: &str| std::fs::write(project.path().join(name), text).unwrap();
    let node = |script: &Path| {
        let mut command = host.command("node");
        command.arg(script).current_dir(&project);
        command
    };
    let tool = |path: &str| node(&package().join("node_modules").join(path));

    // The process ends by itself once all its rooms are left.
    std::fs::copy(package().join("test/scenarios.js"), project.path().join("scenarios.js"))
        .unwrap();
    write(
        "node.js",
        r#"
        import * as pinhole from "pinhole-client";
        import { scenarios } from "./scenarios.js";
        console.log(JSON.stringify(await scenarios(pinhole, "localhost", "node")));
    "#,
    );
    assert_eq!(run(&mut node(Path::new("node.js"))).trim(), all_scenarios().to_string());

    let game = block(GUIDE, "import { join }");
    write(
        "game.ts",
        &format!("{game}\n// @ts-expect-error\nroom.on('message', ({{ sender }}) => sender);\n"),
    );
    run(tool("typescript/bin/tsc")
        .args(["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "game.ts"]));

    write("game.js", &game);
    write("index.html", r#"<script type="module" src="game.js"></script>"#);
    write("plain.html", &block(GUIDE, "importmap"));
    run(tool("vite/bin/vite.js").args(["build", "--base", "./"]));
    let vite =
        |arguments: &[&str]| Process::spawn("vite", tool("vite/bin/vite.js").args(arguments));
    let mut python = host.command("python3");
    python.args(["-m", "http.server", "--bind", "127.0.0.1", "8000"]).current_dir(&project);
    let _servers = [
        vite(&["--port", "8001"]),
        vite(&["preview", "--port", "8002"]),
        Process::spawn("static", &mut python),
    ];

    let mut native = Player::join(&host, "localhost", "lobby");
    let mut browser = Browser::start(&host, Kind::Chromium);
    for (count, page) in (1..).zip(["8000/plain.html", "8001/", "8002/"]) {
        testkit::lab::wait_within(secs(60), page, || {
            let opened = browser.run(&format!(
                "return page.goto('http://localhost:{page}').then(() => true, () => false)"
            ));
            (opened == true).then_some(()).ok_or("it does not load".into())
        });
        testkit::lab::wait_for_eq(page, &count, || {
            native.messages().iter().filter(|it| it.text == "hello").count()
        });
    }
}
