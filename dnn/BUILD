load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("dnn"))

# Sources that need compiler options of their own.
_SPECIAL = {
    "fourier": (
        ["fourier.cc"],
        ["-fcx-limited-range"],
    ),
    # A fused multiply-add would round differently on some processors than on others.
    "quantized": (
        glob([
            "*quantiz*.cc",
            "integer_*.cc",
        ]),
        [
            "-ffp-contract=off",
            "-fno-trapping-math",
            "-fvect-cost-model=dynamic",
        ],
    ),
    "recurrent": (
        glob(["recurren*.cc"]),
        ["-fvect-cost-model=dynamic"],
    ),
}

graft_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = ["//dnn:__subpackages__"],
)

# The parts call one another, so they are linked whole.
graft_library(
    name = "dnn",
    srcs = glob(
        ["*.cc"],
        exclude = [source for sources, _ in _SPECIAL.values() for source in sources],
    ),
    implementation_deps = _SPECIAL.keys() + [
        "//dnn/onednn",
        "//dnn/simd",
        "@env//:eigen",
    ],
    linkopts = ["-pthread"],
    deps = [":headers"],
    alwayslink = True,
)

[
    graft_library(
        name = name,
        srcs = sources,
        gcc_copts = copts,
        implementation_deps = ["//dnn/simd"],
        visibility = ["//visibility:private"],
        deps = [":headers"],
        alwayslink = True,
    )
    for name, (sources, copts) in _SPECIAL.items()
]
