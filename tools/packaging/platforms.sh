# shellcheck shell=bash
# Building for each platform, for tools/package and tools/godot-addon. They define `fail`, and set `profile`
# to `release` or `dev`.
#
# A platform is linux, windows, macos or android. `static` is Linux with musl.

# Android 5, the oldest that Godot 4.3 exports to.
readonly ANDROID_API=21
NDK_BIN=$(echo "${ANDROID_NDK_HOME:-/nonexistent}"/toolchains/llvm/prebuilt/*/bin)

# Sets `needs` to what a platform needs, and fails unless that is here.
has_toolchain() {
    case $1 in
    linux) needs="Linux" && [[ $(uname) == Linux ]] ;;
    static) needs="musl-gcc, which is musl-tools on Debian" && command -v musl-gcc >/dev/null ;;
    windows) needs="MinGW, which is gcc-mingw-w64-x86-64-win32 on Debian" && command -v x86_64-w64-mingw32-gcc >/dev/null ;;
    macos) needs="macOS with Xcode's tools" && [[ $(uname) == Darwin ]] ;;
    android) needs="the Android NDK, named by ANDROID_NDK_HOME" && [[ -d $NDK_BIN ]] ;;
    esac
}

require_toolchain() {
    has_toolchain "$1" || fail "building for $1 needs $needs"
}

rust_targets() {
    case $1 in
    linux) echo "$(uname -m)-unknown-linux-gnu" ;;
    static) echo "$(uname -m)-unknown-linux-musl" ;;
    windows) echo x86_64-pc-windows-gnu ;;
    macos) echo aarch64-apple-darwin x86_64-apple-darwin ;;
    android) echo aarch64-linux-android ;;
    esac
}

# The platform and its CPU, as the names of files have them.
tag() {
    case $1 in
    linux | static) echo "linux-$(uname -m | sed s/aarch64/arm64/)" ;;
    windows) echo windows-x86_64 ;;
    macos) echo macos-universal ;;
    android) echo android-arm64 ;;
    esac
}

# Takes a platform and a crate's name.
shared_library() {
    case $1 in
    windows) echo "$2.dll" ;;
    macos) echo "lib$2.dylib" ;;
    *) echo "lib$2.so" ;;
    esac
}

# Takes a platform and arguments for `cargo build`. Prints the folder of the results for each of its Rust targets.
build() (
    local platform=$1 target folder=${CARGO_TARGET_DIR:-$PWD/target} cargo=(cargo build --locked --profile "${profile:?}" "${@:2}")
    case $platform in
    # musl-tools has no program under the name that the crate `cc` tries first on arm64.
    static) export TARGET_CC=musl-gcc ;;
    android)
        export TARGET_CC=$NDK_BIN/aarch64-linux-android$ANDROID_API-clang TARGET_AR=$NDK_BIN/llvm-ar
        export CARGO_TARGET_AARCH64_LINUX_ANDROID_LINKER=$TARGET_CC
        # Android 15 runs on pages of 16 KiB too.
        export CARGO_TARGET_AARCH64_LINUX_ANDROID_RUSTFLAGS='-C link-arg=-Wl,-z,max-page-size=16384'
        ;;
    esac
    if [[ $platform == linux ]]; then
        "${cargo[@]}" || exit
        echo "$folder/${profile/dev/debug}"
        return
    fi
    for target in $(rust_targets "$platform"); do
        [[ -d $(rustc --print target-libdir --target "$target") ]] || rustup target add "$target" >&2 ||
            fail "Rust has no standard library for $target; install it"
        "${cargo[@]}" --target "$target" --config profile.dev.opt-level=0 --config profile.dev.debug=false || exit
        echo "$folder/$target/${profile/dev/debug}"
    done
)

# Takes a platform, what `build` has printed, the name of a program or shared library there, and the path for
# its stripped copy.
install_built() {
    local folder parts=()
    while read -r folder; do
        parts+=("$folder/$3")
    done <<<"$2"
    mkdir -p "$(dirname "$4")"
    case $1 in
    linux | static) strip --remove-section .comment -o "$4" "${parts[0]}" ;;
    windows) x86_64-w64-mingw32-strip -o "$4" "${parts[0]}" ;;
    android) "$NDK_BIN/llvm-strip" -o "$4" "${parts[0]}" ;;
    macos)
        lipo -create -output "$4" "${parts[@]}"
        strip -x "$4"
        [[ $3 != *.dylib ]] || install_name_tool -id "@rpath/$3" "$4"
        # Apple's own CPUs run nothing whose signature is missing or outdated. This one needs no certificate.
        codesign --force --sign - "$4"
        ;;
    esac
}
