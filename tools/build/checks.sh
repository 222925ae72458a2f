# Formatting and static checks. Sourced by `dev`, and run in the root of the checkout.

# Bazel 7 has these symbols built in, and the rule set that buildifier wants them from is a stub.
buildifier_warnings=-native-cc-info,-native-cc-common

# for_files KIND COMMAND...: runs a program of the environment on every source file of one kind.
for_files() {
  local names
  case $1 in
    c++) names='.*\.(cc|h)' ;;
    bazel) names='.*(\.bzl|BUILD|/WORKSPACE)' ;;
    python) names='.*\.py' ;;
  esac
  find . -regextype posix-extended -name '.?*' -prune -o -type f -regex "$names" -print0 |
    sort -z | xargs -0 "$GRAFT_ENV/bin/$2" "${@:3}"
}

format() {
  for_files c++ clang-format -i
  for_files bazel buildifier
  for_files python ruff check --quiet --select I --fix
  for_files python ruff format --quiet
}

clang_tidy() {
  bazel build --keep_going --aspects=//tools/build:clang_tidy.bzl%clang_tidy \
    --output_groups=clang_tidy "$@"
}

# lint [TARGETS]: runs every check, even after one fails. TARGETS limit the slow one, clang-tidy.
lint() {
  local failed=()
  for_files c++ clang-format --dry-run -Werror || failed+=(clang-format)
  for_files bazel buildifier -mode=check -lint=warn -warnings="$buildifier_warnings" || failed+=(buildifier)
  for_files python ruff format --quiet --check || failed+=("ruff format")
  for_files python ruff check --quiet || failed+=(ruff)
  "$GRAFT_ENV/bin/mypy" --no-error-summary --cache-dir "$cache/mypy" \
    --exclude '^(bazel-|test/)' . || failed+=(mypy)
  clang_tidy "${@:-//...}" || failed+=(clang-tidy)
  if ((${#failed[@]})); then
    say "these checks failed: ${failed[*]} (./dev format mends formatting)"
    return 1
  fi
  say "every check passed"
}

write_compile_commands() {
  # The commands name generated headers and Bazel's links to the others, which must exist.
  bazel build --output_groups=compilation_prerequisites_INTERNAL_ //...
  bazel aquery --config=separate --output=jsonproto --include_artifacts=false 'mnemonic(CppCompile, //...)' |
    "$GRAFT_ENV/bin/python" tools/build/compile_commands.py \
      "$root" "$(readlink -f bazel-out)/.." "$GRAFT_ENV"
}
