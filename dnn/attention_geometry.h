// Attention's sizes and strides, in the one form that its algorithms read.
#pragma once

#include "graft/dnn/attention.h"
#include "graft/dnn/element.h"

namespace graft::dnn {

/// One matrix for each head, where the heads are all that the leading axes count.
struct HeadMatrices {
  explicit HeadMatrices(const TensorLayout& layout, int64_t offset = 0)
      : heads(layout),
        first(offset),
        row(layout.stride[layout.ndim - 2]),
        column(layout.stride[layout.ndim - 1]) {
    heads.ndim -= 2;
  }

  int64_t at(int64_t head, int64_t i = 0, int64_t j = 0) const {
    return first + offset_of(heads, head) + i * row + j * column;
  }

  TensorLayout heads;
  int64_t first;
  int64_t row;
  int64_t column;
};

struct AttentionGeometry {
  AttentionGeometry(const Attention::Param& param, const Problem& problem)
      : q(problem.inputs[0], param.query_offset),
        k(problem.inputs[1], param.key_offset),
        v(problem.inputs[2], param.value_offset),
        y(problem.outputs[0]),
        heads(y.heads.product(0, y.heads.ndim)),
        queries(problem.inputs[0][y.heads.ndim]),
        keys(problem.inputs[1][y.heads.ndim]),
        depth(problem.inputs[0][y.heads.ndim + 1]),
        width(problem.inputs[2][y.heads.ndim + 1]) {
    for (size_t i = Attention::first_mask; i < problem.inputs.size(); ++i) {
      masks.emplace_back(problem.inputs[i]);
    }
  }

  double flops() const {
    return 2 * static_cast<double>(heads * queries) * static_cast<double>(keys) *
           static_cast<double>(depth + width);
  }

  HeadMatrices q;
  HeadMatrices k;
  HeadMatrices v;
  HeadMatrices y;
  std::vector<HeadMatrices> masks;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  /// The lengths of a query or a key, and of a value.
  int64_t depth;
  int64_t width;
};

}  // namespace graft::dnn
