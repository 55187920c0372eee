//! The program of C# scenarios in `csharp/`, built once for Mono and once for .NET.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{build_csharp, csharp_below, dotnet, in_repository, mono, run, start_server};

static FOR_MONO: LazyLock<PathBuf> = LazyLock::new(|| {
    let folders = ["bindings/c/tests/bindings/csharp", "bindings/unity/Samples~"];
    build_csharp("scenarios.exe", &folders.map(csharp_below).concat(), &[])
});

static FOR_DOTNET: LazyLock<PathBuf> = LazyLock::new(|| {
    run(dotnet().args(["build", "Scenarios.csproj"]));
    in_repository("target/dotnet/bin/Scenarios/debug/Scenarios.dll")
});

/// The command for `CLASS.METHOD`, to which the server's address is still to be added.
pub fn on_mono(scenario: &str) -> Command {
    let mut command = mono(&FOR_MONO);
    command.arg(scenario);
    command
}

/// Gives `test` that command for each runtime. They run side by side, since most scenarios wait.
pub fn on_each_runtime(scenario: &str, test: impl Fn(&mut Command) + Sync) {
    std::thread::scope(|scope| {
        scope.spawn(|| test(&mut on_mono(scenario)));
        test(dotnet().arg(&*FOR_DOTNET).arg(scenario));
    });
}

/// Runs these methods of a class, each on both runtimes and with a server of its own.
pub fn play(class: &str, methods: &[&str]) {
    for method in methods {
        on_each_runtime(&format!("{class}.{method}"), |program| {
            let (_server, address) = start_server(|_| {});
            run(program.arg(address));
        });
    }
}
