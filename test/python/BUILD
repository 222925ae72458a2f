load(":python_test.bzl", "python_test")

exports_files([
    "examples.py",
    "pytest.sh",
])

python_test(
    name = "api_test",
    srcs = [
        "test_arguments.py",
        "test_arrays.py",
        "test_graphs.py",
        "test_models.py",
        "test_numpy_rules.py",
        "test_operators.py",
        "test_training.py",
    ],
    data = ["//examples/softmax_story:libsoftmax_plugin.so"],
    env = {"PLUGIN": "$(rootpath //examples/softmax_story:libsoftmax_plugin.so)"},
)

python_test(
    name = "process_test",
    srcs = ["test_process.py"],
)

python_test(
    name = "stubs_test",
    srcs = ["test_stubs.py"],
)

python_test(
    name = "backend_test",
    srcs = ["test_backend.py"],
    data = ["//test/conformance:remaining_cases.txt"],
)

python_test(
    name = "docs_test",
    srcs = ["test_docs.py"],
    data = [
        "//:pages",
        "//docs:pages",
    ],
)

python_test(
    name = "extending_test",
    srcs = [
        "test_callbacks.py",
        "test_custom_operators.py",
        "test_drawing.py",
        "test_patterns.py",
        "test_story.py",
    ],
    data = [
        "//examples/softmax_story:model.onnx",
        "//examples/softmax_story:story.py",
    ],
)
