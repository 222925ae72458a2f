"""The C++ rules of the project: its warnings, its include prefix and its layers."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":batches.bzl", "in_batches")

_SANITIZED = Label("//tools/build:sanitized")

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-missing-field-initializers",
    "-fno-semantic-interposition",
]

# It takes a source in a batch for a header.
_GCC_COPTS = ["-Wno-subobject-linkage"]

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
    "python",
    "test",
    "tools",
    "examples",
]

def layer_visibility(layer):
    """The packages that may depend on `layer`: itself and those after it."""
    return ["//%s:__subpackages__" % name for name in _LAYERS[_LAYERS.index(layer):]]

def _copts(copts, gcc_copts = []):
    # Sanitized programs spend their time in these two layers, and their compiler everywhere else.
    level = "-O1" if native.package_name().split("/")[0] in ["dnn", "graph"] else "-O0"
    return _COPTS + copts + select({
        _SANITIZED: [level, "-w"],
        "//conditions:default": _GCC_COPTS + gcc_copts,
    })

def graft_library(name, srcs = [], copts = [], gcc_copts = [], implementation_deps = [], **kwargs):
    """A library whose headers are included as "graft/<path>"."""
    kwargs.setdefault("include_prefix", "graft/" + native.package_name())
    batched = in_batches(name, srcs, kwargs.get("testonly"))
    cc_library(
        name = name,
        srcs = batched.srcs,
        copts = _copts(copts, gcc_copts),
        implementation_deps = implementation_deps + batched.deps,
        linkstatic = True,
        **kwargs
    )

def graft_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _copts(copts), **kwargs)

def graft_test(name, srcs, deps = [], copts = [], size = "medium", **kwargs):
    """A GoogleTest program. Test code is not optimized: compiling it costs more than running it."""
    batched = in_batches(name, srcs, testonly = True)
    cc_test(
        name = name,
        srcs = batched.srcs,
        copts = _copts(["-O0"] + copts),
        deps = deps + batched.deps + ["@env//:gtest_main"],
        linkstatic = True,
        size = size,
        **kwargs
    )

def simd_library(name, copts = [], with_vnni = False, **kwargs):
    """`name`.cc, compiled by Highway for SSE2, SSE4, AVX2 and AVX-512, and VNNI if asked.

    Sanitized builds have SSE2 and AVX2 alone, which halves their cost.
    """
    graft_library(
        name = name,
        srcs = [name + ".cc"],
        copts = ["-Wno-psabi"] + copts,
        local_defines = select({
            _SANITIZED: ["HWY_DISABLED_TARGETS=0x19f8"],
            # SSSE3, and the AVX-512 extensions.
            "//conditions:default": ["HWY_DISABLED_TARGETS=" + ("0x1078" if with_vnni else "0x10f8")],
        }),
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
