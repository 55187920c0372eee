//! Holds the source to the layout that `CONTRIBUTING.md` describes.

mod source;

use std::collections::BTreeSet;

use source::{Names, Source};

/// Each folder, and what it may use beside itself. The first entry that fits a module counts.
const LAYERS: &[(&str, &[&str])] = &[
    ("wire", &[]),
    ("crypto", &["wire"]),
    ("member", &["wire", "crypto"]),
    ("client", &["wire", "crypto", "member"]),
    ("tunnel", &["wire", "crypto", "member", "client"]),
    ("server::auth", &["wire", "crypto"]),
    ("server::limits", &["wire"]),
    ("server::handoff", &["wire", "crypto", "server::limits"]),
    ("server::relay", SERVER_LOGIC),
    ("server::rendezvous", SERVER_LOGIC),
    ("server::unlinked", &["server::handoff"]),
    (
        "server::webrtc",
        &[
            "wire",
            "crypto",
            "server::auth",
            "server::limits",
            "server::handoff",
            "server::unlinked",
        ],
    ),
    ("server::net", &["wire", "server::handoff"]),
    ("server", &["wire", "crypto", "member::server_key", "client::os"]),
    ("internal", &["wire", "crypto", "member", "client", "server"]),
    // The command is a crate of its own, and reaches the library as any game does.
    ("cli", &[]),
    ("main", &["cli"]),
];

const SERVER_LOGIC: &[&str] =
    &["wire", "crypto", "server::auth", "server::limits", "server::handoff"];

const FREE_OF_IO: &[&str] = &[
    "wire",
    "crypto",
    "member",
    "server::auth",
    "server::limits",
    "server::handoff",
    "server::relay",
    "server::rendezvous",
    "server::unlinked",
    "server::webrtc",
];

/// Parts of paths that mean a socket, a file, a thread or the clock.
const IO: &[&str] = &[
    "UdpSocket",
    "TcpStream",
    "TcpListener",
    "ToSocketAddrs",
    "socket2",
    "mio",
    "libc",
    "if_addrs",
    "tokio",
    "redis",
    "tracing",
    "fs",
    "env",
    "process",
    "thread",
    "Instant::now",
    "SystemTime::now",
    ".elapsed",
];

fn is_in(module: &Names, folder: &str) -> bool {
    format!("{}::", module.join("::")).starts_with(&format!("{folder}::"))
}

fn against_the_layers(source: &Source) -> BTreeSet<String> {
    let is_wrong = |(from, to): &(&Names, Names)| {
        let layer = LAYERS.iter().find(|(folder, _)| is_in(from, folder));
        let (own, below) = layer.unwrap_or_else(|| panic!("{from:?} is in no layer"));
        !is_in(to, own) && !below.iter().any(|folder| is_in(to, folder))
    };
    let wrong = source.edges().filter(|(from, _)| !from.is_empty()).filter(is_wrong);
    wrong.map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect()
}

fn io_in_the_logic(source: &Source) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (module, file) in
        source.0.iter().filter(|(it, _)| FREE_OF_IO.iter().any(|of| is_in(it, of)))
    {
        for path in file.paths.iter().map(|path| format!("::{}::", path.join("::"))) {
            let io = IO.iter().filter(|part| path.contains(&format!("::{part}::")));
            found.extend(io.map(|part| format!("{} uses {part}", module.join("::"))));
        }
    }
    found
}

/// Those entries of each folder that use each other in a circle. A file that only continues the `impl`
/// of a type from its folder's `mod.rs` counts as a part of that.
fn cycles(source: &Source) -> BTreeSet<String> {
    let entry = |module: &Names, depth: usize| {
        let entry = module[..module.len().min(depth + 1)].to_vec();
        let is_of_the_folder = |name: &String| {
            source
                .resolve(module, std::slice::from_ref(name))
                .is_some_and(|it| it == module[..depth])
        };
        match entry == *module && source.0[module].impls.iter().any(is_of_the_folder) {
            true => module[..depth].join("::"),
            false => entry.join("::"),
        }
    };
    let mut edges = BTreeSet::new();
    for (from, to) in source.edges() {
        let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        edges.insert((depth, entry(from, depth), entry(&to, depth)));
    }
    edges.retain(|(_, from, to)| from != to);
    // An edge with none before it, or none after it, is in no circle.
    loop {
        let before = edges.clone();
        edges.retain(|(depth, from, to)| {
            before.iter().any(|it| (it.0, &it.2) == (*depth, from))
                && before.iter().any(|it| (it.0, &it.1) == (*depth, to))
        });
        if edges == before {
            return edges.iter().map(|(_, from, to)| format!("{from} uses {to}")).collect();
        }
    }
}

#[track_caller]
fn assert_none(found: BTreeSet<String>) {
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_folder_uses_one_above_it() {
    assert_none(against_the_layers(&Source::read("src")));
}

#[test]
fn the_logic_uses_no_socket_file_thread_or_clock() {
    assert_none(io_in_the_logic(&Source::read("src")));
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    assert_none(cycles(&Source::read("src")));
}

#[test]
fn src_holds_only_its_folders_and_each_file_is_where_its_module_says() {
    let source = Source::read("src");
    let top: BTreeSet<_> = source.0.keys().filter_map(|module| module.first()).collect();
    assert_eq!(
        Vec::from_iter(top),
        ["cli", "client", "crypto", "internal", "main", "member", "server", "tunnel", "wire"]
    );
    for (module, file) in &source.0 {
        assert!(!file.attributes.contains(&"path".into()), "{module:?} has a #[path]");
    }
}

#[test]
fn only_the_internal_module_is_hidden_and_neither_the_command_nor_the_c_library_uses_it() {
    let (library, c) = (Source::read("src"), Source::read("bindings/c/src"));
    let hidden = library.0.iter().flat_map(|(module, file)| {
        file.attributes.iter().filter(|it| *it == "doc(hidden)").map(move |_| module.join("::"))
    });
    assert_eq!(Vec::from_iter(hidden), [""]);
    for (module, file) in library.0.iter().filter(|(module, _)| is_in(module, "cli")).chain(&c.0) {
        let mut paths = file.paths.iter().chain(file.imports.values());
        assert!(!paths.any(|path| path.contains(&"internal".into())), "{module:?} uses it");
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    let source = Source::parse([
        ("lib.rs", "pub use member::Member;"),
        ("wire/mod.rs", "fn f(_: crate::Member) {}"),
        ("member/mod.rs", "pub struct Member; pub use b::B;"),
        ("member/a.rs", "use super::B; fn f() { assert!(Instant::now().elapsed().is_zero()); }"),
        ("member/b.rs", "use std::{net::UdpSocket, thread}; use super::a::f; pub struct B;"),
    ]);
    assert_eq!(Vec::from_iter(against_the_layers(&source)), ["wire uses member"]);
    assert_eq!(
        Vec::from_iter(io_in_the_logic(&source)),
        [
            "member::a uses .elapsed",
            "member::a uses Instant::now",
            "member::b uses UdpSocket",
            "member::b uses thread"
        ]
    );
    assert_eq!(
        Vec::from_iter(cycles(&source)),
        ["member::a uses member::b", "member::b uses member::a"]
    );
}
