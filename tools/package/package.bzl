"""Programs that lay out what Bazel built as an installation or a wheel."""

load("@env//:prefix.bzl", "PREFIX")

def _places(ctx):
    """Each file by its place in the tree."""
    places = {}
    for target, folder in ctx.attr.folders.items():
        for file in target.files.to_list():
            places[folder + "/" + file.basename] = file
    for target, place in ctx.attr.renamed.items():
        places[place] = target.files.to_list()[0]
    for file in ctx.files.headers:
        places["include/graft/" + file.short_path.removeprefix("api/")] = file
    for file in ctx.files.python:
        places[file.short_path.removeprefix("python/graft/")] = file
    return places

def _graft_package(ctx):
    places = _places(ctx)
    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode({
        "compiled_in": ctx.attr.compiled_in,
        "files": {place: file.short_path for place, file in places.items()},
        "newer_runtime": ctx.file._newer_runtime.short_path,
    }))
    program = ctx.actions.declare_file(ctx.label.name + ".sh")
    command = "PYTHONPATH=$PWD exec '%s/bin/python' -BPs -m tools.package %s %s \"$@\""
    ctx.actions.write(
        program,
        "#!/bin/sh\nunset PYTHONHOME\n%s\n" % (command % (PREFIX, ctx.label.name, manifest.short_path)),
        is_executable = True,
    )
    files = places.values() + [manifest, ctx.file._newer_runtime] + ctx.files._packager
    return [DefaultInfo(executable = program, runfiles = ctx.runfiles(files))]

graft_package = rule(
    doc = "Its name, `install` or `wheel`, says what it writes into the folder that it is given.",
    implementation = _graft_package,
    executable = True,
    attrs = {
        "compiled_in": attr.string_list(doc = "Packages whose code is inside graft's own files."),
        "folders": attr.label_keyed_string_dict(allow_files = True, doc = "Files, with their folders."),
        "headers": attr.label(),
        "python": attr.label(),
        "renamed": attr.label_keyed_string_dict(doc = "Files, with their new paths."),
        "_newer_runtime": attr.label(default = ":libnewer_runtime.so", allow_single_file = True),
        "_packager": attr.label(default = ":packager"),
    },
)
