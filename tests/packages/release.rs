//! The release as a whole.

use testkit::manual::repository;
use testkit::packages::{DEB, GUIDE, TARBALL, download, released};
use testkit::terminal::Machine;

fn path(start: &str, end: &str) -> String {
    let package = released(start, end).expect("run this through: tools/test packages");
    format!("'{}'", package.display())
}

#[test]
fn lintian_finds_no_fault_in_the_debian_package() {
    let machine = Machine::new();
    download(&machine, "deb", "pinhole_", DEB);
    machine.run("", "lintian --allow-root --fail-on error,warning pinhole_*.deb");
}

/// It fails for a release that was built on a newer system than Debian 12.
#[test]
fn nothing_needs_a_newer_glibc_than_the_guide_says() {
    let guide = std::fs::read_to_string(repository().join(GUIDE)).unwrap();
    let minor = |text: &str| text[..2].trim_end_matches(['.', ')']).parse::<u8>().unwrap();
    let promised = minor(guide.split_once("glibc 2.").unwrap().1);

    let machine = Machine::new();
    let unpack = [
        format!("dpkg-deb --extract {} .", path("pinhole_", DEB)),
        format!("tar -xf {}", path("libpinhole-", TARBALL)),
        format!("tar -xf {}", path("com.pinhole.client-", ".tgz")),
        format!("unzip -q {}", path("pinhole-godot-", ".zip")),
    ];
    machine.run("game", &unpack.join("\n"));
    for file in [
        "usr/bin/pinhole",
        "libpinhole-*/lib/libpinhole.so",
        "package/Plugins/linux-*/*.so",
        "pinhole-godot/addons/pinhole/bin/linux.*/*.so",
    ] {
        let symbols = machine.run("game", &format!("readelf --wide --version-info {file}"));
        let needed = symbols.split("(GLIBC_2.").skip(1).map(minor).max().unwrap();
        assert!(needed <= promised, "{file} needs glibc 2.{needed}");
    }
}

/// Splits the engines' packages by platform, as the machines of the release workflow build them.
#[test]
fn merging_the_parts_of_two_machines_gives_the_engines_both_libraries() {
    let machine = Machine::new();
    let (unity, godot) = (path("com.pinhole.client-", ".tgz"), path("pinhole-godot-", ".zip"));
    let script = format!(
        r#"for other in linux windows; do (
            mkdir without-$other; cd without-$other
            cp {unity} {godot} .
            zip -q --delete *.zip "*/bin/$other.*"
            tar -xf *.tgz --exclude "$other-*"; tar -cf - package | gzip -1 >$(echo *.tgz)
            sha256sum *.zip *.tgz >SHA256SUMS
        ) done
        '{}' --debug --out merged --merge without-linux without-windows
        cd merged; sha256sum --check --quiet SHA256SUMS
        diff <(tar -tf *.tgz) <(tar -tf {unity})
        diff <(unzip -Z1 *.zip) <(unzip -Z1 {godot})
        unzip -p *.zip '*.gdextension'"#,
        repository().join("tools/package").display()
    );
    let listed = machine.run("game", &script);
    for line in ["linux.x86_64 = \"bin/linux.x86_64/lib", "windows.x86_64 = \"bin/windows.x86_64/"]
    {
        assert_eq!(listed.matches(line).count(), 1, "{listed}");
    }
}
