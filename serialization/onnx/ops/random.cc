// Dropout and the random operators.
#include "graft/opr/random.h"

#include <bit>
#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/softmax.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Cast;

// A node without a seed takes one from its place in the graph, so that runs can be repeated.
uint32_t default_seed(const OnnxNode& node) {
  return static_cast<uint32_t>(node.graph().nodes().size()) * 0x9E3779B9U;
}

SymbolVar draw(OnnxNode& node, SymbolVar shape, DType dtype, bool normal = false) {
  const float given = node.real("seed", 0);
  const bool is_whole = given >= 0 && given < 0x1p32F && given == std::floor(given);
  const uint32_t seed = is_whole ? static_cast<uint32_t>(given) : std::bit_cast<uint32_t>(given);
  return opr::RandomTensor::make(shape, {normal, node.has("seed") ? seed : default_seed(node),
                                         is_half(dtype) ? DType::Float32 : dtype});
}

SymbolVar random_tensor(OnnxNode& node, bool normal) {
  const bool has_model = node.op_type().ends_with("Like");
  const double offset = node.real(normal ? "mean" : "low", 0);
  const double scale = normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  const DType dtype = node.dtype("dtype", has_model ? node.input(0).dtype() : DType::Float32);
  const SymbolVar shape =
      has_model ? node.input(0).symshape() : opr::integers(node.graph(), node.integers("shape"));
  return Cast::make(draw(node, shape, dtype, normal) * scale + offset, dtype);
}

SymbolVar bernoulli(OnnxNode& node) {
  const SymbolVar p = widened(node.input(0));
  return Cast::make(draw(node, p.symshape(), p.dtype()) < p,
                    node.dtype("dtype", node.input(0).dtype()));
}

// A draw's class is the number of cumulative probabilities that it has passed.
SymbolVar multinomial(OnnxNode& node) {
  const DType dtype = node.dtype("dtype", DType::Int32);
  const int64_t samples = node.integer("sample_size", 1);
  const SymbolVar x = Cast::make(node.input(0), DType::Float64);
  expect_rank(x, 2, "the input");
  const SymbolVar sums = opr::Unsqueeze::make(
      opr::Cumulate::make(opr::Softmax::make(x), opr::integers(node.graph(), {1})),
      std::vector<int64_t>{1});
  const SymbolVar draws =
      draw(node, size_list(node.graph(), {size_of_axis(x, 0), samples, 1}), x.dtype());
  return opr::reduce_sum(Cast::make(sums <= draws * opr::reduce_max(sums, {2}, true), dtype), {2});
}

SymbolVarArray dropout(OnnxNode& node) {
  node.ignore("is_test");
  const auto seed = static_cast<uint32_t>(node.integer("seed", default_seed(node)));
  SymbolVar ratio = node.optional_input(1);
  if (is_absent(ratio)) ratio = opr::scalar(node.graph(), node.real("ratio", 0.5));
  bool training = false;
  if (const SymbolVar mode = node.optional_input(2); !is_absent(mode)) {
    const std::optional<HostTensorND> known = known_value(mode);
    training = !known || known->to_vector<double>()[0] != 0;
    if (!known) ratio = opr::where(mode, ratio, ratio.make_scalar(0));
  }
  const SymbolVarArray outputs = opr::Dropout::make(node.input(0), ratio, {training, seed});
  return {outputs[0], Cast::make(outputs[1], node.opset() < 10 ? outputs[0].dtype() : DType::Bool)};
}

}  // namespace

void add_random(ConverterTable& table) {
  table.add("Bernoulli", bernoulli);
  table.add("Dropout", dropout);
  table.add("Multinomial", multinomial);
  for (const char* name : {"RandomNormal", "RandomNormalLike"})
    table.add(name, [](OnnxNode& node) { return random_tensor(node, true); });
  for (const char* name : {"RandomUniform", "RandomUniformLike"})
    table.add(name, [](OnnxNode& node) { return random_tensor(node, false); });
}

}  // namespace graft::serialization::onnx
