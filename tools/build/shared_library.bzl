"""Shared libraries, and code that takes graft from libgraft.so."""

load(":defs.bzl", "graft_binary")

def graft_shared_library(name, deps, **kwargs):
    """A shared library that exports only the namespace graft, and calls its own functions directly."""
    exports = Label("//api:exports.lds")
    graft_binary(
        name = name,
        linkopts = [
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-Bsymbolic-functions",
        ],
        linkshared = True,
        deps = deps + [exports],
        **kwargs
    )

def _linker_inputs(info):
    return info.linking_context.linker_inputs.to_list()

def _on_shared_library(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    inside = {entry.owner: True for entry in _linker_inputs(ctx.attr._static[CcInfo])}
    rest = [entry for entry in _linker_inputs(merged) if entry.owner not in inside]
    own = CcInfo(
        compilation_context = merged.compilation_context,
        linking_context = cc_common.create_linking_context(linker_inputs = depset(rest)),
    )
    return [
        DefaultInfo(runfiles = ctx.attr._shared[DefaultInfo].default_runfiles),
        cc_common.merge_cc_infos(cc_infos = [own, ctx.attr._shared[CcInfo]]),
    ]

on_shared_library = rule(
    doc = "`deps`, with libgraft.so in place of the static libraries that it is made of.",
    implementation = _on_shared_library,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "_shared": attr.label(default = "//api:shared"),
        "_static": attr.label(default = "//api:graft"),
    },
)
