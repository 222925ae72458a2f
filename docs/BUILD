filegroup(
    name = "pages",
    srcs = glob(["**/*.md"]),
    visibility = ["//test:__subpackages__"],
)
