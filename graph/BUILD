load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("graph"))

graft_library(
    name = "tensor",
    srcs = [
        "comparison.cc",
        "memory.cc",
        "tensor.cc",
        "tensor_generator.cc",
    ],
    hdrs = [
        "comparison.h",
        "memory.h",
        "tensor.h",
        "tensor_generator.h",
    ],
    deps = ["//dnn:core"],
)
