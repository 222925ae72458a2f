load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("gopt"))

# The rewrites behind `quantize`. They run no graph; //model does that.
graft_library(
    name = "quantization",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//gopt",
        "//graph",
        "//opr",
    ],
)
