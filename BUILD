exports_files([
    ".clang-tidy",
    "LICENSE",
])

filegroup(
    name = "pages",
    srcs = glob(["*.md"]),
    visibility = ["//test/docs:__pkg__"],
)
