load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("graph"))

# What the kernel checker and the file readers need without a graph.
TENSOR = [
    "comparison",
    "memory",
    "tensor",
    "tensor_generator",
]

graft_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in TENSOR],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in TENSOR],
    ),
    linkopts = ["-ldl"],
    deps = [
        ":tensor",
        "//dnn",
    ],
)

graft_library(
    name = "tensor",
    srcs = [name + ".cc" for name in TENSOR],
    hdrs = [name + ".h" for name in TENSOR],
    deps = ["//dnn"],
)
