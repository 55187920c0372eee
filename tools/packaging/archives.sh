# shellcheck shell=bash
# Packing a folder, for tools/package.

# Takes a folder and the name of its archive. Owners, dates and order do not depend on who packs it, or when.
archive() {
    local parent=${1%/*} folder=${1##*/} file=${staged:?}/$2 level=-9
    [[ ${profile:?} == release ]] || level=-1
    chmod -R u+w,go-w,a+rX "$1"
    case $2 in
    *.zip)
        find "$1" -exec touch --date "@$SOURCE_DATE_EPOCH" {} +
        (cd "$parent" && find "$folder" | LC_ALL=C sort | TZ=UTC zip --quiet "$level" -X "$file" -@)
        ;;
    *)
        tar --create --sort name --owner root:0 --group root:0 --mtime "@$SOURCE_DATE_EPOCH" --directory "$parent" "$folder" |
            gzip --no-name "$level" >"$file"
        ;;
    esac
}

# Takes a platform and a folder, whose name the archive gets.
archive_for() {
    case $1 in
    windows) archive "$2" "${2##*/}.zip" ;;
    *) archive "$2" "${2##*/}.tar.gz" ;;
    esac
}
