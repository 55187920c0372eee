# shellcheck shell=bash
# The archives with the command, for tools/package.

add_manual() {
    mkdir -p "$1"
    cp -R README.md CHANGELOG.md CONTRIBUTING.md docs deploy "$1"
}

# Takes a prefix whose bin has the command, and the name of zsh's folder for completions there.
add_man_pages_and_completions() {
    local pinhole=$1/bin/pinhole share=$1/share
    "$pinhole" man-pages "$share/man/man1"
    mkdir -p "$share"/{bash-completion/completions,"zsh/$2",fish/vendor_completions.d}
    "$pinhole" completions bash >"$share/bash-completion/completions/pinhole"
    "$pinhole" completions zsh >"$share/zsh/$2/_pinhole"
    "$pinhole" completions fish >"$share/fish/vendor_completions.d/pinhole.fish"
}

package_cli() {
    local platform=${1/linux/static} built root documents
    [[ $platform != android ]] || return 0
    built=$(build_crate "$platform" pinhole)
    root=${work:?}/pinhole-$VERSION-$(tag "$platform")
    if [[ $platform == windows ]]; then
        documents=$root
        install_built windows "$built" pinhole.exe "$root/pinhole.exe"
    else
        documents=$root/share/doc/pinhole
        install_built "$platform" "$built" pinhole "$root/bin/pinhole"
        add_man_pages_and_completions "$root" site-functions
    fi
    add_manual "$documents"
    cp LICENSE-* "$documents"
    add_notices "$platform" pinhole "$documents"
    archive_for "$platform" "$root"
}
