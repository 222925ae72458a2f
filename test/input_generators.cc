#include "graft/test/input_generators.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/error.h"

namespace graft::generators {
namespace {

void assign(HostTensorND& tensor, const std::vector<double>& values) {
  tensor.copy_from(HostTensorND::of(tensor.shape(), values).astype(tensor.dtype()));
}

// The nearest value on one side of `value` that is `gap` from all of `obstacles`, which are sorted.
double clear_of(double value, const std::vector<double>& obstacles, double gap, bool upward) {
  for (size_t i = 0; i < obstacles.size(); ++i) {
    const double obstacle = obstacles[upward ? i : obstacles.size() - 1 - i];
    if (std::abs(value - obstacle) < gap) value = upward ? obstacle + gap : obstacle - gap;
  }
  return value;
}

}  // namespace

void by_type(HostTensorND& tensor, Random& random) {
  if (is_floating(tensor.dtype())) {
    random.fill_normal(tensor);
  } else if (tensor.dtype() == DType::Bool) {
    random.fill_uniform(tensor, 0, 1);
  } else {
    random.fill_uniform(tensor, tensor.dtype() >= DType::Uint8 ? 0 : -100, 100);
  }
}

Generator normal(double mean, double deviation) {
  return [=](HostTensorND& tensor, Random& random) { random.fill_normal(tensor, mean, deviation); };
}

Generator uniform(double low, double high) {
  return [=](HostTensorND& tensor, Random& random) { random.fill_uniform(tensor, low, high); };
}

Generator away_from(std::vector<double> kinks, double gap, Generator base) {
  return [kinks = std::move(kinks), gap, base = std::move(base)](HostTensorND& tensor,
                                                                 Random& random) {
    std::vector<double> values;
    const auto is_clear = [&](double value) {
      return std::ranges::none_of(kinks, [&](double k) { return std::abs(value - k) < gap; });
    };
    for (int attempt = 0; values.size() < tensor.size(); ++attempt) {
      GRAFT_CHECK(attempt < 1000, "hardly any generated value is ", gap, " away from ", kinks);
      base(tensor, random);
      std::ranges::copy_if(tensor.to_vector<double>(), std::back_inserter(values), is_clear);
    }
    values.resize(tensor.size());
    assign(tensor, values);
  };
}

Generator distinct(double gap) {
  return [=](HostTensorND& tensor, Random& random) {
    const auto count = static_cast<int64_t>(tensor.size());
    const bool is_real = is_floating(tensor.dtype());
    const int64_t negatives = tensor.dtype() >= DType::Uint8 ? 0 : count / 2;
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) {
      const auto rung = static_cast<double>(i - negatives + (i < negatives ? 0 : 1));
      values[i] = is_real ? gap * (1.5 * rung + random.uniform(-0.2, 0.2)) : std::ceil(gap) * rung;
      std::swap(values[i], values[random.integer(0, i)]);
    }
    assign(tensor, values);
  };
}

void separate(HostTensorND& tensor, const HostTensorND& other, double gap) {
  std::vector<double> obstacles = other.to_vector<double>();
  std::ranges::sort(obstacles);
  std::vector<double> values = tensor.to_vector<double>();
  for (double& value : values) {
    const double above = clear_of(value, obstacles, gap, true);
    const double below = clear_of(value, obstacles, gap, false);
    value = above - value <= value - below ? above : below;
  }
  assign(tensor, values);
}

}  // namespace graft::generators
