load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "tensor_files_test",
    srcs = [
        "file_test.cc",
        "npy_test.cc",
        "picture_test.cc",
    ],
    deps = [
        "//serialization:file",
        "//serialization:npy",
        "//serialization:picture",
        "//test:scratch_folder",
        "@env//:jpeg",
        "@env//:png",
    ],
)
