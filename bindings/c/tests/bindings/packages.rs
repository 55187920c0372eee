//! The C library's archive and the Unity package, installed as `docs/guides/install.md` says.

use std::collections::BTreeSet;
use std::fs;

use testkit::manual::block;
use testkit::packages::{GUIDE, TARBALL, assert_has_notices, download};
use testkit::terminal::{Machine, printed};

use crate::support::{below, succeeds};

/// Two of the guide's programs greet each other through the machine's server.
fn assert_greets(machine: &Machine, program: &str, language: &str) {
    let host = machine.start("game", &format!("{program} localhost"));
    let code = printed(&host, "the code is ").replace("the code is ", "");
    let guest = machine.start("game", &format!("{program} localhost {code}"));
    for player in [host, guest] {
        printed(&player, &format!("hello from {language}"));
        succeeds(player);
    }
}

#[test]
#[ignore = "needs network namespaces, patchelf, pkg-config and CMake; run tools/test"]
fn the_c_library_is_found_by_pkg_config_and_by_cmake() {
    let machine = Machine::new();
    download(&machine, "c", "libpinhole-", TARBALL);
    let _server = machine.serve("", "pinhole serve");

    machine.run("game", &format!("mv ../libpinhole-* .\n{}", block(GUIDE, "pkg-config")));
    assert_greets(&machine, "./hello", "C");
    let needed = machine.run("game", "readelf --dynamic hello");
    assert!(needed.contains("[libpinhole.so.1]"), "{needed}");
    assert_has_notices(&machine.path("game/libpinhole/share/doc/libpinhole/THIRD-PARTY.txt"));

    machine.run(
        "game",
        "mv libpinhole 'moved here'
         cmake -S ../pinhole/tools/testkit/programs/cmake-game -B build -DCMAKE_PREFIX_PATH=\"$PWD/moved here\" \
             -DSOURCE=\"$PWD/moved here/share/doc/libpinhole/hello.c\"
         cmake --build build",
    );
    assert_greets(&machine, "build/hello", "C");
    fs::remove_dir_all(machine.path("game/moved here")).unwrap();
    assert_greets(&machine, "build/hello-static", "C");
}

/// Unity is not at hand, so Mono compiles the package's sources and loads its library.
#[test]
#[ignore = "needs network namespaces and Mono; run tools/test"]
fn the_unity_package_plays_with_its_own_library() {
    let machine = Machine::new();
    download(&machine, "unity", "com.pinhole.client-", ".tgz");
    machine.run("game", "tar -xf ../com.pinhole.client-*.tgz");
    let package = machine.path("game/package");

    let mut guids = BTreeSet::new();
    for path in below(&package).iter().map(|path| path.to_str().unwrap()) {
        if let Some(asset) = path.strip_suffix(".meta") {
            assert!(fs::exists(asset).unwrap(), "{path} describes nothing");
            let meta = fs::read_to_string(path).unwrap();
            let guid = meta.lines().find_map(|line| line.strip_prefix("guid: ")).unwrap();
            assert!(guid.len() == 32 && guids.insert(guid.to_owned()), "{path}: {guid}");
        } else if !path.contains("Samples~") {
            assert!(fs::exists(format!("{path}.meta")).unwrap(), "Unity would ignore {path}");
        }
    }
    let plugins = package.join("Plugins/linux-x86_64");
    let importer = fs::read_to_string(plugins.join("libpinhole.so.meta")).unwrap();
    assert!(importer.contains("Standalone: Linux64\n    second:\n      enabled: 1"), "{importer}");
    assert_has_notices(&plugins.join("THIRD-PARTY.txt"));

    machine.write("game/Hello.cs", &crate::guide::blocks("csharp")[0]);
    machine.run("game", "mcs -unsafe -out:hello.exe Hello.cs '-recurse:package/Runtime/*.cs'");
    let _server = machine.serve("", "pinhole serve");
    assert_greets(&machine, "LD_LIBRARY_PATH=package/Plugins/linux-x86_64 mono hello.exe", "C#");
}
