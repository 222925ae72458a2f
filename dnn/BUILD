load("//tools/build:defs.bzl", "graft_library", "layer_visibility")

package(default_visibility = layer_visibility("dnn"))

# Types, layouts, the thread pool and the kernel interface.
graft_library(
    name = "core",
    srcs = [
        "cast.cc",
        "half.cc",
        "kernel.cc",
        "layout.cc",
        "processor.cc",
        "staging.cc",
        "text.cc",
        "thread_pool.cc",
        "widening.cc",
        "window.cc",
    ],
    hdrs = [
        "activation.h",
        "cast.h",
        "dtype.h",
        "element.h",
        "error.h",
        "half.h",
        "image_format.h",
        "kernel.h",
        "layout.h",
        "piece_scratch.h",
        "processor.h",
        "staging.h",
        "text.h",
        "thread_pool.h",
        "widening.h",
        "window.h",
    ],
    implementation_deps = [
        "//dnn/simd:cast",
        "@env//:highway",
    ],
    linkopts = ["-pthread"],
)

graft_library(
    name = "add",
    srcs = ["add.cc"],
    hdrs = ["add.h"],
    implementation_deps = [
        "//dnn/simd:add",
        "@env//:eigen",
    ],
    deps = [":core"],
)

graft_library(
    name = "batch_norm",
    srcs = [
        "batch_norm.cc",
        "batch_norm_onednn.cc",
        "batch_norm_pooling.cc",
        "batch_norm_simd.cc",
        "fused_batch_norm.cc",
    ],
    hdrs = [
        "batch_norm.h",
        "batch_norm_algorithms.h",
        "fused_batch_norm.h",
    ],
    implementation_deps = [
        ":real_kernel",
        "//dnn/onednn:primitive",
        "//dnn/simd:batch_norm",
        "//dnn/simd:signed_pooling",
    ],
    deps = [
        ":core",
        ":pooling",
    ],
)

graft_library(
    name = "claim",
    hdrs = ["claim.h"],
    deps = [":core"],
)

graft_library(
    name = "concat",
    srcs = ["concat.cc"],
    hdrs = ["concat.h"],
    implementation_deps = [
        ":claim",
        ":strided_copy",
    ],
    deps = [":core"],
)

graft_library(
    name = "add_update",
    srcs = ["add_update.cc"],
    hdrs = ["add_update.h"],
    implementation_deps = ["//dnn/simd:add_update"],
    deps = [":core"],
)

graft_library(
    name = "channels_last",
    srcs = ["channels_last.cc"],
    hdrs = ["channels_last.h"],
    implementation_deps = [":copy"],
    deps = [":core"],
)

graft_library(
    name = "convolution",
    srcs = ["convolution.cc"],
    hdrs = ["convolution.h"],
    implementation_deps = [
        ":channels_last",
        ":convolution_planar",
        ":convolution_reference",
        "//dnn/onednn:convolution",
    ],
    deps = [
        ":core",
        ":epilogue",
    ],
)

graft_library(
    name = "convolution_chain",
    srcs = [
        "band_pipeline.cc",
        "chain_layers.cc",
        "convolution_chain.cc",
    ],
    hdrs = [
        "band_pipeline.h",
        "chain_layers.h",
        "convolution_chain.h",
    ],
    implementation_deps = [
        ":claim",
        ":convolution_planar",
        ":copy",
        ":elemwise",
        "//dnn/simd:pooling",
        "//dnn/simd:transpose_floats",
    ],
    deps = [
        ":convolution",
        ":pooling",
    ],
)

graft_library(
    name = "convolution_geometry",
    srcs = ["convolution_geometry.cc"],
    hdrs = [
        "convolution.h",
        "convolution_geometry.h",
    ],
    deps = [
        ":core",
        ":epilogue",
    ],
)

