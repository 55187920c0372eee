# shellcheck shell=bash
# The Godot addon, for tools/package.

godot_archive() {
    echo "pinhole-godot-$VERSION.zip"
}

# Adds a zip of the addon to those unpacked so far. Its list of libraries then names all that are there.
unpack_godot() {
    local addon=${work:?}/godot/pinhole-godot/addons/pinhole library folder
    unzip -q -o "$1" -d "$work/godot"
    cp bindings/godot/addon/pinhole.gdextension "$addon"
    for library in "$addon"/bin/*/*pinhole_godot.*; do
        library=${library#"$addon"/} folder=$(dirname "$library")
        echo "${folder##*/} = \"$library\"" >>"$addon/pinhole.gdextension"
    done
}

package_godot() {
    local zip debug=()
    [[ ${profile:?} == release ]] || debug=(--debug)
    zip=$(tools/godot-addon "${debug[@]}" "$@")
    unpack_godot "$zip"
    archive "$work/godot/pinhole-godot" "$(godot_archive)"
}
