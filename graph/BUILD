load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("graph"))

# What the kernel checker and the file readers need without a graph.
TENSOR = [
    "comparison",
    "file_descriptor",
    "memory",
    "replacing_file",
    "resource_limits",
    "tensor",
    "tensor_generator",
]

TENSOR_HEADERS = [name + ".h" for name in TENSOR] + [
    "entry_point.h",
    "limit_checks.h",
]

graft_library(
    name = "graph",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in TENSOR],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = TENSOR_HEADERS,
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
    hdrs = TENSOR_HEADERS,
    deps = ["//dnn"],
)
