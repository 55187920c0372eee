# shellcheck shell=bash
# The Unity package, for tools/package.

unity_archive() {
    echo "com.pinhole.client-$VERSION.tgz"
}

# Takes a path in the package. Unity ignores a file that has no .meta, and knows it by its GUID across releases.
meta_header() {
    printf 'fileFormatVersion: 2\nguid: %s\n' "$(md5sum <<<"com.pinhole.client/$1" | cut -c 1-32)"
}

# What a library's inspector would hold once its platform and CPU are ticked.
plugin_importer() {
    local player cpu editor=1 system
    case $1 in
    linux) player='Standalone: Linux64' cpu=x86_64 system=Linux ;;
    windows) player='Standalone: Win64' cpu=x86_64 system=Windows ;;
    macos) player='Standalone: OSXUniversal' cpu=AnyCPU system=OSX ;;
    android) player='Android: Android' cpu=ARM64 editor=0 system=AnyOS ;;
    esac
    cat <<END
PluginImporter:
  externalObjects: {}
  serializedVersion: 2
  platformData:
  - first:
      Any:
    second:
      enabled: 0
      settings: {}
  - first:
      Editor: Editor
    second:
      enabled: $editor
      settings:
        CPU: $cpu
        DefaultValueInitialized: true
        OS: $system
  - first:
      $player
    second:
      enabled: 1
      settings:
        CPU: $cpu
END
}

package_unity() {
    local root=${work:?}/unity/package platform built folder library path
    mkdir -p "$root"
    cp -R bindings/unity/* LICENSE-* "$root"
    for platform; do
        folder=Plugins/$(tag "$platform")
        if [[ $folder == */linux-arm64 ]]; then
            echo "tools/package: Unity has no desktop player for Linux on arm64, so that library is left out" >&2
            continue
        fi
        built=$(build_crate "$platform" pinhole-c)
        library=$folder/$(shared_library "$platform" pinhole)
        install_built "$platform" "$built" "${library##*/}" "$root/$library"
        { meta_header "$library" && plugin_importer "$platform"; } >"$root/$library.meta"
        add_notices "$platform" pinhole-c "$root/$folder"
    done
    for path in "$root"/{LICENSE-*,Plugins,Plugins/*/,Plugins/*/*.txt}; do
        path=${path%/}
        [[ -e $path ]] || continue
        {
            meta_header "${path#"$root"/}"
            [[ ! -d $path ]] || echo 'folderAsset: yes'
            [[ $path == *.txt ]] && echo TextScriptImporter: || echo DefaultImporter:
            echo '  externalObjects: {}'
        } >"$path.meta"
    done
    archive "$root" "$(unity_archive)"
}
