load("//tools/build:defs.bzl", "graft_test")

graft_test(
    name = "add_test",
    srcs = [
        "add_test.cc",
        "add_update_test.cc",
        "optimizer_step_test.cc",
    ],
    deps = [
        "//dnn:add",
        "//dnn:add_update",
        "//dnn:optimizer_step",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "convolution_chain_test",
    srcs = [
        "convolution_chain_test.cc",
        "random_epilogue.h",
    ],
    deps = [
        "//dnn:convolution_chain",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "core_test",
    srcs = [
        "core_test.cc",
        "kernel_test.cc",
        "thread_pool_test.cc",
    ],
    deps = [
        "//dnn:core",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "network_layers_test",
    srcs = [
        "batch_norm_test.cc",
        "pooling_test.cc",
        "resize_test.cc",
        "softmax_test.cc",
    ],
    deps = [
        "//dnn:batch_norm",
        "//dnn:pooling",
        "//dnn:resize",
        "//dnn:softmax",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "product_test",
    srcs = [
        "convolution_test.cc",
        "random_epilogue.h",
    ],
    deps = [
        "//dnn:convolution",
        "//dnn:matrix_mul",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "tensor_kernels_test",
    srcs = [
        "cast_test.cc",
        "data_movement_test.cc",
        "elemwise_test.cc",
        "random_layout.h",
        "reduce_test.cc",
    ],
    deps = [
        "//dnn:concat",
        "//dnn:copy",
        "//dnn:elemwise",
        "//dnn:gather",
        "//dnn:pad",
        "//dnn:reduce",
        "//dnn:slice",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "sequence_layers_test",
    srcs = ["sequence_layers_test.cc"],
    deps = [
        "//dnn:layer_norm",
        "//dnn:recurrence",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "matrix_mul_test",
    srcs = [
        "matrix_mul_test.cc",
        "random_epilogue.h",
    ],
    deps = [
        "//dnn:matrix_mul",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "integer_test",
    srcs = ["integer_test.cc"],
    deps = [
        "//dnn:integer_products",
        "//dnn:quantize",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "attention_test",
    srcs = [
        "attention_test.cc",
        "random_epilogue.h",
    ],
    deps = [
        "//dnn:attention",
        "//dnn:layer_norm",
        "//dnn:matrix_mul",
        "//dnn:tied_gather",
        "//test:kernel_checker",
    ],
)

graft_test(
    name = "elemwise_chain_test",
    srcs = ["elemwise_chain_test.cc"],
    deps = [
        "//dnn:elemwise",
        "//test:kernel_checker",
    ],
)
