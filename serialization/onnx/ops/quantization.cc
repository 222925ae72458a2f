// Quantizing and dequantizing, and the products of integers, which are exact.
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/matmul.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"
#include "graft/serialization/onnx/ops/sliding_windows.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;
using opr::Quantize;

Quantize::Param read_param(OnnxNode& node) {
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
  const Quantize::Param param = read_param(node);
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
  const Quantize::Param param = read_param(node);
  const SymbolVar scale = node.input(1);
  const DType dtype = dtype_or(node, "output_dtype", scale.dtype());
  return Cast::make(
      opr::Dequantize::make(node.input(0), dtype == scale.dtype() ? scale : widened(scale),
                            zero_point(node, node.input(0).dtype()), param),
      dtype);
}

// A tensor of zeros gets the scale 1.
SymbolVarArray quantize_dynamically(OnnxNode& node) {
  const SymbolVar x = node.input(0);
  const SymbolVar low = opr::min(opr::reduce_min(x), 0);
  const SymbolVar span = opr::max(opr::reduce_max(x), 0) - low;
  const SymbolVar scale = opr::where(opr::equal(span, 0), x.make_scalar(1), span / 255);
  const SymbolVar zero = Quantize::make(-low, scale, opr::scalar(node.graph(), 0, DType::Uint8));
  return {Quantize::make(x, scale, zero), scale, zero};
}

// An operand of a product, with its zero points.
struct Integers {
  Integers(OnnxNode& node, size_t index, size_t zero_index)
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
SymbolVar integer_product(const Integers& a, const Integers& b) {
  if (has_rank(b.values, 2) && is_single(a.zero))
    return opr::IntegerMatrixMul::make(a.values, b.values, a.zero, b.zero);
  const auto real = [](SymbolVar x) { return Cast::make(x, DType::Float64); };
  const SymbolVar product =
      matmul(real(a.values) - real(by_rows(a.zero)), real(b.values) - real(b.zero));
  return Cast::make(Cast::make(product, DType::Int64), DType::Int32);
}

// Windows [image, window, tap, channel] times a filter [tap, channel, output channel].
SymbolVar multiply_groups(SymbolVar windows, SymbolVar filter, const Integers& x, const Integers& w,
                          int64_t groups) {
  const auto product = [&](SymbolVar a, SymbolVar b, SymbolVar zeros) {
    return opr::IntegerMatrixMul::make(reshape_to(a, {sizes_of(a, 0, 2), size_product(a, 2)}),
                                       as_matrix(b, 2), x.zero, zeros);
  };
  if (groups == 1) return product(windows, filter, w.zero);
  if (const Shape& shape = w.values.type().shape; shape[0] == groups && shape[1] == 1) {
    const auto wide = [](SymbolVar values) { return Cast::make(values, DType::Int32); };
    return opr::reduce_sum(
        (wide(windows) - wide(x.zero)) * (wide(as_matrix(filter, 1)) - wide(w.zero)), {2});
  }
  const auto split = [&](SymbolVar whole) {
    return opr::Split::make(whole, {}, {.axis = -1, .count = groups});
  };
  const SymbolVarArray filters = split(filter);
  const SymbolVarArray zeros = split(w.zero.broadcast(size_of_axis(filter, 2)));
  SymbolVarArray parts = split(windows);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = product(parts[i], filters[i], zeros[i]);
  return opr::Concat::make(parts, -1);
}

SymbolVar integer_convolution(OnnxNode& node, const Integers& x, const Integers& w) {
  const int64_t groups = node.integer("group", 1);
  const int rank = required_rank(node, w.values) - 2;
  const SlidingWindows windows(node, rank, sizes_of(x.values, 2), sizes_of(w.values, 2));
  const Shape filter = filter_shape(node, w.values);
  const Dim channels = x.values.type().shape.with_rank(rank + 2, "the input")[1];
  GRAFT_CHECK(groups >= 1 && !differ(channels, filter[1] * groups) &&
                  !differ(filter[0] / groups * groups, filter[0]),
              "expected a filter for ", channels, " channels in ", groups, " groups, got ", filter);
  const auto rows = [](SymbolVar image) {
    return reshape_to(image, {sizes_of(image, 0, 2), size_product(image, 2)});
  };
  const SymbolVar padded = opr::Pad::make(x.values, windows.pads(), x.zero,
                                          opr::integers(node.graph(), axis_range(2, rank + 2)));
  const SymbolVar gathered =
      opr::Gather::make(opr::Transpose::make(rows(padded), {0, 2, 1}), windows.offsets(), 1);
  const SymbolVar y =
      multiply_groups(gathered, opr::Transpose::make(rows(w.values), {2, 1, 0}), x, w, groups);
  return reshape_to(opr::Transpose::make(y, {0, 2, 1}),
                    {size_of_axis(x.values, 0), size_of_axis(w.values, 0), windows.counts()});
}

// From the sums of a QLinear operator, whose operands had these scales, to its output.
SymbolVar requantize(OnnxNode& node, SymbolVar sums, SymbolVar a_scale, SymbolVar b_scale) {
  const SymbolVar factor = widened(a_scale) * widened(b_scale) / widened(node.input(6));
  return Quantize::make(Cast::make(sums, DType::Float32) * factor, factor.make_scalar(1),
                        node.input(7));
}

SymbolVar quantized_convolution(OnnxNode& node) {
  SymbolVar sums = integer_convolution(node, {node, 0, 2}, {node, 3, 5});
  const int rank = required_rank(node, node.input(3)) - 2;
  if (const SymbolVar bias = node.optional_input(8)) sums = sums + with_trailing_axes(bias, rank);
  return requantize(node, sums, node.input(1), with_trailing_axes(node.input(4), rank));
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
}

}  // namespace graft::serialization::onnx
