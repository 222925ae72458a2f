# What `./dev install` and `./dev wheel` write.

load("//tools/build:defs.bzl", "graft_binary")
load(":package.bzl", "graft_package")

graft_binary(
    name = "libnewer_runtime.so",
    srcs = ["newer_runtime.cc"],
    # The static half of the compiler's runtime comes first.
    linkopts = ["-lgcc"],
    linkshared = True,
)

filegroup(
    name = "packager",
    srcs = glob(["*.py"]) + [
        "//:LICENSE",
        "//:pyproject.toml",
        "//api:version.h",
    ],
)

FOLDERS = {
    "templates/graft-config.cmake": "lib/cmake/graft",
    "templates/graft-config-version.cmake.in": "lib/cmake/graft",
    "templates/graft.pc.in": "lib/pkgconfig",
    "templates/graft-testing.pc.in": "lib/pkgconfig",
    "//api:libgraft.so": "lib",
    "//api:libgraft_testing.so": "lib",
    "//viz:libgraft_hdf5.so": "lib/graft",
}

COMPILED_IN = [
    "cli11",
    "eigen",
    "flatbuffers",
    "libgcc",
    "libstdcxx",
    "nlohmann_json",
    "onnx",
    "xxhash",
]

graft_package(
    name = "install",
    compiled_in = COMPILED_IN,
    folders = FOLDERS | {"//train:libgraft_mpi.so": "lib/graft"},
    headers = "//api:public_headers",
    renamed = {"//tools:installed_graft": "bin/graft"},
)

# Without MPI, whose libraries would add two thirds to its size.
graft_package(
    name = "wheel",
    compiled_in = COMPILED_IN + [
        "nanobind",
        "numpy",
    ],
    folders = FOLDERS,
    headers = "//api:public_headers",
    python = "//python:package",
    renamed = {"//tools:installed_graft": "bin/graft"},
)
