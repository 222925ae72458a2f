load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

# ONNX's schema under a name and in a namespace of our own, so that graft can share a process with
# another copy of ONNX.
genrule(
    name = "generate_schema",
    srcs = ["@env//:onnx.proto"],
    outs = [
        "graft_onnx.pb.cc",
        "graft_onnx.pb.h",
    ],
    cmd = """
        sed 's/^package onnx;/package graft.serialization.onnx.proto;/' $< > $(RULEDIR)/graft_onnx.proto
        $(location @env//:bin/protoc) -I$(RULEDIR) --cpp_out=$(RULEDIR) graft_onnx.proto
    """,
    tools = ["@env//:bin/protoc"],
)

cc_library(
    name = "schema",
    srcs = ["graft_onnx.pb.cc"],
    hdrs = ["graft_onnx.pb.h"],
    copts = ["-O1"],
    include_prefix = "graft/serialization/onnx",
    linkstatic = True,
    deps = ["@env//:protobuf_lite"],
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
