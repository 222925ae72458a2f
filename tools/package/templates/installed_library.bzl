"""An installed library, for the user's own C++ toolchain."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _installed_library(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)

    # Bazel links to shared libraries through a folder of symbolic links. They find one another by
    # relative paths, so the links keep the installation's layout, as `cc_import`'s would not.
    def link(file):
        return cc_common.create_library_to_link(
            actions = ctx.actions,
            cc_toolchain = toolchain,
            dynamic_library = file,
            dynamic_library_symlink_path = file.short_path.removeprefix("../"),
            feature_configuration = features,
        )

    library = link(ctx.file.library)
    private = [link(file).dynamic_library for file in ctx.files.private_libraries]
    own = CcInfo(
        compilation_context = cc_common.create_compilation_context(
            headers = depset(ctx.files.hdrs),
            system_includes = depset([ctx.label.workspace_root + "/include"]),
        ),
        linking_context = cc_common.create_linking_context(linker_inputs = depset([
            cc_common.create_linker_input(
                owner = ctx.label,
                libraries = depset([library]),
                additional_inputs = depset(private),
            ),
        ])),
    )
    runfiles = ctx.runfiles(private + [library.dynamic_library])
    return [
        DefaultInfo(runfiles = runfiles.merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])),
        cc_common.merge_cc_infos(cc_infos = [own] + [dep[CcInfo] for dep in ctx.attr.deps]),
    ]

installed_library = rule(
    implementation = _installed_library,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "library": attr.label(allow_single_file = True),
        "private_libraries": attr.label_list(allow_files = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
