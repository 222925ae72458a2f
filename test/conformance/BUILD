load("@env//:prefix.bzl", "PREFIX")
load("//tools/build:defs.bzl", "graft_test")

exports_files(["remaining_cases.txt"])

graft_test(
    name = "conformance_test",
    srcs = ["conformance_test.cc"],
    data = [
        "remaining_cases.txt",
        "//docs:pages",
        "//tools:graft",
    ],
    env = {
        "GRAFT": "$(rootpath //tools:graft)",
        "ONNX_TEST_DATA": PREFIX + "/lib/python3.12/site-packages/onnx/backend/test/data",
    },
    tags = ["asan"],
    deps = [
        "//serialization/onnx",
        "//test:program",
    ],
)
