#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Floats in rows that start `stride` elements apart. Neither size is 0.
struct FloatRows {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

/// The most columns that `Reducer::each_column` takes at once.
inline constexpr int64_t max_reduced_columns = 1024;

/// One way to combine floats. Long sums are taken pairwise. Results are divided by `divisor`.
struct Reducer {
  using Function = void (*)(FloatRows source, float divisor, float* results);

  Function each_row;
  Function each_column;
};

/// Finds the index of the winner in each row or column, by the rules of `ArgReduce`. The index
/// must fit in 31 bits.
struct ArgReducer {
  using Function = void (*)(FloatRows source, bool largest, bool last_on_ties, int64_t* indices);

  Function each_row;
  Function each_column;
};

struct Reducers {
  Reducer sum;
  Reducer sum_square;
  Reducer product;
  Reducer max;
  Reducer min;
  ArgReducer arg;
};

/// The versions for the current instruction set.
Reducers reducers();

}  // namespace graft::dnn::simd
