# The algorithms that call oneDNN, and what they share.

load("//tools/build:defs.bzl", "graft_library")

graft_library(
    name = "onednn",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//dnn/simd"],
    visibility = ["//dnn:__subpackages__"],
    deps = [
        "//dnn:headers",
        "@env//:onednn",
    ],
)
