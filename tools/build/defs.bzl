"""The C++ rules of the project: its warnings, its include prefix and its layers."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-missing-field-initializers",
    "-fno-semantic-interposition",
]

# A folder may include only the folders before it.
_LAYERS = [
    "dnn",
    "graph",
    "viz",
    "opr",
    "gopt",
    "serialization",
    "extension",
    "model",
    "train",
    "api",
    "test",
    "tools",
    "examples",
]

def layer_visibility(layer):
    """The packages that may depend on `layer`: itself and those after it."""
    return ["//%s:__subpackages__" % name for name in _LAYERS[_LAYERS.index(layer):]]

def graft_library(name, copts = [], **kwargs):
    """A library whose headers are included as "graft/<path>"."""
    kwargs.setdefault("include_prefix", "graft/" + native.package_name())
    cc_library(name = name, copts = _COPTS + copts, linkstatic = True, **kwargs)

def graft_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def graft_test(name, deps = [], copts = [], size = "medium", **kwargs):
    """A GoogleTest program. Test code is not optimized: compiling it costs more than running it."""
    cc_test(
        name = name,
        copts = _COPTS + ["-O0"] + copts,
        deps = deps + ["@env//:gtest_main"],
        linkstatic = True,
        size = size,
        **kwargs
    )

def simd_library(name, deps = [], copts = [], with_vnni = False, **kwargs):
    """`name`.cc and .h, compiled by Highway for SSE2, SSE4, AVX2 and AVX-512, and VNNI if asked."""
    graft_library(
        name = name,
        srcs = [name + ".cc"],
        hdrs = [name + ".h"],
        copts = ["-Wno-psabi"] + copts,
        # SSSE3, and the AVX-512 extensions.
        local_defines = ["HWY_DISABLED_TARGETS=" + ("0x1078" if with_vnni else "0x10f8")],
        deps = deps + ["//dnn/simd:dispatch"],
        **kwargs
    )

def schema_library(name, proto):
    """The classes that protoc generates from `proto`, without the project's warnings."""
    stem = proto.removesuffix(".proto")
    native.genrule(
        name = "generate_" + name,
        srcs = [proto],
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        cmd = "$(location @env//:bin/protoc) -I$$(dirname $<) --cpp_out=$(RULEDIR) " + proto,
        tools = ["@env//:bin/protoc"],
    )
    cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        copts = ["-O1"],
        include_prefix = "graft/" + native.package_name(),
        linkstatic = True,
        deps = ["@env//:protobuf_lite"],
    )
