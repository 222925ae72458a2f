# Installing, making the wheel, and testing both. Sourced by `dev`.

# package install|wheel [--one-off] FOLDER. With --one-off, which is for the checkouts that pip and
# Bazel make, nothing stays behind but the shared cache: no server, output folder or link.
package() {
  local kind=$1 folder options=()
  shift
  if [[ ${1:-} == --one-off ]]; then
    shift
    options=(--symlink_prefix=/)
  fi
  if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
    say "usage: ./dev $kind [--one-off] FOLDER"
    exit 2
  fi
  folder=$(realpath --canonicalize-missing --no-symlinks -- "$1")
  activate
  if ((${#options[@]})); then
    one_off_base=$(mktemp -d "$cache/one-off-XXXXXX")
    trap 'chmod -R u+w "$one_off_base"; rm -rf "$one_off_base"' EXIT
    bazel_startup=(--batch --nohome_rc "--output_base=$one_off_base")
  fi
  bazel run "${options[@]}" "//tools/package:$kind" -- "$folder"
}

# test_packages REPORT [PYTEST ARGS]: these tests run `dev` and Bazel, so they cannot run inside it.
test_packages() {
  GRAFT_CACHE=$cache GRAFT_SHARED=$shared "$GRAFT_ENV/bin/python" -BPs -m pytest --quiet -rfEs \
    -p no:cacheprovider -o tmp_path_retention_policy=failed "--junit-xml=$1" \
    "$root/test/package" "${@:2}"
}
