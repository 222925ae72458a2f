#include "graft/graph/comparison.h"

#include <cmath>
#include <limits>

#include "graft/dnn/element.h"
#include "graft/dnn/text.h"

namespace graft {
namespace {

TensorShape index_of(const TensorShape& shape, int64_t flat) {
  TensorShape index = shape;
  for (int axis = shape.ndim - 1; axis >= 0; --axis) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

std::string element_text(const HostTensorND& tensor, size_t i) {
  return visit_dtype(tensor.dtype(), [&]<class T>() {
    using Printed = std::conditional_t<is_half(dtype_of<T>), float, T>;
    return cat(static_cast<Printed>(tensor.ptr<T>()[i]));
  });
}

double difference(double expected, double actual) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  const bool finite = std::isfinite(expected) && std::isfinite(actual);
  return finite ? std::abs(expected - actual) : std::numeric_limits<double>::infinity();
}

double allowance(const Tolerance& tolerance, double expected, double actual, double largest) {
  if (!std::isfinite(expected) || !std::isfinite(actual)) return 0;
  return tolerance.absolute + tolerance.relative * std::abs(expected) +
         tolerance.of_largest * largest +
         tolerance.mixed * std::max(1.0, std::min(std::abs(expected), std::abs(actual)));
}

struct Differences {
  size_t count = 0;
  size_t worst = 0;
  double worst_excess = 0;
};

template <class T>
Differences find_differences(std::span<const T> expected, const T* actual,
                             const Tolerance& tolerance, Comparison& result) {
  for (const T& element : expected) {
    const double magnitude = std::abs(dnn::convert<double>(element));
    if (std::isfinite(magnitude) && magnitude > result.largest_expected) {
      result.largest_expected = magnitude;
    }
  }
  Differences found;
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto a = dnn::convert<double>(expected[i]);
    const auto b = dnn::convert<double>(actual[i]);
    double error = difference(a, b);
    double allowed = 0;
    if constexpr (is_floating(dtype_of<T>)) {
      allowed = allowance(tolerance, a, b, result.largest_expected);
    } else if (expected[i] != actual[i]) {
      error = std::max(error, 1.0);  // Doubles cannot tell large integers apart.
    }
    result.largest_error = std::max(result.largest_error, error);
    if (error <= allowed) continue;
    ++found.count;
    if (error - allowed > found.worst_excess) found = {found.count, i, error - allowed};
  }
  return found;
}

}  // namespace

Comparison compare(const HostTensorND& expected, const HostTensorND& actual,
                   const Tolerance& tolerance) {
  Comparison result;
  if (expected.layout() != actual.layout()) {
    result.mismatch = cat("expected ", expected.layout(), ", got ", actual.layout());
    result.largest_error = std::numeric_limits<double>::infinity();
    return result;
  }
  const Differences found = visit_dtype(expected.dtype(), [&]<class T>() {
    return find_differences<T>({expected.ptr<T>(), expected.size()}, actual.ptr<T>(), tolerance,
                               result);
  });
  if (found.count > 0) {
    result.mismatch = cat(
        "at index ", index_of(expected.shape(), static_cast<int64_t>(found.worst)), " expected ",
        element_text(expected, found.worst), ", got ", element_text(actual, found.worst), " (",
        found.count, " of ", expected.size(), " elements differ)");
  }
  return result;
}

}  // namespace graft
