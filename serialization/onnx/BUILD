load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

graft_library(
    name = "onnx",
    hdrs = [
        "import.h",
        "tensor.h",
    ],
    deps = [
        "//graph",
        "//serialization:file",
        "//serialization:import_options",
    ],
)
