# What programs outside the project include: "graft/graft.h" and "graft/testing.h".

load("//tools/build:defs.bzl", "graft_library")
load("//tools/build:plugin.bzl", "exported_libraries", "headers_of")
load("//tools/build:shared_library.bzl", "graft_shared_library", "on_shared_library")
load(":public_headers.bzl", "PUBLIC_HEADERS")

package(default_visibility = ["//visibility:public"])

exports_files(["version.h"])

graft_library(
    name = "version",
    hdrs = ["version.h"],
    include_prefix = "graft",
)

graft_library(
    name = "graft",
    hdrs = ["graft.h"],
    include_prefix = "graft",
    deps = [
        ":version",
        "//extension",
        "//graph",
        "//model",
        "//opr",
        "//serialization:graft_file",
        "//serialization:npy",
        "//serialization:picture",
        "//serialization/onnx",
        "//serialization/paddle",
        "//train",
        "//viz",
    ],
)

# For plug-ins, which take graft's code from the program that loads them.
headers_of(
    name = "headers",
    library = ":graft",
)

# In place of ":graft", for a program that calls `load_plugin`.
exported_libraries(
    name = "plugin_host",
    deps = [":graft"],
)

graft_shared_library(
    name = "libgraft.so",
    deps = [":plugin_host"],
)

# In place of ":graft", for code that goes into the packages.
graft_library(
    name = "shared",
    srcs = [":libgraft.so"],
    data = [":libgraft.so"],
    deps = [":headers"],
)

graft_library(
    name = "testing",
    hdrs = ["testing.h"],
    include_prefix = "graft",
    deps = [
        ":graft",
        "//test:auto_opr_checker",
        "//test:gtest_failures",
        "//test:kernel_checker",
    ],
)

exported_libraries(
    name = "whole_testing",
    visibility = ["//visibility:private"],
    deps = [":testing"],
)

# The user's test program brings its own GoogleTest.
on_shared_library(
    name = "checkers",
    visibility = ["//visibility:private"],
    without = ["//test:gtest_failures"],
    deps = [":whole_testing"],
)

graft_shared_library(
    name = "libgraft_testing.so",
    deps = [":checkers"],
)

filegroup(
    name = "public_headers",
    srcs = [
        "graft.h",
        "testing.h",
        "version.h",
    ] + PUBLIC_HEADERS,
)

filegroup(
    name = "record",
    srcs = glob(["record/*.txt"]) + ["public_headers.bzl"],
)
