load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "probe_operators",
    testonly = True,
    hdrs = ["probe_operators.h"],
    deps = [
        "//gopt",
        "//graph",
        "//opr",
        "@env//:gtest",
    ],
)

graft_test(
    name = "runtime_test",
    srcs = [
        "arena_test.cc",
        "context_test.cc",
        "graph_test.cc",
        "planner_test.cc",
    ],
    tags = ["asan"],
    deps = [":probe_operators"],
)

graft_test(
    name = "placement_test",
    srcs = [
        "fast_run_test.cc",
        "pages_test.cc",
        "placement_test.cc",
    ],
    data = ["fast_run_1.txt"],
    deps = [
        ":probe_operators",
        "//test:scratch_folder",
    ],
)

graft_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    deps = [
        ":probe_operators",
        "//extension",
    ],
)

graft_test(
    name = "pattern_test",
    srcs = [
        "pass_test.cc",
        "pattern_test.cc",
        "text_form_test.cc",
    ],
    deps = ["//opr"],
)
