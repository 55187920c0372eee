//! Replays the seeds and regressions of `fuzz/corpus`, without libFuzzer.

use std::fs;
use std::path::{Path, PathBuf};

use pinhole_fuzz::{Reached, TARGETS, Target};

/// Each input in the folder, shortest first, with what it reaches.
fn play_all(target: &Target, folder: &Path) -> impl Iterator<Item = (PathBuf, Reached)> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort_by_cached_key(|path| fs::metadata(path).unwrap().len());
    paths.into_iter().map(|path| {
        let input = fs::read(&path).unwrap();
        let run = std::panic::catch_unwind(|| (target.run)(&input));
        let reached = run.unwrap_or_else(|_| panic!("the input was {}", path.display()));
        (path, reached)
    })
}

/// Names an input for each missed state, if `tools/fuzz` has found one.
fn suggest_seeds(target: &Target, mut missed: Vec<&str>) -> String {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let grown = build.join("fuzz").join(target.name).join("corpus");
    let mut lines = String::new();
    for (path, reached) in grown.exists().then(|| play_all(target, &grown)).into_iter().flatten() {
        for depth in missed.extract_if(.., |depth| reached.contains(depth)) {
            lines += &format!("\n{} reaches {depth:?}", path.display());
        }
    }
    lines
}

fn replay(name: &str) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    let reached = Reached::from_iter(play_all(target, &folder).flat_map(|(_, reached)| reached));
    let missed = Vec::from_iter(target.depths.iter().copied().filter(|it| !reached.contains(it)));
    assert!(
        missed.is_empty(),
        "the corpus no longer reaches {missed:?}. If the target still follows the protocol, run \
         `tools/fuzz 60 {name}` and then this test, and copy the inputs that it names to \
         fuzz/corpus/{name}.{}",
        suggest_seeds(target, missed.clone())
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

#[test]
fn webrtc() {
    replay("webrtc");
}

#[test]
fn every_input_has_a_name_that_says_what_it_is_for() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    for target in &TARGETS {
        for entry in fs::read_dir(corpus.join(target.name)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_named = name.starts_with("seed-") || name.starts_with("regression-");
            assert!(is_named, "call {name} seed-WHAT-IT-REACHES or regression-WHAT-IT-FOUND");
        }
    }
}
