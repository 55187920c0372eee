//! What `docs/guides/make-a-game.md` gives an engine: Unity's script, Godot's project lines, and tunnels.

use std::net::{SocketAddr, UdpSocket};
use std::process::Command;
use std::time::Duration;

use natlab::Process;
use pinhole::{Client, Event, Options};
use testkit::manual::block;
use testkit::terminal::in_the_lab;

use crate::guide::GUIDE;
use crate::support::{
    Linking, PATIENCE, build_c, build_csharp, in_repository, mono, native, next_line, run,
    start_server, succeeds, write_scratch,
};

/// Unity's loop. It plays until its input ends.
const UNITY: &str = r#"
using System;
using System.Reflection;

static class Engine {
    static void Main() {
        var script = new Online();
        var hidden = BindingFlags.Instance | BindingFlags.NonPublic;
        Action<string> call = name => typeof(Online).GetMethod(name, hidden).Invoke(script, null);
        var quit = System.Threading.Tasks.Task.Run(() => Console.ReadLine());
        for (call("OnEnable"); !quit.Wait(16);) call("Update");
        call("OnDisable");
    }
}"#;

#[test]
#[ignore = "needs network namespaces and Mono; run tools/test"]
fn the_script_for_unity_sees_a_player_and_is_heard() {
    in_the_lab(|| {
        let script = write_scratch("Online.cs", &block(GUIDE, "MonoBehaviour"));
        let stand_in = in_repository("bindings/c/tests/bindings/csharp/engines/UnityStandIn.cs");
        let sources = [script, stand_in, write_scratch("Unity.cs", UNITY)];
        let game = build_csharp("unity.exe", &sources, &[]);
        let _server = start_server(|config| config.listen = vec![([127, 0, 0, 1], 7840).into()]);
        let other = Client::join("localhost", Options::room("lobby").name("Ada")).unwrap();

        let mut game = Process::spawn("unity", &mut mono(&game));
        assert_eq!(next_line(&game), "Ada is here");
        while !matches!(other.wait(PATIENCE).unwrap(), Event::Message { .. }) {}
        game.close_input();
        succeeds(game);
    });
}

/// Godot's SDK turns `EnableDefaultNoneItems` off, so as in this project no file is an item until
/// it is included.
#[test]
#[ignore = "needs Mono's xbuild; run tools/test"]
fn the_lines_for_godot_allow_unsafe_code_and_copy_whichever_library_is_there() {
    let project = format!(
        r#"<Project ToolsVersion="4.0" DefaultTargets="Build"
                    xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
             <PropertyGroup>
               <OutputType>Library</OutputType>
               <OutputPath>out</OutputPath>
               <TargetFrameworkVersion>v4.5</TargetFrameworkVersion>
               <NoCompilerStandardLib>false</NoCompilerStandardLib>
               <AddAdditionalExplicitAssemblyReferences>false</AddAdditionalExplicitAssemblyReferences>
             </PropertyGroup>
             <ItemGroup><Compile Include="*.cs" /></ItemGroup>
             {}
             <Import Project="$(MSBuildBinPath)\Microsoft.CSharp.targets" />
           </Project>"#,
        block(GUIDE, "<PropertyGroup>")
    );
    for library in ["libpinhole.so", "libpinhole.dylib", "pinhole.dll"] {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in
            [("Game.csproj", &*project), ("Game.cs", "unsafe class Game {}"), (library, "")]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        run(Command::new("xbuild").current_dir(&folder));
        assert!(folder.path().join("out").join(library).exists(), "{library} was not copied");
    }
}

/// Each of these opens both ends with the guide's functions, and prints the port to connect to.
const C_MAIN: &str = r#"
static const char *await_code(PinholeClient *tunnel) {
    PinholeEvent event = {.size = sizeof event};
    while (pinhole_wait(tunnel, UINT32_MAX, &event, NULL) == PINHOLE_OK)
        if (event.kind == PINHOLE_EVENT_JOINED) return event.code;
    exit(1);
}

int main(int argc, char **argv) {
    PinholeClient *hosting, *guest;
    if (argc < 2 || host(argv[1], &hosting, NULL) < 0) return 1;
    if (join(argv[1], await_code(hosting), &guest, NULL) < 0) return 1;
    await_code(guest);
    printf("%d\n", where_to_connect(guest).port);
    fflush(stdout);
    return getchar();
}"#;

const CSHARP_MAIN: &str = r#"
using System;
using Pinhole;

static class Program {
    static string AwaitCode(PinholeTunnel tunnel) {
        while (tunnel.Wait(System.Threading.Timeout.InfiniteTimeSpan, out PinholeEvent next))
            if (next.Kind == EventKind.Joined) return next.Code;
        throw new Exception("the tunnel has closed");
    }

    static void Main(string[] arguments) {
        using (var host = Tunnels.Host(arguments[0]))
        using (var guest = Tunnels.Join(arguments[0], AwaitCode(host))) {
            AwaitCode(guest);
            Console.WriteLine(Tunnels.WhereToConnect(guest).Port);
            Console.ReadLine();
        }
    }
}"#;

mod rust {
    include!("rust/tunnels.rs");

    fn await_code(tunnel: &Tunnel) -> String {
        loop {
            if let pinhole::Event::Joined { code, .. } = tunnel.wait(super::PATIENCE).unwrap() {
                return code.unwrap();
            }
        }
    }

    pub fn open(server: &str) -> ([Tunnel; 2], SocketAddr) {
        let host = host(server).unwrap();
        let guest = join(server, &await_code(&host)).unwrap();
        await_code(&guest);
        let address = where_to_connect(&guest);
        ([host, guest], address)
    }
}

/// An engine that connects to this address reaches the game's server.
fn assert_carries(address: SocketAddr) {
    let [game, engine] = ["127.0.0.1:27960", "127.0.0.1:0"].map(|it| UdpSocket::bind(it).unwrap());
    game.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut buffer = [0; 5];
    let arrived = (0..PATIENCE.as_secs()).any(|_| {
        engine.send_to(b"hello", address).unwrap();
        game.recv(&mut buffer).is_ok()
    });
    assert!(arrived && buffer == *b"hello");
}

#[test]
#[ignore = "needs network namespaces, a C compiler and Mono; run tools/test"]
fn the_tunnels_of_each_language_carry_a_datagram() {
    assert_eq!(include_str!("rust/tunnels.rs"), block(GUIDE, "Tunnel::host"));
    in_the_lab(|| {
        let (_server, server) = start_server(|_| {});
        let (_ends, address) = rust::open(&server);
        assert_carries(address);

        let includes = "#include <stdio.h>\n#include <stdlib.h>\n#include \"pinhole.h\"\n";
        let c = [includes, &block(GUIDE, "pinhole_tunnel_host"), C_MAIN, "\n"].concat();
        let c = build_c("tunnels", &[write_scratch("tunnels.c", &c)], Linking::Shared);
        let csharp = [
            write_scratch("Tunnels.cs", &block(GUIDE, "PinholeTunnel.Host")),
            write_scratch("TunnelsMain.cs", CSHARP_MAIN),
        ];
        for mut program in [native(&c), mono(&build_csharp("tunnels.exe", &csharp, &[]))] {
            let ends = Process::spawn("tunnels", program.arg(&server));
            assert_carries(([127, 0, 0, 1], next_line(&ends).parse().unwrap()).into());
        }
    });
}
