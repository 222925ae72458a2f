load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("opr"))

# One library, because gradient rules build one another's nodes. Operators register themselves, so
# it is always linked whole.
graft_library(
    name = "opr",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//dnn:add",
        "//dnn:add_update",
        "//dnn:attention",
        "//dnn:batch_norm",
        "//dnn:concat",
        "//dnn:convolution",
        "//dnn:convolution_chain",
        "//dnn:copy",
        "//dnn:cumulate",
        "//dnn:determinant",
        "//dnn:elemwise",
        "//dnn:fourier",
        "//dnn:gather",
        "//dnn:grid_sample",
        "//dnn:integer_products",
        "//dnn:keyed_random",
        "//dnn:layer_norm",
        "//dnn:matrix_mul",
        "//dnn:optimizer_step",
        "//dnn:pad",
        "//dnn:pooling",
        "//dnn:quantize",
        "//dnn:random",
        "//dnn:recurrence",
        "//dnn:reduce",
        "//dnn:region_pooling",
        "//dnn:resize",
        "//dnn:scatter",
        "//dnn:selection",
        "//dnn:slice",
        "//dnn:softmax",
        "//dnn:tied_gather",
        "//graph",
    ],
    alwayslink = True,
)
