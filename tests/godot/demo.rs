//! The demo, played by real Godot processes behind NATs.

use std::time::Duration;

use natlab::{Host, Lab, Nat, Process};
use serde_json::{Value, json};
use testkit::lab::{Server, Stage, secs, text, wait_for_eq, wait_until};

use crate::project::{Project, finish};

const NAMES: [&str; 4] = ["A", "B", "C", "D"];

struct Player {
    godot: Process,
    project: Project,
}

impl Player {
    fn start(host: &Host, server: &Server, choice: &[&str]) -> Player {
        let project = Project::with(&["demo", "scenarios/play_demo.gd"]);
        let server = server.address().to_string();
        let arguments =
            [&["--max-fps", "30", "--script", "play_demo.gd", "--", &server, host.name()], choice]
                .concat();
        Player { godot: project.start(host, &arguments), project }
    }

    /// What it sees from now on.
    fn view(&self) -> Value {
        while self.godot.next_line(Duration::ZERO).is_ok() {}
        let line = self.godot.next_line(secs(60)).expect("a report");
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line}"))
    }

    fn code(&self) -> String {
        wait_until("a code", || {
            Some(text(&self.view(), "code")).filter(|code| !code.is_empty()).ok_or("none".into())
        })
    }
}

/// Waits until everyone has collected one more gem, and everyone has seen that.
fn play(players: &[Player]) {
    let scores = |view: Value| NAMES.map(|name| view["players"][name]["score"].as_u64());
    let before = scores(players[0].view());
    for player in players {
        wait_until("everyone to score", || {
            let now = scores(player.view());
            now.iter()
                .zip(before)
                .all(|(&now, before)| now > before.or(Some(0)))
                .then_some(())
                .ok_or(format!("{now:?}"))
        });
    }
}

/// Has everyone stand still, and waits until all see the same players, ids, scores, places and gems.
fn agreed_ids(players: &[Player]) -> [u64; 4] {
    players.iter().for_each(|player| player.project.write("rest", ""));
    let seen = wait_until("agreement", || {
        let views = Vec::from_iter(
            players.iter().map(Player::view).map(|view| json!([view["players"], view["gems"]])),
        );
        views
            .iter()
            .all(|view| *view == views[0])
            .then(|| views[0].clone())
            .ok_or(format!("{views:#?}"))
    });
    players.iter().for_each(|player| std::fs::remove_file(player.project.path("rest")).unwrap());
    NAMES.map(|name| seen[0][name]["id"].as_u64().unwrap())
}

#[test]
fn four_players_go_on_through_a_restart_of_the_server_and_a_change_of_network() {
    let stage =
        Stage::new([Nat::PortRestricted, Nat::LinuxDefault, Nat::PortRestricted, Nat::ServerOnly]);
    let server = stage.serve();
    let mut players = vec![Player::start(&stage.hosts[0], &server, &["Host"])];
    let code = players[0].code().to_lowercase();
    players
        .extend(stage.hosts[1..].iter().map(|host| Player::start(host, &server, &["Join", &code])));
    play(&players);
    let ids = agreed_ids(&players);
    assert_eq!(ids[0], 1);
    let paths = json!({"A": "direct", "B": "you", "C": "direct", "D": "relayed"});
    wait_for_eq("B's overlay", &paths, || players[1].view()["paths"].clone());

    let state = server.kill();
    wait_for_eq("D's overlay", &"Reconnecting to the server...".to_owned(), || {
        text(&players[3].view(), "status")
    });
    let _server = Server::start_from(state, &stage.server_host, 1, &[]);
    play(&players);
    let elsewhere = stage.lab.site(Nat::PortRestricted);
    stage.hosts[2].move_to(&elsewhere);
    play(&players);
    assert_eq!(agreed_ids(&players), ids);

    players[1].project.write("leave", "");
    wait_for_eq("B to be gone", &Value::Null, || players[3].view()["players"]["B"].clone());
    players[0].project.write("leave", "");
    for player in &players[2..] {
        wait_for_eq("the menu", &json!("The host has left, and the room has ended."), || {
            player.view()["menu"].clone()
        });
    }
    players.iter().for_each(|player| assert_eq!(player.godot.log(), ""));
}

#[test]
fn quick_play_brings_strangers_together_through_the_relay() {
    let stage = Stage::new([Nat::FullCone; 2]);
    let server = stage.serve();
    let players = stage.hosts.each_ref().map(|host| Player::start(host, &server, &["QuickPlay"]));
    wait_for_eq("A's overlay", &json!({"A": "you", "B": "relayed"}), || {
        players[0].view()["paths"].clone()
    });
    wait_for_eq("B's overlay", &json!({"A": "relayed", "B": "you"}), || {
        players[1].view()["paths"].clone()
    });
    players.iter().for_each(|player| assert_eq!(player.godot.log(), ""));
}

#[test]
fn its_scripts_are_fully_typed_and_draw_no_warning() {
    let (lab, project) = (Lab::new(), Project::with(&["demo", "scenarios/deny_warnings.gd"]));
    let host = lab.public_host("godot");
    finish(project.start(&host, &["--script", "deny_warnings.gd"]));
    assert!(
        std::fs::read_to_string(project.path("override.cfg"))
            .unwrap()
            .contains("unused_variable=2")
    );
    finish(project.start(&host, &["--quit-after", "3"]));
}
