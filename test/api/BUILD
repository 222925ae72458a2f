load("//test/python:python_test.bzl", "python_test")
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

python_test(
    name = "headers_test",
    srcs = ["test_headers.py"],
    data = [
        "//api:public_headers",
        "//api:record",
        "//docs:pages",
        "//opr:headers",
        "//tools/api:readers",
    ],
    with_package = False,
)

python_test(
    name = "record_test",
    srcs = ["test_record.py"],
    data = [
        "//api:record",
        "//docs:pages",
        "//tools:graft",
        "//tools/api:list_operators",
        "//tools/api:readers",
    ],
)
