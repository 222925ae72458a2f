"""Makes the conda-forge environment a Bazel repository."""

def _conda_environment(ctx):
    prefix = ctx.os.environ.get("GRAFT_ENV")
    if not prefix:
        fail("GRAFT_ENV is not set. Run Bazel as `./dev bazel ...`, which creates the environment.")
    for folder in ["bin", "include", "lib"]:
        ctx.symlink(prefix + "/" + folder, folder)
    ctx.symlink(prefix + "/lib/python3.12/site-packages/onnx/onnx.proto", "onnx.proto")
    ctx.template("BUILD", ctx.attr._build_file, {"%{prefix}": prefix}, executable = False)
    ctx.file("prefix.bzl", "PREFIX = %r\n" % prefix)

conda_environment = repository_rule(
    implementation = _conda_environment,
    attrs = {"_build_file": attr.label(default = Label("//tools/build:environment.BUILD"))},
    environ = ["GRAFT_ENV"],
)
