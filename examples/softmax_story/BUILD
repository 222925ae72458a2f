# A custom operator and two rewrites, in a program and in a plug-in.

load("//tools/build:defs.bzl", "graft_binary", "graft_library")
load("//tools/build:plugin.bzl", "graft_plugin")

package(default_visibility = ["//test:__subpackages__"])

exports_files([
    "model.onnx",
    "operator.cc",
    "pass.cc",
    "rules.cc",
    "story.py",
])

graft_library(
    name = "fusion",
    srcs = [
        "operator.cc",
        "rules.cc",
    ],
    hdrs = ["rules.h"],
    deps = ["//api:headers"],
    # Nothing refers to the operator's file, so the linker would drop it.
    alwayslink = True,
)

graft_binary(
    name = "story",
    srcs = ["story.cc"],
    deps = [
        ":fusion",
        "//api:graft",
    ],
)

graft_plugin(
    name = "softmax_plugin",
    srcs = ["pass.cc"],
    deps = [":fusion"],
)
