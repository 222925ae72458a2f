"""Shared libraries, and code that takes graft from libgraft.so."""

load("@env//:prefix.bzl", "PREFIX")
load(":defs.bzl", "graft_binary")

# Mangled names in the namespace graft: functions and variables, and their type information, virtual
# tables, thunks, guards and local statics.
_OWN = "^_Z(T[ISVTHW]|Thn[0-9]+_|GV)?Z?N[KRO]*5graft"

# Of those, the generated schemas and whatever has a bundled library's type in its signature.
_FOREIGN = "5proto|6stored|6google|4absl|dnnl|3hwy|5Eigen|11flatbuffers|8nlohmann"

# The version of every symbol. It has the number of the interface in extension/plugin.h, so that the
# loader refuses a program that was built for another layout of graft's types.
_INTERFACE = "GRAFT_1"

# A version script's own patterns cannot say "these, but not those".
_LIST_EXPORTS = """
set -o pipefail
nm=$1 own=$2 foreign=$3 interface=$4 script=$5
shift 5
{
  echo "$interface { global:"
  "$nm" --defined-only --extern-only --just-symbols "$@" | grep -E "$own" | grep -Ev "$foreign" |
    LC_ALL=C sort -u | sed 's/$/;/' || exit
  echo 'local: *; };'
} >"$script"
"""

def _linker_inputs(targets):
    return depset(transitive = [target[CcInfo].linking_context.linker_inputs for target in targets]).to_list()

def _version_script(ctx):
    libraries = [library for entry in _linker_inputs(ctx.attr.deps) for library in entry.libraries]
    archives = [library.pic_static_library for library in libraries if library.pic_static_library]
    nm = PREFIX + "/bin/x86_64-conda-linux-gnu-nm"
    ctx.actions.run_shell(
        command = _LIST_EXPORTS,
        arguments = [nm, _OWN, _FOREIGN, _INTERFACE] + [file.path for file in [ctx.outputs.script] + archives],
        inputs = archives,
        outputs = [ctx.outputs.script],
        mnemonic = "ListExports",
    )

version_script = rule(
    implementation = _version_script,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "script": attr.output(),
    },
)

def graft_shared_library(name, deps):
    """A shared library that exports only the namespace graft, and calls its own functions directly."""
    script = name + ".lds"
    version_script(name = name + "_exports", script = script, deps = deps)
    graft_binary(
        name = name,
        linkopts = [
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % script,
            "-Wl,-Bsymbolic-functions",
            # The pool's workers run its code until the process ends.
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        deps = deps + [script],
    )

def _on_shared_library(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    left_out = {entry.owner: True for entry in _linker_inputs([ctx.attr._static] + ctx.attr.without)}
    rest = [entry for entry in _linker_inputs(ctx.attr.deps) if entry.owner not in left_out]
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
        "without": attr.label_list(providers = [CcInfo], doc = "More libraries to leave out."),
        "_shared": attr.label(default = "//api:shared"),
        "_static": attr.label(default = "//api:graft"),
    },
)
