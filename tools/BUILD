load("//tools/build:defs.bzl", "graft_binary", "graft_library")

# Parsing and printing gain nothing from -O2, which makes their libraries slow to compile.
graft_library(
    name = "command",
    srcs = glob(
        ["command/*.cc"],
        exclude = ["command/main.cc"],
    ),
    hdrs = glob(["command/*.h"]),
    copts = ["-Og"],
    deps = [
        "//model",
        "//viz",
        "@env//:cli11",
        "@env//:json",
    ],
)

graft_binary(
    name = "graft",
    srcs = ["command/main.cc"],
    visibility = ["//test:__subpackages__"],
    deps = [":command"],
)

graft_binary(
    name = "replay",
    srcs = ["bench/replay.cc"],
    copts = ["-O0"],
    deps = ["//api:graft"],
)
