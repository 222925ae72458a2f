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
    data = [
        "//tools:graft",
        "//viz:libgraft_hdf5.so",
    ],
    env = {
        "GRAFT": "$(rootpath //tools:graft)",
        "HDF5_MODULE": "$(rootpath //viz:libgraft_hdf5.so)",
    },
    deps = [
        ":sample_networks",
        "//model",
        "//test:program",
        "//test:scratch_folder",
        "@env//:hdf5",
        "@env//:json",
    ],
)
