// Quantizing and dequantizing, and the products of integers, which are exact.
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/io.h"
#include "graft/opr/pooling.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reshape.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/matmul.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"
#include "graft/serialization/onnx/ops/window.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using opr::Quantize;

Quantize::Param quantization_param(OnnxNode& node) {
  return {node.integer("axis", 1), node.integer("block_size", 0)};
}

// A type attribute, in which 0 means the default.
DType dtype_or(OnnxNode& node, std::string_view name, DType fallback) {
  return node.integer(name, 0) == 0 ? fallback : node.dtype(name);
}

SymbolVar zero_point(OnnxNode& node, DType dtype) {
  const SymbolVar given = node.optional_input(2);
  return given ? given : opr::broadcast_like(opr::scalar(node.graph(), 0, dtype), node.input(1));
}

SymbolVar quantize(OnnxNode& node) {
  const Quantize::Param param = quantization_param(node);
  // Only the 8-bit floats can do anything but saturate.
  node.ignore("saturate");
  if (dtype_or(node, "precision", DType::Float32) != DType::Float32) node.refuse("precision");
  const SymbolVar zero = zero_point(node, dtype_or(node, "output_dtype", DType::Uint8));
  const auto real = [](SymbolVar x) {
    return is_integer(x.dtype()) ? Cast::make(x, DType::Float32) : x;
  };
  return Quantize::make(real(node.input(0)), real(node.input(1)), zero, param);
}

SymbolVar dequantize(OnnxNode& node) {
  const Quantize::Param param = quantization_param(node);
  const SymbolVar scale = node.input(1);
  const DType dtype = dtype_or(node, "output_dtype", scale.dtype());
  return Cast::make(
      opr::Dequantize::make(node.input(0), dtype == scale.dtype() ? scale : widened(scale),
                            zero_point(node, node.input(0).dtype()), param),
      dtype);
}

SymbolVarArray quantize_dynamically(OnnxNode& node) {
  const auto [bytes, scale, zero] = opr::DynamicQuantize::make(node.input(0));
  return {bytes, scale, zero};
}

// An operand of a product, with its zero points.
struct ZeroedIntegers {
  ZeroedIntegers(SymbolVar given, SymbolVar zero_point) : values(given), zero(zero_point) {}
  ZeroedIntegers(OnnxNode& node, size_t index, size_t zero_index)
      : values(node.input(index)), zero(node.optional_input(zero_index)) {
    if (is_absent(zero)) zero = values.make_scalar(0);
  }

  SymbolVar values;
  SymbolVar zero;
};

bool has_rank(SymbolVar x, int rank) {
  return x.type().shape.has_rank() && x.type().shape.rank() == rank;
}
bool is_single(SymbolVar x) { return x.type().shape.nr_elements() == 1; }

// Scales or zero points of a product's left operand, where a list has one for each row.
SymbolVar by_rows(SymbolVar x) {
  return is_single(x) ? x.reshape(TensorShape{}) : with_trailing_axes(x, has_rank(x, 1) ? 1 : 0);
}

// The unusual forms go through float64, which holds any sum exactly.
SymbolVar integer_product(const ZeroedIntegers& a, const ZeroedIntegers& b) {
  if (has_rank(b.values, 2) && is_single(a.zero))
    return opr::IntegerMatrixMul::make(a.values, b.values, a.zero, b.zero);
  const auto real = [](SymbolVar x) { return Cast::make(x, DType::Float64); };
  const SymbolVar product =
      matmul(real(a.values) - real(by_rows(a.zero)), real(b.values) - real(b.zero));
  return Cast::make(Cast::make(product, DType::Int64), DType::Int32);
}

SymbolVar integer_convolution(OnnxNode& node, const ZeroedIntegers& x, const ZeroedIntegers& w) {
  opr::IntegerConvolution::Param param{.groups = node.integer("group", 1)};
  read_window(node, param);
  filter_shape(node, w.values);
  return opr::IntegerConvolution::make(x.values, w.values, x.zero, w.zero, param);
}

