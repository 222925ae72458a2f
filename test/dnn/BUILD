load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "add_test",
    srcs = ["add_test.cc"],
    deps = [
        "//dnn:add",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "product_test",
    srcs = [
        "convolution_test.cc",
        "matrix_mul_test.cc",
        "random_epilogue.h",
    ],
    deps = [
        "//dnn:convolution",
        "//dnn:matrix_mul",
        "//test:kernel_checker",
    ],
)
