# Each C++ block of the README and the manual is an excerpt of a file that the tests compile and
# run. Code that exists only for a page goes into a file `*_examples.cc` here.

load("//tools/build:defs.bzl", "graft_test")

EXAMPLES = glob(["*_examples.cc"])

# Other files that pages quote. A test must run each.
QUOTED = [
    "//dnn:add.cc",
    "//dnn:add.h",
    "//examples:fine_tune.cc",
    "//examples:run_file.cc",
    "//examples/softmax_story:operator.cc",
    "//examples/softmax_story:pass.cc",
    "//examples/softmax_story:rules.cc",
    "//opr:add.cc",
    "//opr:add.h",
    "//test/api:add_test.cc",
]

PAGES = [
    "//:pages",
    "//docs:pages",
]

filegroup(
    name = "sources",
    srcs = EXAMPLES + QUOTED,
)

filegroup(
    name = "pages",
    srcs = PAGES,
)

graft_test(
    name = "docs_test",
    srcs = ["excerpts_test.cc"] + EXAMPLES,
    data = [
        ":pages",
        ":sources",
    ],
    env = {
        "PAGES": "$(rootpaths :pages)",
        "SOURCES": "$(rootpaths :sources)",
    },
    deps = [
        "//api:testing",
        "//test:listed_files",
        "//test:scratch_folder",
    ],
)