// From the sums of a QLinear operator, whose operands had these scales, to its output.
SymbolVar requantize(OnnxNode& node, SymbolVar sums, SymbolVar a_scale, SymbolVar b_scale,
                     size_t scale_index = 6) {
  const SymbolVar factor = widened(a_scale) * widened(b_scale) / widened(node.input(scale_index));
  return Quantize::make(Cast::make(sums, DType::Float32) * factor, factor.make_scalar(1),
                        node.input(scale_index + 1));
}

SymbolVar quantized_convolution(OnnxNode& node) {
  SymbolVar sums = integer_convolution(node, {node, 0, 2}, {node, 3, 5});
  const int rank = required_rank(node, node.input(3)) - 2;
  if (const SymbolVar bias = node.optional_input(8)) sums = sums + with_trailing_axes(bias, rank);
  return requantize(node, sums, node.input(1), with_trailing_axes(node.input(4), rank));
}

// The rest are ONNX Runtime's, whose tools write them.

SymbolVar quantized_gemm(OnnxNode& node) {
  const float alpha = node.real("alpha", 1);
  const bool transposes[] = {node.flag("transA"), node.flag("transB")};
  ZeroedIntegers operands[] = {{node, 0, 2}, {node, 3, 5}};
  for (size_t i = 0; i < 2; ++i) {
    expect_rank(operands[i].values, 2, i == 0 ? "input A" : "input B");
    if (transposes[i]) operands[i].values = opr::Transpose::make(operands[i].values, {1, 0});
  }
  SymbolVar sums = integer_product(operands[0], operands[1]);
  if (const SymbolVar bias = node.optional_input(6)) sums = sums + bias;
  if (node.optional_input(7))
    return requantize(node, sums, node.input(1) * alpha, node.input(4), 7);
  return Cast::make(sums, DType::Float32) * (node.input(1) * alpha * node.input(4));
}

SymbolVar scaled_product(const ZeroedIntegers& a, const ZeroedIntegers& b, SymbolVar scales,
                         SymbolVar bias) {
  const SymbolVar y = Cast::make(integer_product(a, b), scales.dtype()) * scales;
  return bias ? y + bias : y;
}

SymbolVar dynamic_product(OnnxNode& node) {
  const auto [bytes, scale, zero] = opr::DynamicQuantize::make(node.input(0));
  return scaled_product({bytes, zero}, {node, 1, 3}, scale * node.input(2), node.optional_input(4));
}

SymbolVar product_to_float(OnnxNode& node) {
  return scaled_product({node, 0, 4}, {node, 1, 5}, node.input(2) * node.input(3),
                        node.optional_input(6));
}

// The floats that an input stands for, with the scale and the zero point after it.
SymbolVar real_input(OnnxNode& node, size_t index) {
  const ZeroedIntegers x(node, index, index + 2);
  return opr::Dequantize::make(x.values, node.input(index + 1), x.zero);
}

// `y` in the type of the input `like`, with the scale at `index` and the zero point after it.
SymbolVar quantized_output(OnnxNode& node, SymbolVar y, size_t index, size_t like = 0) {
  return Quantize::make(y, node.input(index), ZeroedIntegers(node, like, index + 1).zero);
}

dnn::Format read_format(OnnxNode& node) {
  return node.flag("channels_last") ? dnn::Format::NHWC : dnn::Format::NCHW;
}

SymbolVar quantized_average(OnnxNode& node) {
  using Mode = opr::Pooling::Mode;
  opr::Pooling::Param param{
      .mode = node.flag("count_include_pad") ? Mode::Average : Mode::AverageExcludePadding,
      .format = read_format(node),
      .window = node.integers("kernel_shape"),
      .ceil_mode = node.flag("ceil_mode")};
  read_window(node, param);
  return quantized_output(node, opr::Pooling::make(real_input(node, 0), param), 3);
}

