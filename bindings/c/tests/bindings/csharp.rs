//! The C# package, under Mono and .NET.

use std::collections::BTreeSet;

use pinhole::{Client, Event, Options};

use crate::scenarios::{on_each_runtime, on_mono, play};
use crate::silence::with_a_member_who_pauses;
use crate::support::{
    PATIENCE, below, build_csharp, c_compiler, in_repository, read, run, scratch, start_server,
    write_scratch,
};
use crate::surface::{HEADER, declared_functions};

/// With it, `Header.cs` compares the sizes of each function's result and parameters.
const SIZES: &str = r#"#include "pinhole.h"
template <size_t...> struct Sizes {};
template <class R, class... P> Sizes<sizeof(R), sizeof(P)...> sizes(R (*)(P...));
template <class T> constexpr bool same(T, T) { return true; }
"#;

/// Sends every message back as it came, until its sender leaves.
fn echo(client: &Client) {
    loop {
        match client.wait(PATIENCE).expect("the C# member goes on") {
            Event::MemberJoined { name, .. } => assert_eq!(name, "Zoë 🦀"),
            Event::Message { from, channel: None, data, .. } => {
                client.send(&[from], &data).unwrap()
            }
            Event::Message { from, channel: Some(channel), data, .. } => {
                client.send_reliable(&[from], channel, &data).unwrap();
            }
            Event::MemberLeft { .. } => return,
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn messages_to_and_from_a_rust_member_allocate_nothing() {
    on_each_runtime("Scenarios.Echoes", |program| {
        let (_server, address) = start_server(|_| {});
        let options = Options::room("echo").name("Rüst").bind("127.0.0.1:0".parse().unwrap());
        let client = Client::join(&address, options.join_timeout(PATIENCE)).unwrap();
        let echoing = std::thread::spawn(move || echo(&client));
        assert_eq!(run(program.arg(&address)), "0\n");
        echoing.join().unwrap();
    });
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn owners_and_tunnels_work_and_mistakes_throw() {
    play("Scenarios", &["Owners", "Switches", "Tunnels", "Mistakes"]);
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn the_lobby_works_and_its_mistakes_throw() {
    play("Lobby", &["Lists", "Matches", "Properties", "Hosts", "BadNetworks", "LobbyMistakes"]);
}

#[test]
#[ignore = "needs Mono; run tools/test"]
fn a_member_is_told_to_be_silent_and_back() {
    let (server, address) = start_server(|_| {});
    with_a_member_who_pauses(&server, || _ = run(on_mono("Scenarios.Silence").arg(&address)));
}

#[test]
#[ignore = "needs Mono and .NET; run tools/test"]
fn threads_stop_on_dispose_and_when_a_domain_is_unloaded() {
    play("Scenarios", &["DisposingEndsAWait"]);
    let (_server, address) = start_server(|_| {});
    run(on_mono("Scenarios.UnloadingADomainStopsItsClients").arg(&address));
}

#[test]
#[ignore = "needs Mono; run tools/test"]
fn the_wrapper_mirrors_the_whole_header() {
    let assertions = run(&mut on_mono("Header.PrintAssertions"));
    let source = write_scratch("mirror.cpp", &format!("{SIZES}{assertions}"));
    run(c_compiler("c++", "-std=c++17").arg("-fsyntax-only").arg(source));

    let (header, functions) = (read(HEADER), declared_functions());
    let declared =
        header.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            ["#define", name, _] | ["typedef", "struct", name, "{"] => Some(name),
            _ => None,
        });
    let mirrored: BTreeSet<_> = assertions.split(['(', ')', ' ']).collect();
    let all = declared.chain(functions.iter().map(String::as_str));
    // The wrapper polls by waiting for no time.
    assert_eq!(all.filter(|name| !mirrored.contains(name)).collect::<Vec<_>>(), ["pinhole_poll"]);
}

#[test]
#[ignore = "needs Mono; run tools/test"]
fn the_wrapper_is_documented_and_is_linked_statically_on_ios() {
    let documentation = format!("-doc:{}", scratch("ios.xml").display());
    let built = build_csharp("ios.dll", &[], &["-t:library", "-define:UNITY_IOS", &documentation]);
    assert!(String::from_utf8_lossy(&std::fs::read(built).unwrap()).contains("__Internal"));
}

/// Unity ignores a file of an installed package that has no `.meta`.
#[test]
fn the_unity_package_has_the_crates_version_and_a_guid_for_every_file() {
    let json = |path| serde_json::from_str::<serde_json::Value>(&read(path)).unwrap();
    assert_eq!(json("bindings/unity/package.json")["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(json("bindings/unity/Runtime/Pinhole.Runtime.asmdef")["allowUnsafeCode"], true);

    let package = in_repository("bindings/unity");
    let samples = json("bindings/unity/package.json")["samples"].as_array().unwrap().clone();
    let samples =
        Vec::from_iter(samples.iter().map(|it| package.join(it["path"].as_str().unwrap())));
    assert!(samples.iter().all(|sample| sample.is_dir()), "{samples:?}");
    // Unity passes over the first two, and copies a sample's files without their folder.
    let exempt = [package.join(".editorconfig"), package.join("Samples~")];

    let mut guids = BTreeSet::new();
    for path in below(&package) {
        if path.extension().is_some_and(|it| it == "meta") {
            assert!(path.with_extension("").exists(), "{path:?} belongs to no file");
        } else if !exempt.contains(&path) && !samples.contains(&path) {
            let meta = std::fs::read_to_string(format!("{}.meta", path.display()));
            let meta = meta.unwrap_or_else(|_| panic!("give {path:?} a .meta with a new guid"));
            assert!(
                guids.insert(meta.lines().nth(1).unwrap().to_owned()),
                "{path:?} repeats a guid"
            );
        }
    }
}
