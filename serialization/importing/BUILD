# What the importers of all formats share.

load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

graft_library(
    name = "importing",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # This code only builds graphs, so it is compiled quickly rather than well.
    copts = ["-O1"],
    deps = [
        "//graph",
        "//opr",
        "//serialization:file",
        "//serialization:import_options",
        "//serialization:limits",
        "@env//:protobuf_lite",
    ],
)
