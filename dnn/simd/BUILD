# Inner loops, each written once against Highway and compiled for every instruction set.

load("//tools/build:defs.bzl", "graft_library", "simd_library")

# Interleaves the long chains of independent vectors, which the processor cannot see far enough for.
_INTERLEAVED = [
    "-fschedule-insns",
    "-fsched-pressure",
]

_GCC_COPTS = {
    "attention.cc": _INTERLEAVED,
    "epilogue.cc": _INTERLEAVED,
    "gemm.cc": ["-fomit-frame-pointer"],
    "integer_gemm.cc": ["-fomit-frame-pointer"],
    "requantize.cc": ["-ffp-contract=off"],
}

_SOURCES = glob(["*.cc"])

graft_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = [
        "//dnn:headers",
        "@env//:highway",
    ],
)

[
    simd_library(
        name = source.removesuffix(".cc"),
        gcc_copts = _GCC_COPTS.get(source, []),
        with_vnni = source == "integer_gemm.cc",
        deps = [":headers"],
    )
    for source in _SOURCES
]

graft_library(
    name = "simd",
    visibility = ["//dnn:__subpackages__"],
    deps = [source.removesuffix(".cc") for source in _SOURCES],
)
