// Deciding whether two tensors agree, and saying where they do not.
#pragma once

#include <optional>
#include <string>

#include "graft/graph/tensor.h"

namespace graft {

/// How far an element may be from the expected one. The terms add up. The default is exact.
struct Tolerance {
  double absolute = 0;
  /// Times the expected element's magnitude.
  double relative = 0;
  /// Times the largest finite magnitude in the expected tensor.
  double of_largest = 0;
  /// Times max(1, min(|expected|, |actual|)): absolute for small values and relative for large
  /// ones.
  double mixed = 0;
};

/// What `compare` finds.
struct Comparison {
  /// Names the first differing type or shape, or else the worst element, its index and both values.
  /// Empty if the tensors agree.
  std::optional<std::string> mismatch;
  /// The largest absolute difference.
  double largest_error = 0;
  /// The largest finite magnitude in the expected tensor.
  double largest_expected = 0;
};

/// Integers and booleans must be equal. NaN agrees only with NaN, and an infinity only with itself.
Comparison compare(const HostTensorND& expected, const HostTensorND& actual,
                   const Tolerance& tolerance = {});

}  // namespace graft
