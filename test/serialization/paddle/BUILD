load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "import_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = glob(["cases/**"]),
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
