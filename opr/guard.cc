#include "graft/opr/guard.h"

#include "graft/graph/registry.h"

namespace graft::opr {
namespace {

std::optional<int64_t> only_integer(const Inference& inputs, size_t input) {
  const TensorType& type = inputs.type(input);
  GRAFT_CHECK(is_integer(type.dtype) && !differ(type.shape.nr_elements(), 1), "expected input ",
              input, " to be one integer, got ", type);
  const auto values = inputs.integers(input);
  return values ? std::optional(values->at(0)) : std::nullopt;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Guard);

SymbolVar Guard::make(SymbolVar x, SymbolVar value, SymbolVar low, SymbolVar high,
                      const Param& param, const OperatorNodeConfig& config) {
  return insert({x, value, low, high}, param, config).output();
}

std::vector<TensorType> Guard::infer(const Inference& inputs) const {
  const auto value = only_integer(inputs, 1);
  const auto low = only_integer(inputs, 2);
  const auto high = only_integer(inputs, 3);
  if (value && low && high && (*value < *low || *value > *high)) {
    const std::string what = printable(param().what);
    GRAFT_CHECK(*low <= *high, "nothing can be ", what, ", got ", *value);
    fail("expected ", what, " to be ",
         *low == *high ? cat(*low) : cat("from ", *low, " to ", *high), ", got ", *value);
  }
  return {inputs.type(0)};
}

}  // namespace graft::opr
