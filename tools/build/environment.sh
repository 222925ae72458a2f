# Creates conda-forge environments in the user's cache folder. Sourced by `dev`.

cache="${GRAFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/graft}"

say() { printf 'dev: %s\n' "$*" >&2; }

# Prints the path of a micromamba program, fetching one when the machine has none.
find_micromamba() {
  if command -v micromamba; then return; fi
  local home="$cache/micromamba"
  if [[ ! -x "$home/prefix/bin/micromamba" ]]; then
    say "fetching micromamba"
    if ! python3 -m venv "$home/venv" >&2; then
      say "this needs either micromamba, or python3 with its venv module (Debian: python3-venv)"
      return 1
    fi
    "$home/venv/bin/pip" install --quiet py-rattler >&2 || return 1
    "$home/venv/bin/python" "$root/tools/build/fetch_micromamba.py" "$home/prefix" >&2 || return 1
  fi
  echo "$home/prefix/bin/micromamba"
}

# ensure_environment NAME FILE: prints the folder of the environment that FILE describes, creating
# it first if need be. The folder is named after the file's content, so checkouts share it, and it
# counts only once it is marked complete, so an interrupted set-up starts again.
ensure_environment() {
  local name=$1 file=$2 prefix micromamba
  prefix="$cache/$name-$(grep -v '^ *#' "$file" | sha256sum | cut -c1-12)"
  if [[ ! -e "$prefix/.complete" ]]; then
    mkdir -p "$cache" || return 1
    (
      flock 9
      [[ ! -e "$prefix/.complete" ]] || exit 0
      micromamba=$(find_micromamba) || exit 1
      say "creating the $name environment in $prefix"
      rm -rf "$prefix"
      MAMBA_ROOT_PREFIX="${MAMBA_ROOT_PREFIX:-$cache/mamba}" "$micromamba" create --yes \
        --override-channels --channel conda-forge --prefix "$prefix" --file "$file" >&2 || exit 1
      touch "$prefix/.complete"
    ) 9>"$cache/$name.lock" || return 1
  fi
  echo "$prefix"
}
