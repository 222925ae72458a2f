#include "graft/dnn/simd/matrix_vector.h"

#include <algorithm>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/matrix_vector.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

// Enough independent sums, and streams from memory, to hide the latency of both.
constexpr int together = 8;

void dot_rows(const RowSet& a, const float* column, const Destination& c) {
  const FloatTag d;
  const int64_t total = std::ssize(a.rows);
  for (int64_t first = 0; first < total; first += together) {
    const float* rows[together];
    Floats sums[together];
    GRAFT_UNROLL
    for (int i = 0; i < together; ++i) {
      rows[i] = a.data + a.rows[std::min(first + i, total - 1)];
      sums[i] = hn::Zero(d);
    }
    const float* b = column;
    for (const int64_t run : a.runs) {
      for_each_channel_vector(a.run_length, [&](int64_t k, auto part) HWY_ATTR {
        const Floats weights = part.load(b + k);
        GRAFT_UNROLL
        for (int i = 0; i < together; ++i) {
          sums[i] = hn::MulAdd(part.load(rows[i] + run + k), weights, sums[i]);
        }
      });
      b += a.run_length;
    }
    float results[together];
    GRAFT_UNROLL
    for (int i = 0; i < together; ++i) results[i] = hn::ReduceSum(d, sums[i]);
    for (int64_t row = first; row < std::min(first + together, total); ++row) {
      float x = results[row - first];
      if (c.bias != nullptr) x += *c.bias;
      if (c.addend != nullptr) x += c.addend[row * c.stride];
      c.data[row * c.stride] = std::min(std::max(x, c.low), c.high);
    }
  }
}

template <int Rows>
HWY_INLINE void add_some_rows(const float* factors, int64_t factor_step, const float* b,
                              int64_t b_stride, std::span<float> sums) {
  Floats scales[Rows];
  GRAFT_UNROLL
  for (int i = 0; i < Rows; ++i) scales[i] = hn::Set(FloatTag(), factors[i * factor_step]);
  for_each_channel_vector(std::ssize(sums), [&](int64_t j, auto part) HWY_ATTR {
    Floats sum = hn::Mul(part.load(b + j), scales[0]);
    GRAFT_UNROLL
    for (int i = 1; i < Rows; ++i)
      sum = hn::MulAdd(part.load(b + i * b_stride + j), scales[i], sum);
    part.store(hn::Add(sum, part.load(sums.data() + j)), sums.data() + j);
  });
}

void add_rows(const float* factors, int64_t factor_step, const float* b, int64_t b_stride,
              int64_t rows, std::span<float> sums) {
  int64_t i = 0;
  for (; i + together <= rows; i += together) {
    add_some_rows<together>(factors + i * factor_step, factor_step, b + i * b_stride, b_stride,
                            sums);
  }
  for (; i < rows; ++i) add_some_rows<1>(factors + i * factor_step, 0, b + i * b_stride, 0, sums);
}

MatrixVectorKernel describe_matrix_vector() { return {dot_rows, add_rows}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_matrix_vector);

MatrixVectorKernel matrix_vector_kernel() { return GRAFT_DISPATCH(describe_matrix_vector)(); }

}  // namespace graft::dnn::simd
#endif
