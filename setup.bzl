"""The set-up macro for Bazel workspaces that use graft. docs/installing.md shows how."""

_SIX_HOURS = 6 * 3600

def _graft_installed(ctx):
    checkout = ctx.path(Label("//:dev")).dirname
    for entry in checkout.readdir():
        if entry.basename == ".git" or entry.basename.startswith("bazel-"):
            continue
        if entry.is_dir:
            ctx.watch_tree(entry)
        else:
            ctx.watch(entry)

    ctx.report_progress("Building graft, which takes minutes the first time")
    command = [checkout.get_child("dev"), "install", "--one-off", ctx.path(".")]
    if ctx.execute(command, timeout = _SIX_HOURS, quiet = False).return_code != 0:
        fail("graft could not be built: see the messages above")

    templates = checkout.get_child("tools", "package", "templates")
    ctx.file("BUILD", ctx.read(templates.get_child("installed.BUILD")))
    ctx.file("installed_library.bzl", ctx.read(templates.get_child("installed_library.bzl")))

_graft_installed_repository = repository_rule(implementation = _graft_installed)

# The targets of graft's root package refer to the repository by this name.
# buildifier: disable=unnamed-macro
def graft_setup():
    """Builds graft with its own pinned tools, for `@graft//:graft`, `:testing` and `:command`."""
    _graft_installed_repository(name = "graft_installed")
