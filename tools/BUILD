load("//tools/build:defs.bzl", "graft_binary", "graft_library")
load("//tools/build:plugin.bzl", "exported_libraries")
load("//tools/build:shared_library.bzl", "on_shared_library")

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
        "//api:version",
        "//extension",
        "//model",
        "//train",
        "//viz",
        "@env//:cli11",
        "@env//:json",
    ],
)

exported_libraries(
    name = "command_and_api",
    deps = [
        ":command",
        "//api:graft",
    ],
)

graft_binary(
    name = "graft",
    srcs = ["command/main.cc"],
    visibility = ["//test:__subpackages__"],
    deps = [":command_and_api"],
)

on_shared_library(
    name = "command_on_shared_library",
    deps = [":command"],
)

# The command of the packages.
graft_binary(
    name = "installed_graft",
    srcs = ["command/main.cc"],
    visibility = ["//tools/package:__pkg__"],
    deps = [":command_on_shared_library"],
)

graft_binary(
    name = "replay",
    srcs = ["bench/replay.cc"],
    copts = ["-O0"],
    deps = ["//api:graft"],
)

graft_binary(
    name = "worker",
    srcs = ["bench/worker.cc"],
    copts = ["-Og"],
    deps = ["//api:graft"],
)
