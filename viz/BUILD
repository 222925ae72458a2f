load("@env//:prefix.bzl", "PREFIX")
load("//tools/build:defs.bzl", "graft_binary", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("viz"))

graft_library(
    name = "plotter",
    srcs = ["plotter.cc"],
    hdrs = ["plotter.h"],
    deps = ["//graph:tensor"],
)

graft_library(
    name = "viz",
    srcs = [
        "default_parser.cc",
        "dot_source.cc",
        "graphviz.cc",
        "hdf5.cc",
        "plot.cc",
        "process.cc",
        "terminal.cc",
    ],
    hdrs = [
        "dot_source.h",
        "graphviz.h",
        "hdf5.h",
        "hdf5_module.h",
        "parser.h",
        "process.h",
        "terminal.h",
    ],
    data = [":libgraft_hdf5.so"],
    local_defines = ["GRAFT_ENVIRONMENT_DOT='\"%s/bin/dot\"'" % PREFIX],
    deps = [
        ":plotter",
        "//graph",
    ],
)

graft_library(
    name = "hdf5_module",
    srcs = [
        "hdf5_module.cc",
        "keras_model.cc",
    ],
    hdrs = [
        "hdf5_module.h",
        "keras_model.h",
    ],
    copts = ["-O1"],
    visibility = ["//visibility:private"],
    deps = [
        ":plotter",
        "@env//:hdf5",
        "@env//:json",
    ],
    alwayslink = True,
)

# Loaded on demand, from lib/graft in an installation. It has its own copy of the few functions of
# graft that it calls, which keep no state, so it needs no symbol from the program that loads it.
graft_binary(
    name = "libgraft_hdf5.so",
    linkopts = [
        "-Wl,--version-script=$(location hdf5_module.lds)",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    deps = [
        "hdf5_module.lds",
        ":hdf5_module",
    ],
)
