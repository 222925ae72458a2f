# The public testing library. The suites are in the folders below, which mirror the source.

load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("test"))

graft_library(
    name = "kernel_checker",
    srcs = [
        "guarded_buffer.cc",
        "kernel_checker.cc",
    ],
    hdrs = [
        "guarded_buffer.h",
        "kernel_checker.h",
    ],
    deps = [
        "//graph:tensor",
        "@env//:gtest",
    ],
)

graft_library(
    name = "scratch_folder",
    testonly = True,
    hdrs = ["scratch_folder.h"],
    deps = ["//dnn:core"],
)
