//! libFuzzer around the target that `PINHOLE_FUZZ_TARGET` names. `tools/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use pinhole_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("PINHOLE_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("PINHOLE_FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    (TARGET.run)(input);
});
