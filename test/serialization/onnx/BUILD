load("@env//:prefix.bzl", "PREFIX")
load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "model_builder",
    testonly = True,
    srcs = ["model_builder.cc"],
    hdrs = ["model_builder.h"],
    copts = ["-O0"],
    visibility = ["//test:__subpackages__"],
    deps = [
        "//graph",
        "//serialization:graft_file",
        "//serialization/onnx",
        "//test:scratch_folder",
        "//test/serialization:wire_format",
    ],
)

graft_test(
    name = "import_test",
    srcs = glob(["*_test.cc"]),
    env = {"ONNX_TEST_DATA": PREFIX + "/lib/python3.12/site-packages/onnx/backend/test/data"},
    deps = [
        ":model_builder",
        "//gopt",
        "//graph",
        "//opr",
        "//serialization:graft_file",
        "//serialization:npy",
        "//serialization/onnx",
        "//test:scratch_folder",
    ],
)
