load("@env//:prefix.bzl", "PREFIX")
load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "import_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    env = {"ONNX_TEST_DATA": PREFIX + "/lib/python3.12/site-packages/onnx/backend/test/data"},
    deps = [
        "//gopt",
        "//graph",
        "//opr",
        "//serialization:graft_file",
        "//serialization:npy",
        "//serialization/onnx",
        "//test:scratch_folder",
    ],
)
