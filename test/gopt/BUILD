load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "gopt_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    tags = ["asan"],
    deps = [
        "//gopt",
        "//graph",
        "//opr",
    ],
)
