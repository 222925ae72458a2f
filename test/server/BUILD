load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "served_network",
    testonly = True,
    srcs = ["served_network.cc"],
    hdrs = ["served_network.h"],
    copts = ["-O0"],
    deps = [
        "//gopt",
        "//graph",
        "//opr",
    ],
)

graft_test(
    name = "threads_test",
    srcs = [
        "all_threads.h",
        "importing_test.cc",
        "limits_test.cc",
        "threads_test.cc",
    ],
    data = ["//test/serialization/paddle:cases"],
    tags = ["tsan"],
    deps = [
        ":served_network",
        "//model",
        "//serialization:graft_file",
        "//serialization:npy",
        "//test:scratch_folder",
    ],
)

graft_test(
    name = "out_of_memory_test",
    srcs = ["out_of_memory_test.cc"],
    deps = [":served_network"],
)

graft_test(
    name = "process_test",
    srcs = [
        "process_test.cc",
        "saving_test.cc",
    ],
    deps = [
        ":served_network",
        "//test:scratch_folder",
        "//test/train:small_classifier",
    ],
)
