//! Replays the committed corpus, without libFuzzer.

use std::fs;
use std::path::Path;

use pinhole_fuzz::{Reached, TARGETS};

fn replay(name: &str) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    let mut reached = Reached::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let input = fs::read(&path).unwrap();
        let run = std::panic::catch_unwind(|| (target.run)(&input));
        reached.extend(run.unwrap_or_else(|_| panic!("the input was {}", path.display())));
    }
    let missed: Vec<_> = target.depths.iter().filter(|&depth| !reached.contains(depth)).collect();
    assert!(
        missed.is_empty(),
        "the corpus no longer reaches {missed:?}; if the target still follows the protocol, run \
         `tools/fuzz 60 {name}` and `tools/fuzz keep {name}`"
    );
}

#[test]
fn parsers() {
    replay("parsers");
}

#[test]
fn server() {
    replay("server");
}

#[test]
fn member() {
    replay("member");
}
