// The operators that make a tensor from their attributes, or from a few numbers.
#include <numbers>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;

template <class T>
HostTensorND list(const std::vector<T>& values) {
  return HostTensorND::of({values.size()}, values);
}

HostTensorND constant_value(OnnxNode& node) {
  if (node.has("value_float")) return HostTensorND::of<float>({}, {node.real("value_float")});
  if (node.has("value_int")) return HostTensorND::of<int64_t>({}, {node.integer("value_int")});
  if (node.has("value_floats")) return list(node.reals("value_floats"));
  if (node.has("value_ints")) return list(node.integers("value_ints"));
  if (node.has("value_string") || node.has("value_strings")) node.unsupported("with strings");
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

SymbolVar constant_of_shape(OnnxNode& node) {
  const HostTensorND value = node.has("value") ? node.tensor("value") : HostTensorND::zeros({});
  GRAFT_CHECK(value.size() == 1, "expected a value of one element, got ", value.layout());
  return opr::ImmutableTensor::make(node.graph(), value.reshaped({})).broadcast(node.input(0));
}

SymbolVar eye_like(OnnxNode& node) {
  const SymbolVar x = node.input(0);
  const DType dtype = node.dtype("dtype", x.dtype());
  const SymbolVar diagonal = opr::integers(node.graph(), {node.integer("k", 0)});
  expect_rank(x, 2, "the input");
  return Cast::make(opr::equal(places_along(node, x, 1) - places_along(node, x, 0), diagonal),
                    dtype);
}

// a0 - a1 cos(t) + a2 cos(2 t), where t goes once around the circle.
SymbolVar cosine_window(OnnxNode& node, double a0, double a1, double a2) {
  const DType dtype = node.dtype("output_datatype", DType::Float32);
  const bool periodic = node.flag("periodic", true);
  const SymbolVar size = Cast::make(node.input(0).reshape(TensorShape{}), DType::Float64);
  const SymbolVar angle = opr::arange(size) * (2 * std::numbers::pi / (periodic ? size : size - 1));
  return Cast::make(a0 - a1 * opr::cos(angle) + a2 * opr::cos(angle * 2), dtype);
}

}  // namespace

void add_constants(ConverterTable& table) {
  table.add("Constant", [](OnnxNode& node) { return node.weight(constant_value(node)); });
  table.add("ConstantOfShape", constant_of_shape);
  table.add("EyeLike", eye_like);
  table.add("Range", [](OnnxNode& node) {
    return opr::Range::make(node.input(0), node.input(1), node.input(2));
  });
  table.add("BlackmanWindow", [](OnnxNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); });
  table.add("HammingWindow",
            [](OnnxNode& node) { return cosine_window(node, 25.0 / 46, 21.0 / 46, 0); });
  table.add("HannWindow", [](OnnxNode& node) { return cosine_window(node, 0.5, 0.5, 0); });
}

}  // namespace graft::serialization::onnx
