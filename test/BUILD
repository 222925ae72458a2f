# The public testing library. The suites are in the folders below, which mirror the source.

load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("api"))

graft_library(
    name = "gtest_failures",
    srcs = ["gtest_failures.cc"],
    hdrs = [
        "failure.h",
        "gtest_failures.h",
    ],
    copts = ["-O0"],
    deps = ["@env//:gtest"],
    alwayslink = True,
)

graft_library(
    name = "kernel_checker",
    srcs = [
        "guarded_buffer.cc",
        "kernel_checker.cc",
    ],
    hdrs = [
        "guarded_buffer.h",
        "kernel_checker.h",
    ],
    deps = [
        ":gtest_failures",
        ":input_generators",
        "//graph:tensor",
    ],
)

graft_library(
    name = "scratch_folder",
    testonly = True,
    hdrs = ["scratch_folder.h"],
    deps = ["//dnn"],
)

graft_library(
    name = "input_generators",
    srcs = ["input_generators.cc"],
    hdrs = ["input_generators.h"],
    deps = ["//graph:tensor"],
)

graft_library(
    name = "auto_opr_checker",
    srcs = [
        "graph_variants.cc",
        "network_runner.cc",
        "operator_checker.cc",
    ],
    hdrs = [
        "auto_opr_checker.h",
        "graph_variants.h",
        "network_runner.h",
        "operator_checker.h",
    ],
    deps = [
        ":gtest_failures",
        ":input_generators",
        "//gopt",
        "//graph",
        "//opr",
        "//serialization:graft_file",
    ],
)

# The program that holds the operators' cases depends on this.
graft_library(
    name = "operator_coverage",
    testonly = True,
    srcs = ["operator_coverage.cc"],
    hdrs = ["operator_coverage.h"],
    deps = [
        ":auto_opr_checker",
        "//serialization/onnx",
    ],
    alwayslink = True,
)

graft_library(
    name = "listed_files",
    testonly = True,
    hdrs = ["listed_files.h"],
    deps = ["//dnn"],
)

graft_library(
    name = "program",
    testonly = True,
    hdrs = ["program.h"],
    deps = [":scratch_folder"],
)

graft_library(
    name = "shared_models",
    testonly = True,
    hdrs = ["shared_models.h"],
)
