// Choosing elements where the data decides how many, so that each function gives a list.
#pragma once

#include <vector>

#include "graft/dnn/layout.h"

namespace graft::dnn {

/// The coordinates of the true elements of a bool tensor, as a [rank, count] matrix. Rank 0 is
/// taken for rank 1.
std::vector<int64_t> true_coordinates(const TensorView& mask);

struct DistinctRows {
  /// Where each distinct row first occurs.
  std::vector<int64_t> firsts;
  /// For each row, its place among the distinct ones.
  std::vector<int64_t> inverse;
  std::vector<int64_t> counts;
};

/// Compares the slices along axis 0, which come in ascending order if `sorted` and otherwise as
/// they first occur. All NaNs are equal. It takes no 16-bit floats.
DistinctRows distinct_rows(const TensorView& x, bool sorted);

struct Suppression {
  int64_t most_per_class = 0;
  /// A box is dropped if its intersection over union with a better one is above this.
  float overlap = 0;
  /// Only scores above this count.
  float score = 0;
};

/// Greedy non-maximum suppression of float32 [batch, box, 4] pairs of opposite corners by [batch,
/// class, box] scores. Gives the batch, the class and the box of each one kept.
std::vector<int64_t> suppress_boxes(const TensorView& boxes, const TensorView& scores,
                                    const Suppression& limits, int threads);

}  // namespace graft::dnn
