load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("opr"))

# One library, because gradient rules build one another's nodes. Operators register themselves, so
# it is always linked whole.
graft_library(
    name = "opr",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//dnn",
        "//graph",
    ],
    alwayslink = True,
)

filegroup(
    name = "headers",
    srcs = glob(["*.h"]),
)
