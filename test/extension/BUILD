load("//tools/build:defs.bzl", "graft_test")
load("//tools/build:plugin.bzl", "graft_plugin")

graft_test(
    name = "custom_operator_test",
    srcs = ["custom_operator_test.cc"],
    tags = ["asan"],
    deps = [
        "//api:testing",
        "//examples/softmax_story:fusion",
        "//test/serialization/onnx:model_builder",
    ],
)

[
    graft_plugin(
        name = name,
        testonly = True,
        srcs = [name + "_plugin.cc"],
        copts = ["-O0"],
    )
    for name in [
        "clashing",
        "faulty",
    ]
]

FILES = {
    "CLASHING_PLUGIN": ":libclashing.so",
    "EXAMPLE_PLUGIN": "//examples/softmax_story:libsoftmax_plugin.so",
    "FAULTY_PLUGIN": ":libfaulty.so",
    "GRAFT": "//tools:graft",
    "MODEL": "//examples/softmax_story:model.onnx",
    "STORY": "//examples/softmax_story:story",
}

graft_test(
    name = "plugin_test",
    srcs = ["plugin_test.cc"],
    data = FILES.values(),
    env = {name: "$(rootpath %s)" % file for name, file in FILES.items()},
    deps = [
        "//api:plugin_host",
        "//test:program",
    ],
)
