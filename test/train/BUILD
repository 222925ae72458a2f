load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "small_classifier",
    testonly = True,
    srcs = ["small_classifier.cc"],
    hdrs = ["small_classifier.h"],
    copts = ["-O0"],
    visibility = ["//test:__subpackages__"],
    deps = ["//train"],
)

graft_test(
    name = "train_test",
    srcs = [
        "fit_test.cc",
        "trainer_test.cc",
        "weights_test.cc",
    ],
    data = glob(["data/*"]),
    tags = ["asan"],
    deps = [
        ":small_classifier",
        "//test:scratch_folder",
    ],
)

graft_test(
    name = "command_test",
    srcs = ["command_test.cc"],
    data = [
        "//tools:graft",
        "@env//:bin/hydra_pmi_proxy",
        "@env//:bin/mpiexec",
    ],
    env = {
        "GRAFT": "$(rootpath //tools:graft)",
        "MPIEXEC": "$(rootpath @env//:bin/mpiexec)",
    },
    deps = [
        ":small_classifier",
        "//test:program",
        "//test:shared_models",
        "@env//:json",
    ],
)
