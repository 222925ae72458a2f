load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("extension"))

graft_library(
    name = "extension",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    deps = [
        "//graph",
        "//opr",
        "//serialization:file",
        "//serialization/onnx",
    ],
)