graft_library(
    name = "convolution_planar",
    srcs = [
        "convolution_depthwise.cc",
        "convolution_depthwise_gradients.cc",
        "convolution_filter_gradient.cc",
        "convolution_gemm.cc",
        "convolution_merged_phases.cc",
        "convolution_paired.cc",
        "convolution_phases.cc",
        "convolution_planar.cc",
        "convolution_row_winograd.cc",
        "convolution_tiles.cc",
        "convolution_windows.cc",
        "convolution_winograd.cc",
    ],
    hdrs = [
        "band_kernel.h",
        "convolution_algorithms.h",
        "convolution_depthwise.h",
        "convolution_depthwise_gradients.h",
        "convolution_filter_gradient.h",
        "convolution_gemm.h",
        "convolution_merged_phases.h",
        "convolution_paired.h",
        "convolution_phases.h",
        "convolution_planar.h",
        "convolution_row_winograd.h",
        "convolution_tiles.h",
        "convolution_windows.h",
        "convolution_winograd.h",
    ],
    implementation_deps = [
        ":paired_gemm",
        "//dnn/simd:depthwise",
        "//dnn/simd:depthwise_gradients",
        "//dnn/simd:row_winograd",
        "//dnn/simd:transpose_floats",
    ],
    deps = [
        ":convolution_geometry",
        ":gemm",
        "//dnn/simd:winograd",
    ],
)

graft_library(
    name = "convolution_reference",
    srcs = ["convolution_reference.cc"],
    hdrs = ["convolution_reference.h"],
    deps = [
        ":convolution_geometry",
        ":reference_product",
    ],
)

graft_library(
    name = "copy",
    srcs = ["copy.cc"],
    hdrs = ["copy.h"],
    implementation_deps = [
        ":claim",
        ":strided_copy",
    ],
    deps = [":core"],
)

graft_library(
    name = "elemwise",
    srcs = [
        "chain_stage.cc",
        "elemwise.cc",
        "elemwise_chain.cc",
    ],
    hdrs = [
        "chain_stage.h",
        "elemwise_chain.h",
        "tile_reader.h",
    ],
    implementation_deps = [
        ":claim",
        ":strided_copy",
        "//dnn/simd:elemwise",
    ],
    deps = [":elemwise_table"],
)

graft_library(
    name = "elemwise_table",
    srcs = ["elemwise_table.cc"],
    hdrs = [
        "elemwise.h",
        "elemwise_run.h",
    ],
    deps = [":core"],
)

graft_library(
    name = "epilogue",
    hdrs = ["epilogue.h"],
    deps = [":core"],
)

graft_library(
    name = "gather",
    srcs = ["gather.cc"],
    hdrs = ["gather.h"],
    implementation_deps = [
        ":claim",
        ":real_kernel",
    ],
    deps = [":core"],
)

graft_library(
    name = "gemm",
    srcs = [
        "gemm.cc",
        "gemm_packing.cc",
    ],
    hdrs = [
        "fused_epilogue.h",
        "gemm.h",
        "gemm_packing.h",
    ],
    implementation_deps = ["//dnn/simd:transpose_floats"],
    deps = [
        ":core",
        "//dnn/simd:epilogue",
        "//dnn/simd:gemm",
        "//dnn/simd:matrix_vector",
    ],
)

graft_library(
    name = "paired_gemm",
    srcs = ["paired_gemm.cc"],
    hdrs = ["paired_gemm.h"],
    deps = [
        ":gemm",
        "//dnn/simd:paired_gemm",
    ],
)

graft_library(
    name = "loop_nest",
    srcs = ["loop_nest.cc"],
    hdrs = ["loop_nest.h"],
    deps = [":core"],
)

graft_library(
    name = "matrix_mul",
    srcs = ["matrix_mul.cc"],
    hdrs = ["matrix_mul.h"],
    implementation_deps = [
        ":matrix_mul_gemm",
        ":reference_product",
        "//dnn/onednn:matrix_mul",
    ],
    deps = [
        ":core",
        ":epilogue",
    ],
)

graft_library(
    name = "matrix_mul_gemm",
    srcs = [
        "matrix_mul_few_rows.cc",
        "matrix_mul_gemm.cc",
        "matrix_mul_paired.cc",
    ],
    hdrs = [
        "matrix_mul_few_rows.h",
        "matrix_mul_gemm.h",
        "matrix_mul_paired.h",
    ],
    implementation_deps = [":paired_gemm"],
    deps = [
        ":gemm",
        ":matrix_mul_geometry",
    ],
)

graft_library(
    name = "matrix_mul_geometry",
    srcs = ["matrix_mul_geometry.cc"],
    hdrs = [
        "matrix_mul.h",
        "matrix_mul_geometry.h",
    ],
    deps = [
        ":core",
        ":epilogue",
    ],
)

