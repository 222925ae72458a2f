load("//tools/build:defs.bzl", "graft_library", "graft_test")

graft_library(
    name = "sample_networks",
    testonly = True,
    hdrs = ["sample_networks.h"],
    deps = [
        "//opr",
        "//viz",
    ],
)

graft_test(
    name = "viz_test",
    srcs = glob(["*.cc"]),
    deps = [
        ":sample_networks",
        "//test:scratch_folder",
        "@env//:hdf5",
        "@env//:json",
    ],
)
