# shellcheck shell=bash
# The Debian package, for tools/package.

package_deb() {
    [[ $1 == linux ]] || return 0
    local root=${work:?}/deb/debian/pinhole from=tools/packaging/debian built libraries compression=(-Zxz)
    local documents=$root/usr/share/doc/pinhole maintainer=${DEB_MAINTAINER:-The pinhole authors <nobody@pinhole.invalid>}
    # A tilde sorts a pre-release before its release.
    local deb_version=${VERSION/-/\~}

    built=$(build_crate linux pinhole)
    install_built linux "$built" pinhole "$root/usr/bin/pinhole"
    add_man_pages_and_completions "$root/usr" vendor-completions
    install -D -m 0644 deploy/pinhole.toml "$root/etc/pinhole/pinhole.toml"
    mkdir -p "$root/usr/lib/systemd/system"
    sed -e 1,2d -e 's|/usr/local/bin/|/usr/bin/|' -e '/^Description=/a Documentation=man:pinhole-serve(1)' \
        deploy/pinhole.service >"$root/usr/lib/systemd/system/pinhole.service"

    add_manual "$documents"
    add_notices linux pinhole "$documents"
    cat $from/copyright <(sed -n '/^Permission/,$p' LICENSE-MIT) >"$documents/copyright"
    printf 'pinhole (%s) stable; urgency=medium\n\n  * CHANGELOG.md lists the changes.\n\n -- %s  %s\n' \
        "$deb_version" "$maintainer" "$(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")" >"$documents/changelog"
    gzip --no-name -9 "$documents/changelog" "$root"/usr/share/man/man1/*
    chmod -R u+w,go-w,a+rX "$root"

    install -D -m 0755 -t "$root/DEBIAN" $from/{postinst,prerm,postrm}
    echo /etc/pinhole/pinhole.toml >"$root/DEBIAN/conffiles"
    (cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)
    # dpkg-shlibdeps works only inside a source package.
    touch "$root/../control"
    libraries=$(cd "$work/deb" && dpkg-shlibdeps -O "$root/usr/bin/pinhole")
    cat - $from/control >"$root/DEBIAN/control" <<END
Package: pinhole
Version: $deb_version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du --summarize --apparent-size --block-size 1K "$root" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, passwd
END
    [[ ${profile:?} == release ]] || compression=(-Zgzip -z1)
    SOURCE_DATE_EPOCH=$SOURCE_DATE_EPOCH dpkg-deb --root-owner-group "${compression[@]}" --build "$root" "${staged:?}" >/dev/null
}
