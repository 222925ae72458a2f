#include "graft/graph/inference.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/graph/memory.h"

namespace graft {

Values Inference::values(size_t input) const {
  const Facts& facts = *inputs_[input];
  GRAFT_CHECK(is_integer(facts.type.dtype), "expected input ", input, " to hold integers, got ",
              facts.type);
  if (facts.tensor != nullptr && facts.tensor->size() > max_tracked_values) {
    check_available(facts.tensor->size() * sizeof(Dim));
  }
  if (facts.tensor != nullptr && facts.type.dtype == DType::Int64) {
    const auto* numbers = facts.tensor->ptr<int64_t>();
    return std::vector<Dim>(numbers, numbers + facts.tensor->size());
  }
  if (facts.tensor != nullptr) {
    const std::vector<int64_t> numbers = facts.tensor->to_vector<int64_t>();
    return std::vector<Dim>(numbers.begin(), numbers.end());
  }
  if (facts.values) return facts.values;
  const Dim count = facts.type.shape.nr_elements();
  if (!count.is_known() || count.value() > max_tracked_values) return std::nullopt;
  return std::vector<Dim>(count.value());
}

std::optional<std::vector<int64_t>> Inference::integers(size_t input) const {
  const Values dims = values(input);
  if (!dims || !std::ranges::all_of(*dims, &Dim::is_known)) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim& dim : *dims) numbers.push_back(dim.value());
  return numbers;
}

Shape Inference::as_shape(size_t input) const {
  const Dim rank = shape(input).with_rank(1, "the list of sizes")[0];
  GRAFT_CHECK(!rank.is_known() || rank.value() <= max_rank, "expected at most ", max_rank,
              " sizes, got ", rank);
  Values sizes = values(input);
  return sizes ? Shape(std::move(*sizes)) : Shape::unknown();
}

DType Inference::common_dtype(size_t first, size_t last) const {
  for (size_t i = first + 1; i < std::min(last, nr_inputs()); ++i) {
    GRAFT_CHECK(dtype(i) == dtype(first), "expected inputs of one type, got ", type(first), " and ",
                type(i));
  }
  return dtype(first);
}

DType Inference::common_float_dtype(size_t first, size_t last) const {
  GRAFT_CHECK(is_floating(dtype(first)), "expected a floating-point input, got ", type(first));
  return common_dtype(first, last);
}

}  // namespace graft
