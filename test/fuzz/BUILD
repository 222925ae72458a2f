load("//tools/build:defs.bzl", "graft_binary", "graft_library", "graft_test")

graft_library(
    name = "mutator",
    testonly = True,
    srcs = glob(["*_syntax.cc"]) + [
        "mutator.cc",
        "tree.cc",
    ],
    hdrs = [
        "mutator.h",
        "paddle_files.h",
        "tree.h",
    ],
    copts = ["-O0"],
    deps = [
        "//graph",
        "//serialization:graft_container",
        "//test/serialization/onnx:model_builder",
        "@env//:json",
    ],
)

graft_library(
    name = "targets",
    testonly = True,
    srcs = glob(["*_seeds.cc"]) + ["targets.cc"],
    hdrs = [
        "seeds.h",
        "targets.h",
    ],
    copts = ["-O0"],
    data = [
        "onnx_seeds.txt",
        "//test/serialization/paddle:cases",
    ],
    deps = [
        ":mutator",
        "//api:graft",
        "//test:scratch_folder",
        "//test/serialization/onnx:model_builder",
        "//test/train:small_classifier",
    ],
)

# `./dev fuzz` builds it with --config=asan.
graft_binary(
    name = "fuzzer",
    testonly = True,
    srcs = ["fuzzer.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        ":targets",
        "@env//:gtest",
    ],
)

graft_test(
    name = "fuzz_test",
    srcs = glob(["*_test.cc"]),
    tags = ["asan"],
    deps = [":targets"],
)
