# One target for each package of the environment, visible to the layers that may use it. The
# environment's compiler finds their headers and libraries by itself.

load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

exports_files([
    "bin/clang-tidy",
    "bin/flatc",
    "bin/hydra_pmi_proxy",
    "bin/mpiexec",
    "bin/protoc",
    "bin/python",
    "onnx.proto",
])

_KERNELS = [
    "@graft//dnn:__subpackages__",
    "@graft//test/dnn:__subpackages__",
]

_FORMATS = [
    "@graft//serialization:__subpackages__",
    "@graft//test:__subpackages__",
]

cc_library(
    name = "onednn",
    linkopts = ["-ldnnl"],
    visibility = _KERNELS,
)

cc_library(
    name = "eigen",
    hdrs = glob(["include/eigen3/**"]),
    includes = ["include/eigen3"],
    visibility = _KERNELS,
)

cc_library(
    name = "highway",
    linkopts = ["-lhwy"],
    visibility = _KERNELS,
)

cc_library(
    name = "flatbuffers",
    visibility = _FORMATS,
)

cc_library(
    name = "protobuf_lite",
    linkopts = [
        "-lprotobuf-lite",
    ],
    visibility = _FORMATS,
)

cc_library(
    name = "xxhash",
    defines = ["XXH_INLINE_ALL"],
    visibility = _FORMATS,
)

cc_library(
    name = "png",
    linkopts = ["-lpng16"],
)

cc_library(
    name = "jpeg",
    linkopts = [
        "-ljpeg",
        "-lturbojpeg",
    ],
)

cc_library(
    name = "hdf5",
    linkopts = ["-lhdf5"],
)

cc_library(
    name = "mpi",
    linkopts = ["-lmpi"],
    visibility = ["@graft//train:__pkg__"],
)

_PYTHON = ["@graft//python:__pkg__"]

_PACKAGES = "lib/python3.12/site-packages/"

# Headers alone: an extension takes Python's code from the interpreter that loads it.
cc_library(
    name = "python",
    hdrs = glob(["include/python3.12/**"]),
    defines = ["Py_LIMITED_API=0x030C0000"],
    includes = ["include/python3.12"],
    visibility = _PYTHON,
)

cc_library(
    name = "numpy",
    hdrs = glob([_PACKAGES + "numpy/_core/include/**/*.h"]),
    includes = [_PACKAGES + "numpy/_core/include"],
    visibility = _PYTHON,
    deps = [":python"],
)

cc_library(
    name = "nanobind",
    srcs = [_PACKAGES + "nanobind/src/nb_combined.cpp"],
    copts = [
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
    ],
    # The domain keeps its state apart from that of other extensions.
    defines = [
        "NB_COMPACT_ASSERTIONS",
        "NB_DOMAIN=graft",
    ],
    includes = [
        _PACKAGES + "nanobind/ext/robin_map/include",
        _PACKAGES + "nanobind/include",
    ],
    linkstatic = True,
    textual_hdrs = glob([
        _PACKAGES + "nanobind/**/*.h",
        _PACKAGES + "nanobind/src/*.cpp",
    ]),
    visibility = _PYTHON,
    deps = [":python"],
)

cc_library(name = "json")

cc_library(name = "cli11")

cc_library(name = "indicators")

cc_library(
    name = "gtest",
    linkopts = ["-lgtest"],
)

cc_library(
    name = "gtest_main",
    linkopts = [
        "-lgmock_main",
        "-lgmock",
    ],
    deps = [":gtest"],
)
