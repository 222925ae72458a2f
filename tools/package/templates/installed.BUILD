# The repository that `graft_setup` installs into.

load(":installed_library.bzl", "installed_library")

package(default_visibility = ["//visibility:public"])

installed_library(
    name = "graft",
    hdrs = glob(["include/**"]),
    library = "lib/libgraft.so",
    private_libraries = glob(["lib/graft/*"]),
)

installed_library(
    name = "testing",
    library = "lib/libgraft_testing.so",
    deps = [":graft"],
)

filegroup(
    name = "command",
    srcs = ["bin/graft"],
    data = glob([
        "lib/*.so",
        "lib/graft/*",
    ]),
)
