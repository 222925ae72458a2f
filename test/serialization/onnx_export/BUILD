load("@env//:prefix.bzl", "PREFIX")
load("//tools/build:defs.bzl", "graft_test")

# Each operator's own export is checked with its case: see //test:operator_coverage.
graft_test(
    name = "export_test",
    srcs = ["export_test.cc"],
    data = ["//test/conformance:remaining_cases.txt"],
    env = {"ONNX_TEST_DATA": PREFIX + "/lib/python3.12/site-packages/onnx/backend/test/data"},
    deps = [
        "//extension",
        "//model",
        "//test:scratch_folder",
        "//test/model:small_network",
    ],
)
