load("//tools/build:defs.bzl", "graft_test")

filegroup(
    name = "cases",
    srcs = glob(["cases/**"]),
    visibility = ["//test:__subpackages__"],
)

graft_test(
    name = "import_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [":cases"],
    deps = [
        "//graph",
        "//model",
        "//opr",
        "//serialization/paddle",
        "//test:scratch_folder",
        "//test:shared_models",
        "//test/serialization:wire_format",
    ],
)
