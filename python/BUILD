# The Python package, as bazel-bin/python/graft. Its classes are Python, over the plain functions of
# the extension module.

load("//tools/build:defs.bzl", "graft_binary", "graft_library", "layer_visibility")
load(":package.bzl", "UNLESS_SANITIZED", "python_package")

graft_library(
    name = "bindings",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = [
        "-Os",
        "-fvisibility=hidden",
    ],
    target_compatible_with = UNLESS_SANITIZED,
    deps = [
        "//api:shared",
        "@env//:nanobind",
        "@env//:numpy",
    ],
    alwayslink = True,
)

graft_binary(
    name = "graft/_native.abi3.so",
    additional_linker_inputs = ["module.lds"],
    linkopts = ["-Wl,--version-script=$(location module.lds)"],
    linkshared = True,
    deps = [":bindings"],
)

python_package(
    name = "package",
    srcs = glob([
        "graft/*.py",
        "graft/*.pyi",
    ]) + ["graft/py.typed"],
    headers = "//api:public_headers",
    module = ":graft/_native.abi3.so",
    stub_writer = "write_stub.py",
    visibility = layer_visibility("python"),
)
