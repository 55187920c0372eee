//! The packages of `tools/package`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::manual::repository;
use crate::terminal::Machine;

/// The page that says how to install each.
pub const GUIDE: &str = "docs/guides/install.md";

const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// How the names of the packages for this machine end.
pub const DEB: &str = if IS_ARM { "_arm64.deb" } else { "_amd64.deb" };
pub const TARBALL: &str = if IS_ARM { "-linux-arm64.tar.gz" } else { "-linux-x86_64.tar.gz" };

/// The package whose name starts and ends so, if `PACKAGES` names a folder with a release to test.
pub fn released(start: &str, end: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("PACKAGES")?);
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names = names.map(|name| name.into_string().unwrap());
    let name = names.find(|name| name.starts_with(start) && name.ends_with(end));
    Some(folder.join(name.unwrap_or_else(|| panic!("{folder:?} has no {start}*{end}"))))
}

/// Puts a package for Linux into the machine's home, and checks it as the guide says. It is that of the
/// release under test, or else is made from the tests' own build. `kind` is its name for `tools/package`.
pub fn download(machine: &Machine, kind: &str, start: &str, end: &str) {
    if let Some(package) = released(start, end) {
        for file in [package.with_file_name("SHA256SUMS"), package] {
            fs::copy(&file, machine.path("").join(file.file_name().unwrap())).unwrap();
        }
    } else {
        let mut package = Command::new(repository().join("tools/package"));
        package.args(["--debug", "linux", kind, "--out"]).arg(machine.path(""));
        let output = package.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let checked = machine.run("", &crate::manual::block(GUIDE, "sha256sum"));
    assert!(checked.starts_with(start) && checked.ends_with(&format!("{end}: OK\n")), "{checked}");
}

/// Each package links `ring`, whose licences demand their texts, and `curve25519-dalek`, whose licence
/// demands its authors.
#[track_caller]
pub fn assert_has_notices(file: &Path) {
    let notices = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    for part in ["\nring v", "Brian Smith", "Apache License", "Henry de Valence"] {
        assert!(notices.contains(part), "{file:?} lacks {part:?}");
    }
}
