load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "add_test",
    srcs = ["add_test.cc"],
    deps = [
        "//dnn:add",
        "//test:kernel_checker",
    ],
)
