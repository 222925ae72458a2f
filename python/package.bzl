"""Lays out the Python package."""

def _python_package(ctx):
    module = ctx.attr.module[DefaultInfo]
    files = [ctx.file.module]
    for source in ctx.files.srcs:
        copy = ctx.actions.declare_file(source.owner.name)

        # A copy and not a link, since Python tools look for the package where a file really is.
        ctx.actions.expand_template(template = source, output = copy)
        files.append(copy)
    stub = ctx.actions.declare_file("graft/opr.pyi")
    outputs = [stub, ctx.actions.declare_file("graft/_internal_operators.txt")]
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-B", "-P", "-s"] + [file.path for file in [ctx.file.stub_writer] + outputs + ctx.files.headers],
        env = {"PYTHONPATH": stub.dirname + "/.."},
        inputs = depset(files + [ctx.file.stub_writer] + ctx.files.headers, transitive = [module.default_runfiles.files]),
        outputs = outputs,
        mnemonic = "PythonStub",
    )
    files += outputs
    return [DefaultInfo(
        files = depset(files),
        runfiles = ctx.runfiles(files).merge(module.default_runfiles),
    )]

python_package = rule(
    doc = "The folder `graft`, with `srcs`, the extension `module` and the stub of its operators.",
    implementation = _python_package,
    attrs = {
        "headers": attr.label(doc = "The public ones. An operator that none declares is internal."),
        "module": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = True),
        "stub_writer": attr.label(allow_single_file = True),
        "_python": attr.label(default = "@env//:bin/python", allow_single_file = True),
    },
)

# The interpreter is not instrumented, so it cannot load a sanitized module.
UNLESS_SANITIZED = select({
    Label("//tools/build:sanitized"): [Label("//tools/build:never")],
    "//conditions:default": [],
})
