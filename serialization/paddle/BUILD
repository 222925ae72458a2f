load("//tools/build:defs.bzl", "graft_library", "layer_visibility", "schema_library")

package(default_visibility = layer_visibility("serialization"))

schema_library(
    name = "schema",
    proto = "graft_paddle.proto",
)

graft_library(
    name = "paddle",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # This code only builds graphs, so it is compiled quickly rather than well.
    copts = ["-O1"],
    implementation_deps = [
        ":schema",
        "//opr",
        "//serialization:foreign_file",
        "//serialization/importing",
        "@env//:json",
    ],
    deps = [
        "//graph",
        "//serialization:file",
        "//serialization:import_options",
    ],
)
