load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

graft_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = ["//graph:tensor"],
)

graft_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        ":file",
        "//graph:tensor",
    ],
)

graft_library(
    name = "picture",
    srcs = [
        "picture.cc",
        "raster.cc",
        "raster_jpeg.cc",
        "raster_png.cc",
    ],
    hdrs = [
        "picture.h",
        "raster.h",
    ],
    implementation_deps = [
        "@env//:jpeg",
        "@env//:png",
    ],
    deps = [
        ":file",
        "//graph:tensor",
    ],
)

graft_library(
    name = "import_options",
    srcs = ["import_options.cc"],
    hdrs = ["import_options.h"],
    deps = ["//graph"],
)

graft_library(
    name = "graft_file",
    hdrs = ["graft_file.h"],
    deps = [
        ":file",
        "//graph",
    ],
)
