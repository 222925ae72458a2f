exports_files([
    ".clang-tidy",
    "LICENSE",
    "pyproject.toml",
])

filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//test:__subpackages__"],
)

# For other workspaces, which get that repository from `graft_setup()`.
[
    alias(
        name = name,
        actual = "@graft_installed//:" + name,
        tags = ["manual"],
        visibility = ["//visibility:public"],
    )
    for name in [
        "command",
        "graft",
        "testing",
    ]
]
