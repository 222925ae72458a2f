load("//tools/build:defs.bzl", "graft_binary")

package(default_visibility = ["//test/api:__pkg__"])

filegroup(
    name = "readers",
    srcs = glob(["*.py"]),
)

graft_binary(
    name = "list_operators",
    srcs = ["list_operators.cc"],
    copts = ["-O0"],
    deps = ["//opr"],
)
