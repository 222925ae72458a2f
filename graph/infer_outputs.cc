#include "graft/graph/infer_outputs.h"

#include <algorithm>

#include "graft/graph/hash.h"
#include "graft/graph/weight.h"

namespace graft {
namespace {

void check_shape(const Shape& shape) {
  if (!shape.has_rank()) return;
  GRAFT_CHECK(shape.rank() <= max_rank, "expected a rank of at most ", max_rank, ", got ", shape);
  // With this bound on the sizes that are known, no rule or pass overflows by multiplying them.
  TensorShape known;
  for (const Dim& dim : shape.dims()) {
    if (!dim.is_known()) continue;
    GRAFT_CHECK(dim.value() >= 0, "the shape ", shape, " has a negative size");
    known.push_back(dim.value());
  }
  known.total_nr_elems();
}

// Values are tracked as int64, so a narrower type's wrapping would go unnoticed.
bool can_hold(DType dtype, const std::vector<Dim>& values) {
  return dtype == DType::Int64 || std::ranges::all_of(values, [](const Dim& dim) {
           return !dim.is_known() || dim.value() == static_cast<int32_t>(dim.value());
         });
}

Values tracked_values(const Operator& op, const Inference& inference, const TensorType& type) {
  if ((type.dtype != DType::Int64 && type.dtype != DType::Int32) || !type.shape.is_known()) {
    return std::nullopt;
  }
  const size_t count = type.shape.known().total_nr_elems();
  if (count > max_tracked_values) return std::nullopt;
  Values values = op.infer_values(inference);
  return values && values->size() == count && can_hold(type.dtype, *values) ? values : std::nullopt;
}

}  // namespace

std::vector<Facts> infer_outputs(const Operator& op, std::span<const Facts* const> inputs,
                                 std::optional<uint64_t> symbol_seed) {
  const Inference inference(inputs);
  std::vector<Facts> outputs;
  for (TensorType& type : op.infer(inference)) {
    check_shape(type.shape);
    if (symbol_seed && !type.shape.is_known()) {
      type.shape = type.shape.or_symbols(hash_combine(*symbol_seed, outputs.size()));
    }
    outputs.push_back({std::move(type)});
  }
  GRAFT_CHECK(!outputs.empty(), "the shape rule gave no outputs");
  outputs[0].values = tracked_values(op, inference, outputs[0].type);
  if (const Source* source = op.source(); source && source->kind == Source::Kind::Constant) {
    outputs[0].tensor = &source->weight->value();
  }
  return outputs;
}

}  // namespace graft