SymbolVar quantized_global_average(OnnxNode& node) {
  const dnn::Format format = read_format(node);
  return quantized_output(
      node, opr::global_pooling(real_input(node, 0), opr::Pooling::Mode::Average, format), 3);
}

SymbolVar quantized_concat(OnnxNode& node) {
  const int64_t axis = node.integer("axis");
  SymbolVarArray parts;
  for (size_t i = 2; node.optional_input(i); i += 3) parts.push_back(real_input(node, i));
  GRAFT_CHECK(!parts.empty(),
              "expected a tensor after the output's scale and zero point, got none");
  return quantized_output(node, opr::Concat::make(parts, axis), 0, 2);
}

SymbolVar quantized_softmax(OnnxNode& node) {
  const int64_t axis = node.integer("axis", -1);
  const bool flattens = node.integer("opset") < 13;
  const SymbolVar x = real_input(node, 0);
  if (!flattens) return quantized_output(node, opr::Softmax::make(x, {axis}), 3);
  const SymbolVar rows = as_matrix(x, normalize_axis(axis, required_rank(node, x)));
  return quantized_output(node, opr::reshape_like(opr::Softmax::make(rows, {1}), x), 3);
}

void add_onnx_runtimes(ConverterTable& table) {
  const auto add = [&](std::string_view type, SymbolVar (*convert)(OnnxNode&)) {
    table.add("com.microsoft", type, [=](OnnxNode& node) { return SymbolVarArray{convert(node)}; });
  };
  add("QuantizeLinear", quantize);
  add("DequantizeLinear", dequantize);
  add("QGemm", quantized_gemm);
  add("DynamicQuantizeMatMul", dynamic_product);
  add("MatMulIntegerToFloat", product_to_float);
  add("QLinearAveragePool", quantized_average);
  add("QLinearGlobalAveragePool", quantized_global_average);
  add("QLinearConcat", quantized_concat);
  add("QLinearSoftmax", quantized_softmax);
  add("QLinearAdd", [](OnnxNode& node) {
    return quantized_output(node, real_input(node, 0) + real_input(node, 3), 6);
  });
  add("QLinearMul", [](OnnxNode& node) {
    return quantized_output(node, real_input(node, 0) * real_input(node, 3), 6);
  });
  add("QLinearWhere", [](OnnxNode& node) {
    const SymbolVar y = opr::where(node.input(0), real_input(node, 1), real_input(node, 4));
    return quantized_output(node, y, 7, 1);
  });
  add("QLinearSigmoid",
      [](OnnxNode& node) { return quantized_output(node, opr::sigmoid(real_input(node, 0)), 3); });
  add("QLinearLeakyRelu", [](OnnxNode& node) {
    const opr::Elemwise::Param param{opr::Elemwise::Mode::LeakyRelu, node.real("alpha", 0.01F)};
    return quantized_output(node, opr::Elemwise::make({real_input(node, 0)}, param), 3);
  });
}

}  // namespace

void add_quantization(ConverterTable& table) {
  table.add("QuantizeLinear", quantize);
  table.add("DequantizeLinear", dequantize);
  table.add("DynamicQuantizeLinear", quantize_dynamically);
  table.add("ConvInteger",
            [](OnnxNode& node) { return integer_convolution(node, {node, 0, 2}, {node, 1, 3}); });
  table.add("MatMulInteger",
            [](OnnxNode& node) { return integer_product({node, 0, 2}, {node, 1, 3}); });
  table.add("QLinearConv", quantized_convolution);
  table.add("QLinearMatMul", [](OnnxNode& node) {
    return requantize(node, integer_product({node, 0, 2}, {node, 3, 5}), by_rows(node.input(1)),
                      node.input(4));
  });
  add_onnx_runtimes(table);
}

}  // namespace graft::serialization::onnx
