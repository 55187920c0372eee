//! The C# of `docs/guides/use-unity.md`.

use testkit::manual::block;
use testkit::terminal::{Machine, printed};

use crate::support::{build_csharp, csharp_below, in_repository, succeeds, write_scratch};

const GUIDE: &str = "docs/guides/use-unity.md";

/// What the menus call of each library's manager.
const MANAGERS: &str = r#"
namespace Mirror {
    public class NetworkManager {
        public string networkAddress;
        public void StartHost() {}
        public void StartClient() {}
        public void StopHost() {}
    }
}

namespace Unity.Netcode {
    public static class Starting {
        public static bool StartHost(this NetworkManager manager) => true;
        public static bool StartClient(this NetworkManager manager) => true;
    }
}"#;

#[test]
#[ignore = "needs Mono; run tools/test"]
fn the_scripts_compile_against_the_samples() {
    let mut sources = csharp_below("bindings/unity/Samples~");
    let engines = in_repository("bindings/c/tests/bindings/csharp/engines");
    sources
        .extend(["Unity", "Mirror", "Netcode"].map(|it| engines.join(format!("{it}StandIn.cs"))));
    sources.push(write_scratch("Managers.cs", MANAGERS));
    for script in ["MirrorMenu", "NetcodeMenu", "QuickPlay"] {
        let code = block(GUIDE, &format!("class {script}"));
        sources.push(write_scratch(&format!("{script}.cs"), &code));
    }
    build_csharp("menus.dll", &sources, &["-t:library"]);
}

#[test]
#[ignore = "needs network namespaces and Mono; run tools/test"]
fn the_program_without_an_engine_greets_a_guest() {
    let machine = Machine::new();
    machine.run("game", &block(crate::guide::GUIDE, "libpinhole.so ."));
    machine.write("game/Greeter.cs", &block(GUIDE, "class Greeter"));
    let commands = block(GUIDE, "mcs -unsafe");
    let [build, host, guest] = Vec::from_iter(commands.lines())[..] else { panic!("{commands}") };
    machine.run("game", build);
    let _server = machine.serve("pinhole", &block(crate::guide::GUIDE, "-- serve"));

    let host = machine.start("game", host);
    let code = printed(&host, "the code is ").replace("the code is ", "");
    let guest = machine.start("game", &guest.replace("K7Q-M2X-PD9", &code));
    printed(&guest, "you are guest 1");
    printed(&guest, "the host has closed the connection");
    succeeds(guest);
}
