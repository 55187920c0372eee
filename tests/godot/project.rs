//! A Godot project outside the checkout, with the addon in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use natlab::{Host, Process};
use tempfile::TempDir;
use testkit::lab::{pinhole_path, secs, wait_within};
use testkit::manual::repository;
use testkit::packages::released;

pub fn editor() -> PathBuf {
    env::var_os("GODOT").map_or_else(|| tool("godot"), PathBuf::from)
}

/// An editor can stand in for an export template.
pub fn export_template() -> PathBuf {
    env::var_os("GODOT").map_or_else(|| tool("godot-template-release"), PathBuf::from)
}

fn tool(name: &str) -> PathBuf {
    let path = repository().join("target/tools/godot").join(name);
    assert!(path.exists(), "Godot is missing; run tools/unpack-godot, or set GODOT");
    path
}

pub struct Project {
    /// It also takes what the engine keeps for its user.
    home: TempDir,
}

impl Project {
    /// With nothing in it but the addon, as the Asset Library installs it.
    pub fn empty() -> Project {
        let zip = released("pinhole-godot-", ".zip")
            .unwrap_or_else(|| repository().join("target/godot/debug/pinhole-godot.zip"));
        assert!(zip.exists(), "the addon is not built; run: tools/godot-addon --debug linux");
        let project = Project { home: TempDir::new().unwrap() };
        run(Command::new("unzip").arg("-q").arg(zip).current_dir(project.home.path()));
        fs::rename(project.home.path().join("pinhole-godot"), project.path("")).unwrap();
        project.write("project.godot", "config_version=5\n");
        project
    }

    /// With these files and folders of `bindings/godot`, and ready to run without the editor's import.
    pub fn with(sources: &[&str]) -> Project {
        let project = Project::empty();
        let from = repository().join("bindings/godot");
        // A developer's own copy of the addon and the editor's cache may be there too.
        for source in sources {
            let source = from.join(source);
            let entries =
                fs::read_dir(&source).map(|all| all.map(|it| it.unwrap().path()).collect());
            let is_own = |path: &&PathBuf| !path.ends_with("addons") && !path.ends_with(".godot");
            let paths: Vec<_> = entries.unwrap_or(vec![source]);
            run(Command::new("cp")
                .arg("-r")
                .args(paths.iter().filter(is_own))
                .arg(project.path("")));
        }
        fs::create_dir(project.path(".godot")).unwrap();
        project.write(".godot/extension_list.cfg", "res://addons/pinhole/pinhole.gdextension\n");
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("project").join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Starts the engine in this project, without a display.
    pub fn start(&self, host: &Host, arguments: &[&str]) -> Process {
        self.start_program(host, &editor(), &self.path(""), arguments)
    }

    pub fn start_program(
        &self,
        host: &Host,
        program: &Path,
        folder: &Path,
        arguments: &[&str],
    ) -> Process {
        let mut command = host.command(program);
        command.args(["--headless", "--no-header"]).args(arguments).current_dir(folder);
        for variable in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"] {
            command.env(variable, self.home.path());
        }
        // Without it the editor warns root, which everyone is in the lab.
        command.env("GODOT_SILENCE_ROOT_WARNING", "1").env("PINHOLE", pinhole_path());
        Process::spawn(host.name(), &mut command)
    }
}

/// Waits for the engine to quit without any error or warning, and gives the rest of what it has printed.
#[track_caller]
pub fn finish(godot: Process) -> Vec<String> {
    let (lines, log) = finish_with_log(godot);
    assert_eq!(log, "", "after {lines:#?}");
    lines
}

#[track_caller]
pub fn finish_with_log(mut godot: Process) -> (Vec<String>, String) {
    let status =
        wait_within(secs(300), "Godot to quit", || godot.exit_status().ok_or("it runs".into()));
    let lines = Vec::from_iter(std::iter::from_fn(|| godot.next_line(secs(30)).ok()));
    assert!(status.success(), "{status} after {lines:#?}");
    (lines, godot.whole_log())
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
