"""Compiles a target's sources several at a time.

Most of a source's cost lies in the headers and templates that it shares with its neighbours, so a
dozen in one translation unit compile and lint about three times as fast. In return, two sources of
one target may not give the same name to different things in their unnamed namespaces.
"""

load("@rules_cc//cc:defs.bzl", "cc_library")

_BATCH_SIZE = 12

def _batches(ctx):
    count = (len(ctx.files.srcs) + _BATCH_SIZE - 1) // _BATCH_SIZE
    outputs = []
    for index in range(count):
        output = ctx.actions.declare_file("%s_%d.cc" % (ctx.label.name, index))

        # By hash, so that a new file leaves the other batches as they are.
        members = [file for file in ctx.files.srcs if hash(file.path) % count == index]
        ctx.actions.write(output, "".join(['#include "%s"  // NOLINT\n' % file.path for file in members]))
        outputs.append(output)
    return [DefaultInfo(files = depset(outputs))]

batches = rule(
    doc = "Sources that between them include each of `srcs` once.",
    implementation = _batches,
    attrs = {"srcs": attr.label_list(allow_files = True)},
)

def in_batches(name, srcs, testonly):
    """What stands for `srcs` in the target `name`.

    Args:
      name: the target.
      srcs: its sources and private headers.
      testonly: as the target's.

    Returns:
      The target's `srcs`, and `deps` to add to its own. `--config=separate` undoes the batches.
    """
    sources = [source for source in srcs if source.endswith(".cc")]
    if len(sources) < 2:
        return struct(srcs = srcs, deps = [])
    private = {"testonly": testonly, "visibility": ["//visibility:private"]}
    batches(name = name + "_batch", srcs = sources, **private)
    cc_library(name = name + "_batch_members", textual_hdrs = sources, **private)
    return struct(
        srcs = [source for source in srcs if source not in sources] + select({
            Label("//tools/build:separate"): sources,
            "//conditions:default": [name + "_batch"],
        }),
        deps = [name + "_batch_members"],
    )
