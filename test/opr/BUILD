load("//tools/build:defs.bzl", "graft_test")

# One program, so that it can tell which operators have no case.
graft_test(
    name = "opr_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//opr",
        "//test:auto_opr_checker",
        "//test:operator_coverage",
        "//test/formats:operator_recorder",
    ],
)
