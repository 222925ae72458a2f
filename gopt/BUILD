load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("gopt"))

# Passes register themselves, so the library is always linked whole.
graft_library(
    name = "gopt",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//dnn",
        "//graph",
        "//opr",
    ],
    alwayslink = True,
)
