// The arithmetic that the reference convolutions and matrix product share.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "graft/dnn/activate.h"
#include "graft/dnn/epilogue.h"
#include "graft/dnn/kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {

/// Floats are summed in double, and integers in a type that wraps.
template <class T>
using ReferenceSum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;

template <class T>
struct StridedVector {
  const T* data;
  int64_t size;
  int64_t stride;
};

template <class T>
struct StridedMatrix {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// sums += a * b, where b has a row for each element of a and a column for each sum.
template <class Sum, class T>
void add_product(std::span<Sum> sums, StridedVector<T> a, StridedMatrix<T> b) {
  // A few columns at a time, so that the additions do not wait for each other.
  constexpr int64_t width = 4;
  const auto add_columns = [&]<int64_t count>(int64_t first) {
    Sum partial[count] = {};
    for (int64_t k = 0; k < a.size; ++k) {
      const T* row = b.data + k * b.row_stride + first * b.column_stride;
#pragma GCC unroll 4
      for (int64_t j = 0; j < count; ++j) {
        partial[j] +=
            static_cast<Sum>(a.data[k * a.stride]) * static_cast<Sum>(row[j * b.column_stride]);
      }
    }
    for (int64_t j = 0; j < count; ++j) sums[first + j] += partial[j];
  };
  const int64_t columns = std::ssize(sums);
  if (b.column_stride == 1 && columns > width) {
    for (int64_t k = 0; k < a.size; ++k) {
      const auto factor = static_cast<Sum>(a.data[k * a.stride]);
      const T* row = b.data + k * b.row_stride;
      for (int64_t j = 0; j < columns; ++j) sums[j] += factor * static_cast<Sum>(row[j]);
    }
    return;
  }
  int64_t first = 0;
  for (; first + width <= columns; first += width) add_columns.template operator()<width>(first);
  for (; first < columns; ++first) add_columns.template operator()<1>(first);
}

/// Applies the epilogue to `sum` and stores it as element `index` of the output.
template <class T>
void store_result(const Epilogue& epilogue, const KernelArgs& args, ReferenceSum<T> sum,
                  int64_t channel, int64_t index) {
  using Sum = ReferenceSum<T>;
  if (epilogue.has_bias) sum += static_cast<Sum>(args.input<T>(Epilogue::bias_input())[channel]);
  if (epilogue.has_residual) {
    sum += static_cast<Sum>(args.input<T>(epilogue.residual_input())[index]);
  }
  if constexpr (std::is_floating_point_v<T>) {
    sum = activate(epilogue.activation, sum, epilogue.alpha, epilogue.beta);
  }
  args.output<T>(0)[index] = static_cast<T>(sum);
}

/// A kernel that calls `compute(args, row, sums, scratch)` for each row, with `columns` sums that
/// are zero and `scratch_size` elements to use freely.
template <class T, class Compute>
Kernel row_by_row(const Problem& problem, double flops, int64_t rows, int64_t columns,
                  int64_t scratch_size, Compute compute) {
  using Sum = ReferenceSum<T>;
  const int threads = threads_for(problem.threads, static_cast<int64_t>(std::min(flops, 1e15)));
  const size_t share = align_up(columns * sizeof(Sum) + scratch_size * sizeof(T));
  const auto run = [=](const KernelArgs& args) {
    parallel_ranges(threads, rows, [&](int64_t begin, int64_t end, int piece) {
      const std::span sums(reinterpret_cast<Sum*>(args.workspace + piece * share), columns);
      for (int64_t row = begin; row < end; ++row) {
        std::ranges::fill(sums, 0);
        compute(args, row, sums, reinterpret_cast<T*>(sums.data() + columns));
      }
    });
  };
  return {.run = run, .workspace_bytes = threads * share, .flops = flops};
}

}  // namespace graft::dnn
