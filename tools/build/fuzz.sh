# Runs the fuzzers. Sourced by `dev`.

fuzz_targets=(graft onnx paddle_legacy paddle_json npy checkpoint fast_run)

# run_fuzzer PROGRAM TARGET SECONDS: stops at the first finding, and then fails.
#
# A file reaches tens of thousands of edges, so libFuzzer's entropic schedule and its naming of new
# functions would cost more than the file does. A replay shows where memory was allocated.
run_fuzzer() {
  local program=$1 target=$2 seconds=$3 folder=$cache/fuzz/$2
  mkdir -p "$folder"/{corpus,seeds,findings}
  GRAFT_FUZZ_TARGET=$target GRAFT_FUZZ_SEEDS=$folder/seeds \
    ASAN_OPTIONS=malloc_context_size=2 UBSAN_OPTIONS=print_stacktrace=1 \
    "$program" -entropic=0 -print_funcs=0 -print_final_stats=1 -max_len=65536 -malloc_limit_mb=512 \
    "-max_total_time=$seconds" "-artifact_prefix=$folder/findings/" "$folder"/{corpus,seeds} && return
  say "replay the finding with: GRAFT_FUZZ_TARGET=$target $program $folder/findings/FILE"
  return 1
}

# fuzz [TARGET] [SECONDS]
fuzz() {
  local targets=("${fuzz_targets[@]}") target status=0
  if [[ ${1:-0} == *[!0-9]* ]]; then
    [[ " ${fuzz_targets[*]} " == *" $1 "* ]] || { say "expected one of: ${fuzz_targets[*]}" && return 2; }
    targets=("$1")
    shift
  fi
  build_quietly --config=asan //test/fuzz:fuzzer
  # A copy, since the next build points bazel-bin elsewhere.
  install -D "$root/bazel-bin/test/fuzz/fuzzer" "$cache/fuzz/fuzzer"
  for target in "${targets[@]}"; do
    say "fuzzing $target for ${1:-60} seconds"
    rm -rf "${cache:?}/fuzz/$target/seeds"
    run_fuzzer "$cache/fuzz/fuzzer" "$target" "${1:-60}" || status=1
  done
  return "$status"
}
