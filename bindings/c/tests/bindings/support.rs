//! Servers, compilers and programs that end with their test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use natlab::Process;
use pinhole::server::{Config, Server};

/// Nothing takes this long unless it is broken, even under valgrind.
pub const PATIENCE: Duration = Duration::from_secs(60);

const STRICT: [&str; 5] = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"];

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// The files directly in a folder of the repository that have this extension.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// All files and folders below a folder, at any depth.
pub fn below(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    entries.flat_map(|path| [below(&path), vec![path]].concat()).collect()
}

pub fn csharp_below(folder: &str) -> Vec<PathBuf> {
    let all = below(&in_repository(folder)).into_iter();
    all.filter(|path| path.extension().is_some_and(|found| found == "cs")).collect()
}

/// Cargo leaves the libraries beside the tests that it has built them for.
pub fn libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

/// Where something that the tests build goes. Each name is used by one test, or built once.
pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("bindings-{name}"))
}

pub fn write_scratch(name: &str, text: &str) -> PathBuf {
    std::fs::write(scratch(name), text).unwrap();
    scratch(name)
}

pub fn start_server(change: impl FnOnce(&mut Config)) -> (Server, String) {
    let state_dir = tempfile::tempdir().unwrap();
    let mut config = Config::new(state_dir.path());
    (config.listen, config.shards) = (vec!["127.0.0.1:0".parse().unwrap()], 1);
    change(&mut config);
    let server = Server::start(&config).unwrap();
    let address = server.addresses()[0].to_string();
    (server, address)
}

/// Runs a command that must succeed, and gives its output.
pub fn run(command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run tools/test"));
    let (out, err) = (String::from_utf8_lossy(&output.stdout), output.stderr);
    assert!(output.status.success(), "{command:?}\n{out}\n{}", String::from_utf8_lossy(&err));
    out.into()
}

pub fn c_compiler(program: &str, standard: &str) -> Command {
    let mut command = Command::new(program);
    command.arg(standard).args(STRICT).arg("-I").arg(in_repository("bindings/c/include"));
    command
}

#[derive(Clone, Copy)]
pub enum Linking {
    Shared,
    Static,
}

pub fn build_c(name: &str, sources: &[PathBuf], linking: Linking) -> PathBuf {
    let mut cc = c_compiler("cc", "-std=c99");
    cc.args(sources).arg("-o").arg(scratch(name));
    match linking {
        Linking::Shared => cc.arg("-L").arg(libraries()).arg("-lpinhole"),
        // Valgrind is slow to read the debug information of a whole server.
        Linking::Static => cc.arg(libraries().join("libpinhole.a")).arg("-Wl,--gc-sections,-S"),
    };
    run(cc.args(["-lpthread", "-ldl", "-lm"]));
    scratch(name)
}

/// Compiles the package together with these sources, as Unity and Godot do.
pub fn build_csharp(name: &str, sources: &[PathBuf], flags: &[&str]) -> PathBuf {
    let mut mcs = Command::new("mcs");
    mcs.args(["-langversion:7", "-unsafe", "-warn:4", "-warnaserror"]).args(flags);
    mcs.arg(format!("-out:{}", scratch(name).display()));
    run(mcs.args(csharp_below("bindings/unity/Runtime")).args(sources));
    scratch(name)
}

fn finding_the_library(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", libraries());
    command
}

pub fn native(program: &Path) -> Command {
    finding_the_library(program.to_str().unwrap())
}

pub fn mono(program: &Path) -> Command {
    let mut command = finding_the_library("mono");
    command.arg(program);
    command
}

/// It runs in the folder of the tests' projects, whose `global.json` picks the SDK.
pub fn dotnet() -> Command {
    let mut command = finding_the_library(in_repository("tools/dotnet").to_str().unwrap());
    command.current_dir(in_repository("bindings/c/tests/dotnet"));
    command
}

/// Fails on any error, and on any block that is lost, even possibly.
pub fn valgrind(program: &Path) -> Command {
    let source = in_repository("bindings/c/tests/bindings/ghash_registers.c");
    let preload = program.with_extension("preload.so");
    run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&preload, &source]));
    let mut command = finding_the_library("valgrind");
    command.env("LD_PRELOAD", preload);
    command.args(["-q", "--error-exitcode=99", "--leak-check=full", "--fair-sched=yes"]);
    command.args(["--errors-for-leak-kinds=definite,indirect,possible", "--read-inline-info=no"]);
    command.arg(program);
    command
}

pub fn next_line(process: &Process) -> String {
    process.next_line(PATIENCE).expect("the program prints a line")
}

pub fn succeeds(mut process: Process) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(status) = process.exit_status() {
            return assert!(status.success(), "{status}");
        }
        assert!(Instant::now() < deadline, "the program does not end");
        std::thread::sleep(Duration::from_millis(5));
    }
}
