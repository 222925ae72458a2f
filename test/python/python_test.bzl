"""Tests of the Python package."""

load("//python:package.bzl", "UNLESS_SANITIZED")

def python_test(name, srcs, data = [], with_package = True, **kwargs):
    """Runs pytest on `srcs`, where `import graft` finds the built package if it is wanted."""

    # Bazel 7 has this rule built in.
    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = ["//test/python:pytest.sh"],
        args = ["$(rootpath @env//:bin/python)"] + ["$(rootpath %s)" % source for source in srcs],
        data = srcs + data + (["//python:package"] if with_package else []) + [
            "//test/python:examples.py",
            "@env//:bin/python",
        ],
        target_compatible_with = UNLESS_SANITIZED,
        **kwargs
    )
