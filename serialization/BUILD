load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

graft_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = ["//graph:tensor"],
)
