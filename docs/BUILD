filegroup(
    name = "pages",
    srcs = glob(["**/*.md"]),
    visibility = ["//test/docs:__pkg__"],
)
