# The algorithms that call oneDNN, and what they share.

load("//tools/build:defs.bzl", "graft_library")

package(default_visibility = [
    "//dnn:__subpackages__",
    "//test/dnn:__subpackages__",
])

graft_library(
    name = "primitive",
    srcs = ["primitive.cc"],
    hdrs = ["primitive.h"],
    deps = [
        "//dnn:core",
        "@env//:onednn",
    ],
)
