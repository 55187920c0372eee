//! The code of `docs/integrating.md`. The main crate's doctests compile the Rust blocks.

use std::process::Command;

use natlab::{Lab, Process};

use crate::support::{
    Linking, build_c, build_csharp, c_compiler, libraries, mono, native, next_line, read, run,
    start_server, succeeds, valgrind, write_scratch,
};

/// The little of Unity that the guide uses.
const UNITY: &str = "namespace UnityEngine {
    public class MonoBehaviour {}
    public static class Debug { public static void Log(object line) {} }
}";

/// In each language the first is the whole program.
fn blocks(language: &str) -> Vec<String> {
    let guide = read("docs/integrating.md");
    let fenced = guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let wanted = fenced.filter(|(info, _)| info.split(',').next() == Some(language));
    wanted.map(|(_, code)| code.into()).collect()
}

/// The guide's programs bind every address, so their test starts itself again on a host of the lab.
fn in_the_lab(test: impl FnOnce()) {
    const INSIDE: &str = "PINHOLE_TEST_IN_LAB";
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let (host, thread) = (Lab::new().public_host("player"), std::thread::current());
    let mut again = host.command(std::env::current_exe().unwrap());
    let outcome = run(again.env(INSIDE, "").args(["--ignored", "--exact", thread.name().unwrap()]));
    assert!(outcome.contains(" 1 passed"), "{outcome}");
}

/// Each player is its language and its program.
fn greet(mut host: (&str, Command), mut guest: (&str, Command)) {
    let (_server, address) = start_server(|_| {});
    let hosting = Process::spawn("host", host.1.arg(&address));
    let first_line = next_line(&hosting);
    let code = first_line.strip_prefix("the code is ").unwrap();
    let joining = Process::spawn("guest", guest.1.args([&address, code]));
    assert_eq!(next_line(&joining), first_line);
    assert_eq!(next_line(&joining), format!("hello from {}", host.0));
    assert_eq!(next_line(&hosting), format!("hello from {}", guest.0));
    succeeds(hosting);
    succeeds(joining);
}

#[test]
fn the_examples_are_the_guides_programs() {
    assert_eq!(blocks("rust")[0], read("examples/hello.rs"));
    assert_eq!(blocks("c")[0], read("bindings/c/examples/hello.c"));
}

#[test]
#[ignore = "needs network namespaces and valgrind; run tools/test"]
fn the_c_program_is_clean_under_valgrind_with_either_library() {
    in_the_lab(|| {
        let source = [write_scratch("hello.c", &blocks("c")[0])];
        let shared = build_c("hello-shared", &source, Linking::Shared);
        let standalone = build_c("hello-static", &source, Linking::Static);
        greet(("C", valgrind(&shared)), ("C", valgrind(&standalone)));
    });
}

#[test]
#[ignore = "needs network namespaces, Mono and the built examples; run tools/test"]
fn the_rust_and_csharp_programs_greet_each_other() {
    in_the_lab(|| {
        let rust = libraries().with_file_name("examples").join("hello");
        assert!(rust.exists(), "first run: cargo test --workspace --no-run");
        let source = [write_scratch("Hello.cs", &blocks("csharp")[0])];
        let csharp = build_csharp("hello.exe", &source, &[]);
        greet(("Rust", native(&rust)), ("C#", mono(&csharp)));
        greet(("C#", mono(&csharp)), ("Rust", native(&rust)));
    });
}

#[test]
#[ignore = "needs Mono; run tools/test"]
fn the_other_blocks_compile() {
    let c = write_scratch("blocks.c", &blocks("c").concat());
    run(c_compiler("cc", "-std=c99").arg("-fsyntax-only").arg(c));

    let csharp = blocks("csharp").into_iter().skip(1).chain([UNITY.into()]).enumerate();
    let sources: Vec<_> =
        csharp.map(|(index, code)| write_scratch(&format!("Block{index}.cs"), &code)).collect();
    // Unity calls private methods by their names.
    build_csharp("blocks.dll", &sources, &["-t:library", "-nowarn:169"]);
}
