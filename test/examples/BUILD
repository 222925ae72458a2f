load("//tools/build:defs.bzl", "graft_test")

PROGRAMS = {
    "DEMO": "//examples:train_super_resolution",
    "ENLARGE": "//examples:enlarge_photograph",
    "FINE_TUNE": "//examples:fine_tune",
    "RANK": "//examples:rank_sentences",
    "RUN_FILE": "//examples:run_file",
}

graft_test(
    name = "examples_test",
    srcs = ["examples_test.cc"],
    data = PROGRAMS.values(),
    env = {name: "$(rootpath %s)" % program for name, program in PROGRAMS.items()},
    deps = [
        "//examples:word_piece",
        "//model",
        "//test:program",
        "//test:shared_models",
    ],
)
