"""Runs clang-tidy as one cached action for each source file. Headers are checked where included."""

load("@env//:prefix.bzl", "PREFIX")

_TRIPLE = "x86_64-conda-linux-gnu"

_FLAGS = [
    "-std=c++20",
    "--target=" + _TRIPLE,
    "--gcc-toolchain=" + PREFIX,
    "--sysroot=%s/%s/sysroot" % (PREFIX, _TRIPLE),
    "-isystem%s/include" % PREFIX,
    # Warnings are the compiler's job.
    "-w",
    # Every instruction set compiles the same text, so one is enough.
    "-DHWY_COMPILE_ONLY_STATIC",
]

# clang-tidy reports how many warnings it suppressed even when it is told to be quiet.
_COMMAND = 'log=$1; shift; "$@" >"$log" 2>&1 || { grep -v "warnings generated" "$log"; exit 1; }'

def _clang_tidy(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []

    # Our own sources and their batches, and nothing that a tool generates.
    sources = [
        file
        for file in getattr(ctx.rule.files, "srcs", [])
        if file.is_source or file.owner.name.endswith("_batch")
    ]
    contexts = [target[CcInfo].compilation_context] + [
        dependency[CcInfo].compilation_context
        for dependency in getattr(ctx.rule.attr, "implementation_deps", [])
    ]
    context = cc_common.merge_compilation_contexts(compilation_contexts = contexts)

    flags = ctx.actions.args().add_all(_FLAGS)
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(contexts[0].local_defines, format_each = "-D%s")
    flags.add_all(context.includes, format_each = "-I%s")
    flags.add_all(context.quote_includes, format_each = "-iquote%s")
    flags.add_all(context.system_includes, format_each = "-isystem%s")

    logs = []
    for source in sources:
        if source.extension != "cc":
            continue
        log = ctx.actions.declare_file("_tidy/%s/%s.log" % (target.label.name, source.short_path))
        tidy = [PREFIX + "/bin/clang-tidy", "--quiet", "--config-file=" + ctx.file._config.path]
        ctx.actions.run_shell(
            command = _COMMAND,
            arguments = [log.path] + tidy + [source.path, "--", flags],
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [log],
            mnemonic = "ClangTidy",
            progress_message = "Checking " + source.short_path,
        )
        logs.append(log)
    return [OutputGroupInfo(clang_tidy = depset(logs))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
