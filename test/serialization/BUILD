load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "wire_format",
    testonly = True,
    hdrs = ["wire_format.h"],
    visibility = ["//test:__subpackages__"],
)

graft_test(
    name = "tensor_files_test",
    srcs = [
        "file_test.cc",
        "npy_test.cc",
        "picture_test.cc",
    ],
    tags = ["asan"],
    deps = [
        "//serialization:file",
        "//serialization:npy",
        "//serialization:picture",
        "//test:scratch_folder",
        "@env//:jpeg",
        "@env//:png",
    ],
)

graft_test(
    name = "graft_file_test",
    srcs = [
        "graft_damage_test.cc",
        "graft_file_test.cc",
        "graft_sample.cc",
        "graft_sample.h",
        "serializer_test.cc",
    ],
    data = glob(["data/*.graft"]),
    tags = ["asan"],
    deps = [
        "//api:graft",
        "//serialization:graft_container",
        "//test:scratch_folder",
    ],
)
