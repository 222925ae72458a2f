"""Plug-ins, and the programs that load them."""

load(":defs.bzl", "graft_binary")

def _headers_of(ctx):
    return [CcInfo(compilation_context = ctx.attr.library[CcInfo].compilation_context)]

headers_of = rule(
    doc = "A library's headers, without its code.",
    implementation = _headers_of,
    attrs = {"library": attr.label(providers = [CcInfo])},
)

def _whole(ctx, library):
    if library.alwayslink or not (library.pic_static_library or library.static_library):
        return library
    return cc_common.create_library_to_link(
        actions = ctx.actions,
        pic_static_library = library.pic_static_library,
        static_library = library.static_library,
        alwayslink = True,
    )

def _exported_libraries(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    inputs = [cc_common.create_linker_input(owner = ctx.label, user_link_flags = ["-rdynamic"])]
    for entry in merged.linking_context.linker_inputs.to_list():
        inputs.append(cc_common.create_linker_input(
            owner = entry.owner,
            libraries = depset([_whole(ctx, library) for library in entry.libraries]),
            user_link_flags = entry.user_link_flags,
            additional_inputs = depset(entry.additional_inputs),
        ))
    runfiles = ctx.runfiles().merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps])
    return [
        DefaultInfo(runfiles = runfiles),
        CcInfo(
            compilation_context = merged.compilation_context,
            linking_context = cc_common.create_linking_context(linker_inputs = depset(inputs)),
        ),
    ]

exported_libraries = rule(
    doc = """`deps`, linked whole and exported, so that plug-ins find what the program itself never
    calls. It must be the program's only dependency that leads to them.""",
    implementation = _exported_libraries,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)

def graft_plugin(name, deps = [], **kwargs):
    """The plug-in lib`name`.so. Its `deps` use //api:headers, never a library of graft's."""
    graft_binary(
        name = "lib%s.so" % name,
        deps = deps + [Label("//api:headers")],
        linkshared = True,
        **kwargs
    )
