# Inner loops, each written once against Highway and compiled for every instruction set.

load("//tools/build:defs.bzl", "graft_library", "simd_library")

package(default_visibility = ["//dnn:__subpackages__"])

# Interleaves the long chains of independent vectors, which the processor cannot see far enough for.
_INTERLEAVED = [
    "-fschedule-insns",
    "-fsched-pressure",
]

graft_library(
    name = "dispatch",
    hdrs = ["dispatch.h"],
    deps = ["@env//:highway"],
)

simd_library(
    name = "depthwise",
    deps = [
        ":gemm",
        ":product",
        "//dnn:convolution_geometry",
    ],
)

graft_library(
    name = "eight_points",
    hdrs = ["eight_points-inl.h"],
    deps = [":product"],
)

simd_library(
    name = "depthwise_gradients",
    deps = [":product"],
)

simd_library(
    name = "elemwise",
    deps = [
        ":activation",
        "//dnn:elemwise_table",
    ],
)

graft_library(
    name = "activation",
    hdrs = ["activation-inl.h"],
    deps = [
        "//dnn:core",
        "@env//:highway",
    ],
)

simd_library(name = "add")

simd_library(name = "add_update")

simd_library(
    name = "attention",
    copts = _INTERLEAVED,
    deps = [
        ":activation",
        ":product",
    ],
)

simd_library(
    name = "batch_norm",
    deps = [":partial"],
)

simd_library(name = "cast")

simd_library(name = "peak")

simd_library(
    name = "epilogue",
    copts = _INTERLEAVED,
    deps = [
        ":activation",
        ":partial",
        "//dnn:epilogue",
    ],
)

simd_library(
    name = "gemm",
    copts = ["-fomit-frame-pointer"],
    deps = [":product"],
)

simd_library(name = "integer_depthwise")

simd_library(
    name = "integer_gemm",
    copts = ["-fomit-frame-pointer"],
    with_vnni = True,
)

simd_library(name = "integer_winograd")

simd_library(
    name = "requantize",
    copts = ["-ffp-contract=off"],
    deps = [
        ":activation",
        ":partial",
        "//dnn:pooling_geometry",
        "//dnn:requantization",
    ],
)

simd_library(
    name = "matrix_vector",
    deps = [
        ":gemm",
        ":product",
    ],
)

simd_library(
    name = "optimizer_step",
    deps = [":partial"],
)

simd_library(
    name = "paired_gemm",
    deps = [":product"],
)

graft_library(
    name = "partial",
    hdrs = ["partial-inl.h"],
    deps = ["@env//:highway"],
)

simd_library(
    name = "pooling",
    deps = [
        ":partial",
        "//dnn:pooling_geometry",
    ],
)

graft_library(
    name = "product",
    hdrs = ["product-inl.h"],
    deps = [
        ":epilogue",
        ":partial",
    ],
)

simd_library(name = "reduce")

simd_library(
    name = "resize",
    deps = [
        ":partial",
        "//dnn:resize_table",
    ],
)

simd_library(
    name = "row_winograd",
    deps = [":eight_points"],
)

simd_library(
    name = "signed_pooling",
    deps = [
        ":product",
        "//dnn:pooling_geometry",
    ],
)

simd_library(
    name = "softmax",
    deps = [
        ":activation",
        ":partial",
    ],
)

simd_library(name = "transpose")

graft_library(
    name = "transpose_floats",
    hdrs = ["transpose_floats.h"],
    deps = [":transpose"],
)

simd_library(
    name = "winograd",
    deps = [":eight_points"],
)

simd_library(
    name = "layer_norm",
    deps = [":partial"],
)
