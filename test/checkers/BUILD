load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "auto_opr_checker_test",
    srcs = ["auto_opr_checker_test.cc"],
    deps = ["//api:testing"],
)
