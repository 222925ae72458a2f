load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

genrule(
    name = "generate_schema",
    srcs = ["graft_paddle.proto"],
    outs = [
        "graft_paddle.pb.cc",
        "graft_paddle.pb.h",
    ],
    cmd = "$(location @env//:bin/protoc) -I$$(dirname $<) --cpp_out=$(RULEDIR) graft_paddle.proto",
    tools = ["@env//:bin/protoc"],
)

cc_library(
    name = "schema",
    srcs = ["graft_paddle.pb.cc"],
    hdrs = ["graft_paddle.pb.h"],
    copts = ["-O1"],
    include_prefix = "graft/serialization/paddle",
    linkstatic = True,
    deps = ["@env//:protobuf_lite"],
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
