load("//tools/build:defs.bzl", "graft_test")

package(default_visibility = ["//test/docs:__pkg__"])

graft_test(
    name = "api_test",
    srcs = [
        "add_test.cc",
        "public_headers_test.cc",
    ],
    data = ["//api:public_headers"],
    env = {"PUBLIC_HEADERS": "$(rootpaths //api:public_headers)"},
    deps = [
        "//api:testing",
        "//test:listed_files",
        "//test:scratch_folder",
    ],
)
