load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("model"))

graft_library(
    name = "model",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["@env//:json"],
    deps = [
        "//dnn",
        "//gopt",
        "//gopt/quantization",
        "//graph",
        "//opr",
        "//serialization:file",
        "//serialization:graft_file",
        "//serialization:import_options",
        "//serialization:npy",
        "//serialization:picture",
        "//serialization/onnx",
        "//serialization/paddle",
        "//viz",
    ],
)
