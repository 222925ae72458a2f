load("//tools/build:defs.bzl", "graft_library", "layer_visibility", "schema_library")

package(default_visibility = layer_visibility("serialization"))

# ONNX's schema under a name and in a namespace of our own, so that graft can share a process with
# another copy of ONNX.
genrule(
    name = "rename_schema",
    srcs = ["@env//:onnx.proto"],
    outs = ["graft_onnx.proto"],
    cmd = "sed 's/^package onnx;/package graft.serialization.onnx.proto;/' $< > $@",
)

schema_library(
    name = "schema",
    proto = "graft_onnx.proto",
)

graft_library(
    name = "onnx",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # This code only builds graphs, so it is compiled quickly rather than well.
    copts = ["-O1"],
    implementation_deps = [
        ":schema",
        "//opr",
        "//serialization:foreign_file",
    ],
    deps = [
        "//graph",
        "//serialization:file",
        "//serialization:import_options",
        "//serialization/importing",
    ],
)
