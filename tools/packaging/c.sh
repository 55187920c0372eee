# shellcheck shell=bash
# The C library, for tools/package.

# It changes only if a release breaks the ABI. Additions raise PINHOLE_ABI_VERSION, which follows it in the file's name.
readonly SONAME=libpinhole.so.1

# Takes a prefix and what `build` has printed.
add_linux_libraries() {
    local abi
    abi=$(sed -n 's/^#define PINHOLE_ABI_VERSION //p' bindings/c/include/pinhole.h)
    install_built linux "$2" libpinhole.so "$1/lib/$SONAME.$abi"
    # Not while linking: a game that copies cargo's libpinhole.so must find it under that name.
    patchelf --set-soname $SONAME "$1/lib/$SONAME.$abi"
    ln -s "$SONAME.$abi" "$1/lib/$SONAME"
    ln -s $SONAME "$1/lib/libpinhole.so"
    # The bitcode is of use only to this version of LLVM, and stops the tools of others.
    objcopy --strip-debug --remove-section .llvmbc --remove-section .llvmcmd "$2/libpinhole.a" "$1/lib/libpinhole.a"
}

package_c() {
    local built root file library
    built=$(build_crate "$1" pinhole-c)
    root=${work:?}/libpinhole-$VERSION-$(tag "$1")
    mkdir -p "$root"/{include,lib/pkgconfig,lib/cmake/pinhole,share/doc/libpinhole}
    case $1 in
    linux)
        library=lib/$SONAME
        add_linux_libraries "$root" "$built"
        ;;
    windows)
        library=bin/pinhole.dll
        install_built windows "$built" pinhole.dll "$root/$library"
        cp "$built/libpinhole.dll.a" "$root/lib"
        ;;
    *)
        library=lib/$(shared_library "$1" pinhole)
        install_built "$1" "$built" "${library#lib/}" "$root/$library"
        ;;
    esac
    cp bindings/c/include/pinhole.h "$root/include"
    for file in pkgconfig/pinhole.pc cmake/pinhole/pinhole-config{,-version}.cmake; do
        sed -e "s|@VERSION@|$VERSION|" -e "s|@LIBRARY@|$library|" "tools/packaging/c/${file##*/}.in" >"$root/lib/$file"
    done
    cp LICENSE-* bindings/c/examples/hello.c "$root/share/doc/libpinhole"
    add_notices "$1" pinhole-c "$root/share/doc/libpinhole"
    archive_for "$1" "$root"
}
