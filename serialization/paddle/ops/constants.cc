// The operators that make a tensor from their attributes, or from a few numbers.
#include <charconv>

#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/opr/slice.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using opr::Cast;
using opr::ImmutableTensor;

// The legacy format's `value` is a float32, so the exact number is also there as text.
SymbolVar fill_value(Node& node, DType dtype) {
  const std::string text = node.has_input("value") ? "" : node.text("str_value", "");
  if (text.empty()) return node.number("value", dtype, 0);
  const auto parses = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size();
  };
  if (int64_t integer = 0; parses(integer)) {
    return ImmutableTensor::adopt(node.graph(),
                                  HostTensorND::of<int64_t>({}, {integer}).astype(dtype));
  }
  double real = 0;
  GRAFT_CHECK(parses(real), "expected a number as 'str_value', got ", quote(text));
  return ImmutableTensor::adopt(node.graph(), HostTensorND::full({}, real, dtype));
}

SymbolVar fill_constant(Node& node) {
  const SymbolVar filled =
      fill_value(node, node.dtype("dtype", DType::Float32)).broadcast(node.list("shape"));
  const auto small = known_value(filled);
  return small ? ImmutableTensor::adopt(node.graph(), *small) : filled;
}

SymbolVar fill_like_batch(Node& node) {
  const SymbolVar shape = node.list("shape");
  const int axis = normalize_axis(node.integer("output_dim_idx", 0),
                                  static_cast<int>(node.integers("shape").size()));
  const SymbolVar batch = size_of_axis(node.input("Input"), node.integer("input_dim_idx", 0));
  return fill_value(node, node.dtype("dtype", DType::Float32))
      .broadcast(size_list(node.graph(), {opr::Slice::make(shape, {{.end = axis}}), batch,
                                          opr::Slice::make(shape, {{.start = axis + 1}})}));
}

SymbolVar assign_value(Node& node) {
  HostTensorND values;
  for (const char* name :
       {"values", "fp32_values", "fp64_values", "int32_values", "int64_values", "bool_values"}) {
    if (values.empty()) values = node.constant(name);
  }
  const TensorShape shape(node.integers("shape"));
  return ImmutableTensor::adopt(node.graph(),
                                values.astype(node.dtype("dtype", DType::Float32)).reshaped(shape));
}

SymbolVar range(Node& node) {
  const DType dtype = node.dtype("dtype", node.input("Start").dtype());
  return opr::Range::make(node.number("Start", dtype), node.number("End", dtype),
                          node.number("Step", dtype));
}

SymbolVar linspace(Node& node) {
  const SymbolVar count = node.number("Num", DType::Int64);
  const SymbolVar start = node.number("Start", DType::Float64);
  const SymbolVar step = (node.number("Stop", DType::Float64) - start) /
                         Cast::make(opr::max(count - 1, 1), DType::Float64);
  return Cast::make(start + Cast::make(opr::arange(count), DType::Float64) * step,
                    node.dtype("dtype", DType::Float32));
}

SymbolVar eye(Node& node) {
  const SymbolVar rows = node.number("num_rows", DType::Int64);
  const SymbolVar columns = node.number("num_columns", DType::Int64, -1);
  const SymbolVar across = opr::arange(opr::where(columns < 0, rows, columns));
  return Cast::make(opr::equal(with_trailing_axes(opr::arange(rows), 1), across),
                    node.dtype("dtype", DType::Float32));
}

}  // namespace

void add_constants(ConverterTable& table) {
  table.add("assign_value", assign_value);
  table.add("eye", eye);
  table.add("fill_any_like", [](Node& node) {
    return opr::broadcast_like(fill_value(node, node.dtype("dtype", node.input().dtype())),
                               node.input());
  });
  table.add("fill_constant", fill_constant);
  table.add("fill_constant_batch_size_like", fill_like_batch);
  table.add("fill_zeros_like", [](Node& node) { return opr::zeros_like(node.input()); });
  table.add("full_int_array",
            [](Node& node) { return node.list("value", node.dtype("dtype", DType::Int64)); });
  table.add("linspace", linspace);
  table.add("range", range);
}

}  // namespace graft::serialization::paddle
