# Programs that a user would write, on the public headers alone.

load("//tools/build:defs.bzl", "graft_binary", "graft_library")

package(default_visibility = ["//test/examples:__pkg__"])

exports_files(
    [
        "fine_tune.cc",
        "run_file.cc",
    ],
    visibility = ["//test/docs:__pkg__"],
)

graft_library(
    name = "pictures",
    srcs = ["drawing.cc"],
    hdrs = [
        "drawing.h",
        "picture_graph.h",
    ],
    deps = ["//api:graft"],
)

graft_binary(
    name = "run_file",
    srcs = ["run_file.cc"],
    deps = ["//api:graft"],
)

graft_binary(
    name = "fine_tune",
    srcs = ["fine_tune.cc"],
    deps = ["//api:graft"],
)

graft_binary(
    name = "enlarge_photograph",
    srcs = ["enlarge_photograph.cc"],
    deps = [
        ":pictures",
        "//api:graft",
    ],
)

graft_binary(
    name = "train_super_resolution",
    srcs = ["train_super_resolution.cc"],
    deps = [
        ":pictures",
        "//api:graft",
        "@env//:indicators",
    ],
)

graft_library(
    name = "word_piece",
    srcs = ["word_piece.cc"],
    hdrs = ["word_piece.h"],
)

graft_binary(
    name = "rank_sentences",
    srcs = ["rank_sentences.cc"],
    deps = [
        ":word_piece",
        "//api:graft",
    ],
)
