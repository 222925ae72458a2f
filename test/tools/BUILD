load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "command_test",
    srcs = ["command_test.cc"],
    data = ["//tools:graft"],
    env = {"GRAFT": "$(rootpath //tools:graft)"},
    deps = [
        "//api:version",
        "//model",
        "//test:program",
        "//test:shared_models",
        "//test/model:small_network",
        "@env//:json",
    ],
)

graft_test(
    name = "grad_command_test",
    srcs = ["grad_command_test.cc"],
    data = ["//tools:graft"],
    env = {"GRAFT": "$(rootpath //tools:graft)"},
    deps = [
        "//model",
        "//test:program",
        "//test/model:small_network",
    ],
)

graft_test(
    name = "ordinary_files_test",
    srcs = ["ordinary_files_test.cc"],
    data = ["//tools:graft"] + glob(["data/**"]),
    env = {"GRAFT": "$(rootpath //tools:graft)"},
    deps = [
        "//model",
        "//test:program",
        "//test/model:small_network",
    ],
)