graft_library(
    name = "optimizer_step",
    srcs = ["optimizer_step.cc"],
    hdrs = ["optimizer_step.h"],
    implementation_deps = [
        ":real_kernel",
        "//dnn/simd:optimizer_step",
    ],
    deps = [":core"],
)

graft_library(
    name = "pad",
    srcs = ["pad.cc"],
    hdrs = ["pad.h"],
    implementation_deps = [
        ":claim",
        ":strided_copy",
    ],
    deps = [":core"],
)

graft_library(
    name = "pooling",
    srcs = ["pooling.cc"],
    implementation_deps = [
        ":real_kernel",
        "//dnn/simd:pooling",
        "//dnn/simd:transpose_floats",
    ],
    deps = [":pooling_geometry"],
)

graft_library(
    name = "pooling_geometry",
    srcs = ["pooling_geometry.cc"],
    hdrs = [
        "pooling.h",
        "pooling_geometry.h",
    ],
    deps = [":core"],
)

graft_library(
    name = "real_kernel",
    hdrs = ["real_kernel.h"],
    deps = [":core"],
)

graft_library(
    name = "reduce",
    srcs = [
        "arg_reduce.cc",
        "reduce.cc",
    ],
    hdrs = ["reduce.h"],
    implementation_deps = [
        ":claim",
        ":loop_nest",
        ":real_kernel",
        "//dnn/simd:reduce",
    ],
    deps = [":core"],
)

graft_library(
    name = "reference_product",
    hdrs = ["reference_product.h"],
    deps = [
        ":core",
        ":epilogue",
    ],
)

graft_library(
    name = "resize",
    srcs = ["resize.cc"],
    implementation_deps = [
        ":real_kernel",
        "//dnn/simd:resize",
    ],
    deps = [":resize_table"],
)

graft_library(
    name = "resize_table",
    srcs = ["resize_table.cc"],
    hdrs = [
        "resize.h",
        "resize_table.h",
    ],
    deps = [":core"],
)

graft_library(
    name = "slice",
    srcs = ["slice.cc"],
    hdrs = ["slice.h"],
    implementation_deps = [
        ":claim",
        ":copy",
        ":strided_copy",
    ],
    deps = [":core"],
)

graft_library(
    name = "softmax",
    srcs = ["softmax.cc"],
    hdrs = ["softmax.h"],
    implementation_deps = [
        ":real_kernel",
        "//dnn/onednn:primitive",
        "//dnn/simd:softmax",
        "//dnn/simd:transpose_floats",
        "@env//:eigen",
    ],
    deps = [":core"],
)

graft_library(
    name = "strided_copy",
    srcs = ["strided_copy.cc"],
    hdrs = ["strided_copy.h"],
    deps = [
        ":loop_nest",
        "//dnn/simd:transpose",
    ],
)

graft_library(
    name = "plain_type",
    hdrs = ["plain_type.h"],
    deps = [":core"],
)

graft_library(
    name = "scatter",
    srcs = ["scatter.cc"],
    hdrs = ["scatter.h"],
    implementation_deps = [":plain_type"],
    deps = [":core"],
)

graft_library(
    name = "cumulate",
    srcs = ["cumulate.cc"],
    hdrs = ["cumulate.h"],
    implementation_deps = [
        ":plain_type",
        ":real_kernel",
    ],
    deps = [":core"],
)

graft_library(
    name = "selection",
    srcs = ["selection.cc"],
    hdrs = ["selection.h"],
    implementation_deps = [
        ":plain_type",
        ":real_kernel",
    ],
    deps = [":core"],
)

graft_library(
    name = "attention",
    srcs = [
        "attention.cc",
        "attention_blocks.cc",
    ],
    hdrs = [
        "attention.h",
        "attention_blocks.h",
        "attention_geometry.h",
    ],
    implementation_deps = [
        ":claim",
        ":gemm",
        ":real_kernel",
        "//dnn/simd:attention",
    ],
    deps = [":core"],
)

graft_library(
    name = "tied_gather",
    srcs = ["tied_gather.cc"],
    hdrs = ["tied_gather.h"],
    implementation_deps = [
        ":claim",
        ":gather",
        ":matrix_mul_gemm",
        ":paired_gemm",
    ],
    deps = [":core"],
)

