# The algorithms that call oneDNN, and what they share.

load("//tools/build:defs.bzl", "graft_library")

package(default_visibility = [
    "//dnn:__subpackages__",
    "//test/dnn:__subpackages__",
])

graft_library(
    name = "convolution",
    srcs = ["convolution.cc"],
    hdrs = ["convolution.h"],
    implementation_deps = [":product"],
    deps = ["//dnn:convolution_geometry"],
)

graft_library(
    name = "matrix_mul",
    srcs = ["matrix_mul.cc"],
    hdrs = ["matrix_mul.h"],
    implementation_deps = [":product"],
    deps = ["//dnn:matrix_mul_geometry"],
)

graft_library(
    name = "primitive",
    srcs = ["primitive.cc"],
    hdrs = ["primitive.h"],
    deps = [
        "//dnn:core",
        "@env//:onednn",
    ],
)

graft_library(
    name = "product",
    srcs = ["product.cc"],
    hdrs = ["product.h"],
    implementation_deps = ["//dnn/simd:epilogue"],
    deps = [
        ":primitive",
        "//dnn:epilogue",
    ],
)
