load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "networks",
    testonly = True,
    srcs = ["networks.cc"],
    hdrs = ["networks.h"],
    copts = ["-O0"],
    deps = ["//model"],
)

graft_test(
    name = "quantize_test",
    srcs = [
        "quantize_test.cc",
        "ranges_test.cc",
        "training_test.cc",
    ],
    tags = ["asan"],
    deps = [
        ":networks",
        "//test:scratch_folder",
        "//train",
    ],
)

graft_test(
    name = "command_test",
    srcs = ["command_test.cc"],
    data = ["//tools:graft"],
    env = {"GRAFT": "$(rootpath //tools:graft)"},
    deps = [
        ":networks",
        "//test:program",
    ],
)
