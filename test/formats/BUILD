load("//tools/build:defs.bzl", "graft_binary", "graft_library", "graft_test")

graft_library(
    name = "regression",
    testonly = True,
    hdrs = ["regression.h"],
    deps = ["//api:graft"],
)

graft_test(
    name = "formats_test",
    srcs = ["formats_test.cc"],
    data = glob(["data/**"]),
    deps = [
        ":regression",
        "//serialization:graft_container",
        "//test:scratch_folder",
    ],
)

graft_binary(
    name = "write_samples",
    testonly = True,
    srcs = ["write_samples.cc"],
    copts = ["-O0"],
    deps = [":regression"],
)

# The program that holds the operators' cases depends on this.
graft_library(
    name = "operator_recorder",
    testonly = True,
    srcs = ["operator_recorder.cc"],
    copts = ["-O0"],
    visibility = ["//test/opr:__pkg__"],
    deps = [
        "//opr",
        "//serialization:graft_file",
        "//test:auto_opr_checker",
    ],
    alwayslink = True,
)
