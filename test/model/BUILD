load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "small_network",
    testonly = True,
    hdrs = ["small_network.h"],
    visibility = ["//test:__subpackages__"],
    deps = ["//opr"],
)

graft_test(
    name = "model_test",
    srcs = ["model_test.cc"],
    deps = [
        ":small_network",
        "//model",
        "//test:scratch_folder",
        "//test:shared_models",
    ],
)
