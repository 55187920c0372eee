//! The guide's game, with the zip installed in an empty project, in the editor and exported.

use natlab::{Lab, Process};
use tempfile::TempDir;
use testkit::lab::{Server, secs};
use testkit::manual::{block, blocks};

use crate::project::{Project, export_template, finish};

const GUIDE: &str = "docs/guides/use-godot.md";

const SCENE: &str = r#"[gd_scene format=3]
[ext_resource type="Script" path="res://hello.gd" id="1"]
[node name="Hello" type="Node"]
script = ExtResource("1")
"#;

const SETTINGS: &str = r#"config_version=5
[application]
run/main_scene="res://hello.tscn"
run/flush_stdout_on_print=true
"#;

const PRESET: &str = r#"[preset.0]
name="Linux"
platform="Linux"
runnable=true
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
"#;

/// The guide's ENet game with the guide's three changes, and its line that shows the code.
fn game_on_pinhole() -> String {
    let diff = block(GUIDE, "-\tvar peer");
    let lines = |sign| Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix(sign)));
    let (old, new) = (lines('-'), lines('+'));
    assert_eq!((old.len(), new.len()), (3, 3));
    let game = old.iter().zip(new).fold(block(GUIDE, "extends Node"), |game, (old, new)| {
        assert_eq!(game.matches(old).count(), 1, "{old}");
        game.replace(old, new)
    });
    let assignment = "\tmultiplayer.multiplayer_peer = peer\n";
    game.replace(assignment, &format!("{assignment}\t{}", block(GUIDE, "print(peer.code)")))
}

fn assert_greet_each_other(host: &Process, guest: &Process) {
    let greeting = |game: &Process| {
        let mut lines = std::iter::from_fn(|| game.next_line(secs(60)).ok());
        lines.find_map(|line| line.strip_prefix("hello from ")?.parse::<i32>().ok())
    };
    assert_eq!(greeting(guest), Some(1));
    assert!(greeting(host) > Some(1));
    assert_eq!(host.log() + &guest.log(), "");
}

fn assert_plays_by_code(start: impl Fn(&[&str]) -> Process) {
    let host = start(&[]);
    let code = host.next_line(secs(60)).unwrap();
    assert_greet_each_other(&host, &start(&["--", &code]));
}

#[test]
fn three_lines_put_an_enet_game_online_in_the_editor_and_when_exported() {
    let (lab, project) = (Lab::new(), Project::empty());
    let host = lab.public_host("godot");
    let _server = Server::start_with(&host, 1, &[]);
    project.write("project.godot", SETTINGS);
    project.write("hello.tscn", SCENE);
    project.write("hello.gd", &block(GUIDE, "extends Node"));
    let start = |arguments: &[&str]| project.start(&host, arguments);
    assert_greet_each_other(&start(&[]), &start(&["--", "127.0.0.1"]));

    project.write("hello.gd", &game_on_pinhole());
    // Godot 4.5 and 4.6 crash on quitting if they have only just found an extension, whichever it is.
    // The import is done by then.
    start(&["--import"]).whole_log();
    finish(start(&["--import"]));
    assert_plays_by_code(start);

    let template = export_template();
    project.write("export_presets.cfg", &format!("{PRESET}custom_template/release={template:?}\n"));
    let exported = TempDir::new().unwrap();
    let game = exported.path().join("hello.x86_64");
    finish(start(&["--export-release", "Linux", game.to_str().unwrap()]));
    std::fs::remove_dir_all(project.path("")).unwrap();
    assert_plays_by_code(|arguments| {
        project.start_program(&host, &game, exported.path(), arguments)
    });
}

#[test]
fn the_guides_other_examples_compile() {
    let (lab, project) = (Lab::new(), Project::with(&[]));
    let functions =
        blocks(GUIDE).into_iter().map(|(_, code)| code).filter(|code| code.starts_with("func "));
    let functions = Vec::from_iter(functions);
    assert_eq!(functions.len(), 4);
    let fields = "extends Node\nconst SERVER = 'localhost'\nvar peer: PinholeMultiplayerPeer\nvar status: Label\n";
    project.write("examples.gd", &(fields.to_owned() + &functions.concat()));
    project.write("override.cfg", "[debug]\ngdscript/warnings/unsafe_property_access=2\n");
    finish(project.start(&lab.public_host("godot"), &["--check-only", "--script", "examples.gd"]));
}
