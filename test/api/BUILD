load("//tools/build:defs.bzl", "graft_test")

package(default_visibility = ["//test/docs:__pkg__"])

graft_test(
    name = "api_test",
    srcs = [
        "add_test.cc",
        "name_conflict_test.cc",
    ],
    deps = ["//api:testing"],
)