graft_library(
    name = "layer_norm",
    srcs = ["layer_norm.cc"],
    hdrs = [
        "add_layer_norm.h",
        "layer_norm.h",
    ],
    implementation_deps = [
        ":real_kernel",
        "//dnn/simd:layer_norm",
    ],
    deps = [":core"],
)

graft_library(
    name = "recurrence",
    srcs = [
        "recurrence.cc",
        "recurrence_backward.cc",
        "recurrent_cell.cc",
    ],
    hdrs = [
        "recurrence.h",
        "recurrent_cell.h",
    ],
    copts = ["-fvect-cost-model=dynamic"],
    implementation_deps = [
        ":claim",
        ":gemm",
        ":real_kernel",
    ],
    deps = [":core"],
)

graft_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    implementation_deps = [":real_kernel"],
    deps = [":core"],
)

graft_library(
    name = "keyed_random",
    srcs = ["keyed_random.cc"],
    hdrs = ["keyed_random.h"],
    deps = [":core"],
)

graft_library(
    name = "fourier",
    srcs = ["fourier.cc"],
    hdrs = ["fourier.h"],
    copts = ["-fcx-limited-range"],
    implementation_deps = [":real_kernel"],
    deps = [":core"],
)

graft_library(
    name = "machine_limits",
    srcs = ["machine_limits.cc"],
    hdrs = ["machine_limits.h"],
    implementation_deps = [
        ":core",
        "//dnn/simd:peak",
    ],
)

graft_library(
    name = "determinant",
    srcs = ["determinant.cc"],
    hdrs = ["determinant.h"],
    implementation_deps = [":real_kernel"],
    deps = [":core"],
)

graft_library(
    name = "grid_sample",
    srcs = ["grid_sample.cc"],
    hdrs = ["grid_sample.h"],
    implementation_deps = [":real_kernel"],
    deps = [":core"],
)

graft_library(
    name = "region_pooling",
    srcs = ["region_pooling.cc"],
    hdrs = ["region_pooling.h"],
    implementation_deps = [
        ":claim",
        ":real_kernel",
    ],
    deps = [":core"],
)

# A fused multiply-add would round differently on some processors than on others.
_QUANTIZED_COPTS = [
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fvect-cost-model=dynamic",
]

graft_library(
    name = "requantization",
    srcs = ["requantization.cc"],
    hdrs = ["requantization.h"],
    copts = _QUANTIZED_COPTS,
    deps = [":core"],
)

graft_library(
    name = "quantize",
    srcs = [
        "dynamic_quantize.cc",
        "quantize.cc",
        "quantized_elemwise.cc",
    ],
    hdrs = [
        "dynamic_quantize.h",
        "quantize.h",
        "quantized_elemwise.h",
    ],
    copts = _QUANTIZED_COPTS,
    implementation_deps = [
        ":channels_last",
        ":claim",
        ":plain_type",
        ":real_kernel",
        "//dnn/simd:requantize",
    ],
    deps = [
        ":pooling_geometry",
        ":requantization",
    ],
)

graft_library(
    name = "integer_products",
    srcs = [
        "integer_convolution.cc",
        "integer_depthwise.cc",
        "integer_gemm.cc",
        "integer_matrix_mul.cc",
        "integer_panels.cc",
        "integer_product.cc",
        "integer_windows.cc",
        "integer_winograd.cc",
    ],
    hdrs = [
        "integer_convolution.h",
        "integer_depthwise.h",
        "integer_gemm.h",
        "integer_matrix_mul.h",
        "integer_panels.h",
        "integer_product.h",
        "integer_windows.h",
        "integer_winograd.h",
    ],
    copts = _QUANTIZED_COPTS,
    implementation_deps = [
        ":channels_last",
        ":claim",
        ":gemm",
        "//dnn/simd:integer_depthwise",
        "//dnn/simd:integer_gemm",
        "//dnn/simd:integer_winograd",
        "//dnn/simd:requantize",
    ],
    deps = [
        ":convolution_geometry",
        ":requantization",
    ],
)

graft_library(
    name = "row_copy",
    srcs = ["row_copy.cc"],
    hdrs = ["row_copy.h"],
    implementation_deps = [":strided_copy"],
    deps = [":core"],
)
