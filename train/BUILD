load("//tools/build:defs.bzl", "graft_binary", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("train"))

# These build graphs and keep books, so they gain nothing from -O2.
graft_library(
    name = "train",
    srcs = glob(
        ["*.cc"],
        exclude = ["mpi_module.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    data = [":libgraft_mpi.so"],
    implementation_deps = ["@env//:json"],
    deps = ["//model"],
)

graft_library(
    name = "mpi_module",
    srcs = ["mpi_module.cc"],
    hdrs = [
        "group.h",
        "mpi_module.h",
    ],
    copts = ["-O1"],
    visibility = ["//visibility:private"],
    deps = [
        "//dnn",
        "@env//:mpi",
    ],
    alwayslink = True,
)

# Loaded on demand, so that nothing else links MPI.
graft_binary(
    name = "libgraft_mpi.so",
    linkopts = [
        "-Wl,--version-script=$(location mpi_module.lds)",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    deps = [
        "mpi_module.lds",
        ":mpi_module",
    ],
)
