load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("serialization"))

graft_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = [
        "file.h",
        "recognition.h",
    ],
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
    hdrs = ["import_options.h"],
    deps = ["//graph"],
)

graft_library(
    name = "limits",
    hdrs = ["limits.h"],
)

genrule(
    name = "graft_schema",
    srcs = ["graft.fbs"],
    outs = ["graft_generated.h"],
    cmd = "$(execpath @env//:bin/flatc) --cpp --cpp-std c++17 -o $(@D) $<",
    tools = ["@env//:bin/flatc"],
)

graft_library(
    name = "graft_container",
    srcs = ["graft_container.cc"],
    hdrs = [
        "graft_container.h",
        "graft_generated.h",
    ],
    implementation_deps = [
        ":foreign_file",
        ":limits",
        "//graph",
        "@env//:xxhash",
    ],
    visibility = ["//test:__subpackages__"],
    deps = [
        ":file",
        "@env//:flatbuffers",
    ],
)

graft_library(
    name = "graft_file",
    srcs = [
        "graft_reader.cc",
        "graft_writer.cc",
        "serializer.cc",
    ],
    hdrs = [
        "graft_file.h",
        "serializer.h",
    ],
    implementation_deps = [
        ":graft_container",
        ":limits",
        "//opr",
    ],
    deps = [
        ":file",
        "//graph",
    ],
)

graft_library(
    name = "foreign_file",
    srcs = ["foreign_file.cc"],
    hdrs = ["foreign_file.h"],
)
