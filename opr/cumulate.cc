#include "graft/opr/cumulate.h"

#include <cmath>

#include "graft/dnn/range.h"
#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/integer_lists.h"

namespace graft::opr {
namespace {

// Far above any size that can be allocated, and far below overflow.
constexpr int64_t longest_range = int64_t{1} << 48;

Dim integer_count(const Dim& start, const Dim& limit, const Dim& step) {
  GRAFT_CHECK(step != 0, "expected a step other than 0");
  if (!step.is_known()) return {};
  const bool rises = step.value() > 0;
  const Dim distance = rises ? limit - start : start - limit;
  const Dim stride = rises ? step : Dim(0) - step;
  if (distance.is_known() && distance.value() <= 0) return 0;
  const Dim count = distance.is_never_negative() ? (distance + (stride - 1)) / stride : Dim();
  GRAFT_CHECK(count.is_known() || !start.is_known() || !limit.is_known(),
              "expected a range that can be counted, got one from ", start, " to ", limit);
  return count;
}

Dim real_count(const Inference& inputs) {
  std::array<double, 3> numbers{};
  for (size_t i = 0; i < 3; ++i) {
    if (inputs.tensor(i) == nullptr) return {};
    numbers[i] = inputs.tensor(i)->to_vector<double>()[0];
  }
  const auto [start, limit, step] = numbers;
  // Subtracting in the inputs' own precision gives the count that other runtimes find.
  const double distance =
      inputs.dtype(0) == DType::Float64 ? limit - start : static_cast<float>(limit - start);
  const double count = std::ceil(distance / step);
  GRAFT_CHECK(step != 0 && count <= longest_range,
              "expected a range that can be counted, got one from ", start, " to ", limit, " by ",
              step);
  return static_cast<int64_t>(std::max(count, 0.0));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Range);

SymbolVar Range::make(SymbolVar start, SymbolVar limit, SymbolVar step,
                      const OperatorNodeConfig& config) {
  return insert({start, limit, step}, {}, config).output();
}

std::vector<TensorType> Range::infer(const Inference& inputs) const {
  const DType dtype = inputs.common_dtype();
  if (!is_floating(dtype)) {
    return {{dtype,
             {integer_count(single_integer(inputs, 0, "the start"),
                            single_integer(inputs, 1, "the limit"),
                            single_integer(inputs, 2, "the step"))}}};
  }
  for (size_t i = 0; i < 3; ++i) expect_one_element(inputs, i, "a bound or step");
  return {{dtype, {real_count(inputs)}}};
}

Values Range::infer_values(const Inference& inputs) const {
  const Dim start = single_integer(inputs, 0, "the start");
  const Dim step = single_integer(inputs, 2, "the step");
  std::vector<Dim> values(infer(inputs)[0].shape[0].value());
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + step * i;
  return values;
}

Implementation Range::bind(const Binder& binder) const {
  const HostTensorND& start = binder.value(0);
  const HostTensorND& step = binder.value(2);
  return binder.kernel<dnn::Range>({start.to_vector<int64_t>()[0], step.to_vector<int64_t>()[0],
                                    start.to_vector<double>()[0], step.to_vector<double>()[0]});
}

SymbolVar arange(SymbolVar count) {
  return Range::make(count.make_scalar(0), count, count.make_scalar(1));
}

GRAFT_REGISTER_OPERATOR(Cumulate);

SymbolVar Cumulate::make(SymbolVar x, SymbolVar axis, const Param& param,
                         const OperatorNodeConfig& config) {
  return insert({x, axis}, param, config).output();
}

std::vector<TensorType> Cumulate::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) != DType::Bool, "expected numbers, got ", inputs.type(0));
  const Dim axis = single_integer(inputs, 1, "the axis");
  if (axis.is_known() && inputs.shape(0).has_rank())
    normalize_axis(axis.value(), inputs.shape(0).rank());
  return {inputs.type(0)};
}

Implementation Cumulate::bind(const Binder& binder) const {
  return binder.kernel<dnn::Cumulate>({param(), binder.value(1).to_vector<int64_t>()[0]});
}

// A product's gradient divides each factor out again. The first zero is replaced by 1 for that, and
// nothing depends on the factors after it.
std::optional<SymbolVar> Cumulate::grad(const GradQuery& query) const {
  const SymbolVar x = query.input(0);
  const SymbolVar axis = query.input(1);
  const auto sum_back = [&](SymbolVar terms) {
    return make(terms, axis, {.exclusive = param().exclusive, .reverse = !param().reverse});
  };
  const SymbolVar g = query.output_grad();
  if (!param().product) return sum_back(g);
  const SymbolVar is_zero = equal(x, 0);
  const SymbolVar zeros =
      make(Cast::make(is_zero, DType::Int64), axis, {.reverse = param().reverse});
  const SymbolVar is_first = Elemwise::make({is_zero, equal(zeros, 1)}, Elemwise::Mode::And);
  const SymbolVar one = x.make_scalar(1);
  return where(is_first, sum_back(g * make(where(is_first, one, x), axis, param())),
               sum_back(g * query.output()) / where(is_zero, one, x));
}

}  // namespace graft::opr
