// An elementwise function on consecutive elements, which is what whole kernels are made of.
#pragma once

#include "graft/dnn/elemwise.h"

namespace graft::dnn {

/// Every operand and the result have one type: Where's condition and a comparison's result are 0 or
/// 1 in it. The output may be an input.
struct ElemwiseRun {
  /// An input that repeats one value holds it this many times, which fills any vector.
  static constexpr int64_t repeat_length = 16;
  static constexpr int64_t consecutive = -1;
  static constexpr int64_t repeated = 0;

  std::array<const void*, 3> inputs{};
  /// Element i is read at `i & mask`, so that one loop serves both kinds of input.
  std::array<int64_t, 3> masks{consecutive, consecutive, consecutive};
  void* output = nullptr;
  int64_t count = 0;
  float alpha = 0;
  float beta = 0;
};

using ElemwiseFunction = void (*)(const ElemwiseRun&);

/// The definition of `mode` on float64, int64, uint64 or bool; null if it does not take the type.
ElemwiseFunction scalar_function(Elemwise::Mode mode, DType dtype);

}  // namespace graft::dnn
