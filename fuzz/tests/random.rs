//! Plays seeded random inputs and mutations of the corpus, without libFuzzer.
//!
//! `PINHOLE_FUZZ_SCALE` multiplies their number, and `PINHOLE_FUZZ_SEED` chooses others. An input that
//! is the first to reach a state joins the corpus that `tools/fuzz` grows, and one that fails its findings.

use std::any::Any;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pinhole::internal::crypto::Random;
use pinhole_fuzz::{LOBBY_PREFIX, Reached, TARGETS};

const MAX_LEN: usize = 600;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

fn below(random: &mut Random, bound: usize) -> usize {
    random.u32() as usize % bound
}

/// Zeros make the choices that keep to the protocol, so inputs with many of them get further.
fn fresh(random: &mut Random, first: u8) -> Vec<u8> {
    let (len, zeros_in_8) = (below(random, MAX_LEN), below(random, 5));
    let byte = |_| if below(random, 8) < zeros_in_8 { 0 } else { random.u32() as u8 };
    [first].into_iter().chain((0..len).map(byte)).collect()
}

fn mutated(random: &mut Random, mut input: Vec<u8>) -> Vec<u8> {
    for _ in 0..=below(random, 3) {
        let (at, byte) = (below(random, input.len()), random.u32() as u8);
        match below(random, 5) {
            0 => input.insert(at, byte),
            1 => _ = input.splice(at + 1.., fresh(random, byte)),
            2 => input[at] ^= 1 << (byte % 8),
            3 if at > 0 => _ = input.remove(at),
            _ => input[at] = byte,
        }
    }
    input
}

fn keep(target: &str, folder: &str, name: &str, input: &[u8]) -> PathBuf {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let folder = build.join("fuzz").join(target).join(folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name), input).unwrap();
    folder.join(name)
}

fn play(name: &str, runs: u64, first_byte: fn(&mut Random) -> u8) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    let mut inputs = Vec::from_iter(
        fs::read_dir(folder).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap()),
    );
    inputs.sort();
    let seed = setting("PINHOLE_FUZZ_SEED", 0);
    let (mut random, mut reached) = (Random::from_seed(seed), Reached::new());
    let mut findings = BTreeMap::new();
    for run in 0..runs * setting("PINHOLE_FUZZ_SCALE", 1) {
        let (first, earlier) = (first_byte(&mut random), below(&mut random, inputs.len()));
        let input = match run % 2 {
            0 => fresh(&mut random, first),
            _ => mutated(&mut random, inputs[earlier].clone()),
        };
        let file = format!("random-{seed}-{run}");
        match std::panic::catch_unwind(|| (target.run)(&input)) {
            Ok(states) if states.is_subset(&reached) => {}
            Ok(states) => {
                reached.extend(states);
                keep(name, "corpus", &file, &input);
                inputs.push(input);
            }
            Err(panic) => {
                findings
                    .entry(kind_of(&*panic))
                    .or_insert_with(|| keep(name, "findings", &file, &input));
            }
        }
    }
    assert!(findings.is_empty(), "these inputs have failed: {findings:#?}");
}

/// The start of a panic's message, so that one fault does not hide the others.
fn kind_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    text.unwrap_or_default().chars().filter(|it| !it.is_ascii_digit()).take(40).collect()
}

#[test]
fn parsers() {
    play("parsers", 5000, |random| random.u32() as u8);
}

#[test]
fn server() {
    play("server", 100, |_| LOBBY_PREFIX);
}

#[test]
fn member() {
    play("member", 100, |_| LOBBY_PREFIX);
}

#[test]
fn webrtc() {
    play("webrtc", 100, |random| random.u32() as u8);
}
