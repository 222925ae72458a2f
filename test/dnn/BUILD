load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "dnn_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    shard_count = 2,
    tags = ["asan"],
    deps = [
        "//dnn",
        "//test:kernel_checker",
    ],
)
