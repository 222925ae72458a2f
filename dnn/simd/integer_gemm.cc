#include "graft/dnn/simd/integer_gemm.h"

#include <cstring>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/integer_gemm.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int8_t> d8;
constexpr hn::ScalableTag<uint8_t> du8;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d32));

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`.
#define GRAFT_UNROLLED(i, count) _Pragma("GCC unroll 6") for (int64_t i = 0; i < (count); ++i)

// Integer sums may be reordered, and the compiler would do so until it runs out of registers.
template <class V>
HWY_INLINE void settle(V& a, V& b) {
  asm volatile("" : "+v"(a.raw), "+v"(b.raw));
}

template <class D>
HWY_INLINE hn::Vec<D> four_bytes(D d, const void* from) {
  int32_t bits = 0;
  std::memcpy(&bits, from, sizeof(bits));
  return hn::BitCast(d, hn::Set(d32, bits));
}

HWY_INLINE void look(Lookahead& ahead) {
  __builtin_prefetch(ahead.next, 0, 2);
  ahead.next = static_cast<const char*>(ahead.next) + ahead.step;
}

HWY_INLINE Ints widen(Shorts sums) { return hn::WidenMulPairwiseAdd(d32, sums, hn::Set(d16, 1)); }

// Groups of one step, whose sums stay in registers.
template <int Rows, bool IsDot>
void multiply_steps(const ByteTile& given) {
  ByteTile tile = given;
  Ints sums[Rows][2];
  GRAFT_UNROLLED(r, Rows) GRAFT_UNROLLED(c, 2) sums[r][c] = hn::LoadU(d32, tile.start + c * lanes);
  for (int64_t group = 0; group < tile.groups; ++group, tile.weights += 8 * lanes) {
    const uint8_t* rows = tile.rows + tile.places[group];
    const auto left = hn::Load(d8, tile.weights);
    const auto right = hn::Load(d8, tile.weights + 4 * lanes);
    look(tile.ahead);
    GRAFT_UNROLLED(r, Rows) {
      const auto x = four_bytes(du8, rows + r * tile.row_stride);
      if constexpr (IsDot) {
        sums[r][0] = hn::SumOfMulQuadAccumulate(d32, x, left, sums[r][0]);
        sums[r][1] = hn::SumOfMulQuadAccumulate(d32, x, right, sums[r][1]);
      } else {
        Ints first = widen(hn::SatWidenMulPairwiseAdd(d16, x, left));
        Ints second = widen(hn::SatWidenMulPairwiseAdd(d16, x, right));
        settle(first, second);
        sums[r][0] = hn::Add(sums[r][0], first);
        sums[r][1] = hn::Add(sums[r][1], second);
      }
    }
  }
  GRAFT_UNROLLED(r, Rows) GRAFT_UNROLLED(c, 2) {
    hn::Store(sums[r][c], d32, tile.sums + r * integer_sums_stride + c * lanes);
  }
}

// One group, whose 16-bit sums fill the registers. The wide ones are in memory.
template <int Rows, int Steps, bool IsFirst>
HWY_INLINE void multiply_group(ByteTile& tile, const uint8_t* rows) {
  Shorts narrow[Rows][2];
  look(tile.ahead);
  GRAFT_UNROLLED(step, Steps) {
    auto left = hn::Load(d8, tile.weights);
    auto right = hn::Load(d8, tile.weights + 4 * lanes);
    settle(left, right);
    tile.weights += 8 * lanes;
    GRAFT_UNROLLED(r, Rows) {
      const auto x = four_bytes(du8, rows + r * tile.row_stride + 4 * step);
      Shorts first = hn::SatWidenMulPairwiseAdd(d16, x, left);
      Shorts second = hn::SatWidenMulPairwiseAdd(d16, x, right);
      settle(first, second);
      narrow[r][0] = step == 0 ? first : hn::Add(narrow[r][0], first);
      narrow[r][1] = step == 0 ? second : hn::Add(narrow[r][1], second);
      settle(narrow[r][0], narrow[r][1]);
    }
  }
  GRAFT_UNROLLED(r, Rows) GRAFT_UNROLLED(c, 2) {
    int32_t* sum = tile.sums + r * integer_sums_stride + c * lanes;
    const Ints before = hn::LoadU(d32, IsFirst ? tile.start + c * lanes : sum);
    hn::Store(hn::Add(before, widen(narrow[r][c])), d32, sum);
  }
}

template <int Rows, int Steps>
void multiply_groups(const ByteTile& given) {
  ByteTile tile = given;
  multiply_group<Rows, Steps, true>(tile, tile.rows + tile.places[0]);
  for (int64_t group = 1; group < tile.groups; ++group) {
    multiply_group<Rows, Steps, false>(tile, tile.rows + tile.places[group]);
  }
}

template <int Rows>
void multiply_pairs(const PairTile& given) {
  PairTile tile = given;
  Ints sums[Rows][2];
  GRAFT_UNROLLED(c, 2) {
    const Ints start =
        tile.start == nullptr ? hn::Zero(d32) : hn::LoadU(d32, tile.start + c * lanes);
    GRAFT_UNROLLED(r, Rows) sums[r][c] = start;
  }
  for (int64_t pair = 0; pair < tile.pairs; ++pair, tile.weights += 4 * lanes, tile.rows += 2) {
    const Shorts left = hn::Load(d16, tile.weights);
    const Shorts right = hn::Load(d16, tile.weights + 2 * lanes);
    look(tile.ahead);
    GRAFT_UNROLLED(r, Rows) {
      const Shorts x = four_bytes(d16, tile.rows + r * tile.row_stride);
      Ints first = hn::WidenMulPairwiseAdd(d32, x, left);
      Ints second = hn::WidenMulPairwiseAdd(d32, x, right);
      settle(first, second);
      sums[r][0] = hn::Add(sums[r][0], first);
      sums[r][1] = hn::Add(sums[r][1], second);
    }
  }
  GRAFT_UNROLLED(r, Rows) GRAFT_UNROLLED(c, 2) {
    hn::Store(sums[r][c], d32, tile.sums + r * tile.sums_stride + c * lanes);
  }
}

#undef GRAFT_UNROLLED

HWY_FLATTEN void gather(const ByteWindows& given, uint8_t* rows, int64_t row_stride) {
  const ByteWindows windows = given;
  const auto flip = hn::Set(du8, windows.sign);
  const int64_t reach = windows.places[windows.runs - 1] + windows.length + 4 * lanes;
  for (int64_t window = 0; window < windows.count; ++window) {
    const uint8_t* first = windows.first + window * windows.stride;
    const auto copy_runs = [&](const auto& copy) HWY_ATTR {
      uint8_t* to = rows + window * row_stride;
      for (int64_t run = 0; run < windows.runs; ++run, to += windows.length) {
        copy(first + windows.places[run], to);
      }
    };
    const auto one_vector = [&](const uint8_t* from, uint8_t* to) HWY_ATTR {
      hn::StoreU(hn::Xor(hn::LoadU(du8, from), flip), du8, to);
    };
    if (windows.end - first < reach) {
      copy_runs([&](const uint8_t* from, uint8_t* to) {
        for (int64_t i = 0; i < windows.length; ++i) to[i] = from[i] ^ windows.sign;
      });
    } else if (windows.length <= 4 * lanes) {
      copy_runs(one_vector);
    } else {
      copy_runs([&](const uint8_t* from, uint8_t* to) HWY_ATTR {
        for (int64_t i = 0; i < windows.length; i += 4 * lanes) one_vector(from + i, to + i);
      });
    }
  }
}

template <class D>
HWY_INLINE void shuffle_blocks(D d, const uint8_t* rows, int64_t count, int64_t row_stride,
                               const uint8_t* order, int64_t depth, uint8_t* to) {
  const auto places = hn::LoadU(d, order);
#pragma GCC unroll 6
  for (int64_t row = 0; row < count; ++row) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, rows + row * row_stride), places), d,
               to + row * depth);
  }
}

void shuffle(const uint8_t* rows, int64_t count, int64_t row_stride, const uint8_t* order,
             int64_t depth, uint8_t* to) {
  int64_t i = 0;
  for (; count == integer_tile_rows && i + 4 * lanes <= depth; i += 4 * lanes) {
    shuffle_blocks(du8, rows + i, integer_tile_rows, row_stride, order + i, depth, to + i);
  }
  for (; i < depth; i += 16) {
    shuffle_blocks(hn::Full128<uint8_t>(), rows + i, count, row_stride, order + i, depth, to + i);
  }
}

void add_outer(const int32_t* of_rows, int64_t rows, const int32_t* of_columns, int64_t columns,
               int32_t* sums, int64_t sums_stride) {
  for (int64_t row = 0; row < rows; ++row, sums += sums_stride) {
    const Ints factor = hn::Set(d32, of_rows[row]);
    for (int64_t i = 0; i < columns; i += lanes) {
      hn::Store(hn::MulAdd(factor, hn::LoadU(d32, of_columns + i), hn::Load(d32, sums + i)), d32,
                sums + i);
    }
  }
}

template <int... Rows>
IntegerGemmFunctions functions_for() {
  return {.width = 2 * lanes,
          .has_dot = HWY_TARGET <= HWY_AVX3_DL,
          .dot = {multiply_steps<Rows, true>...},
          .narrow = {{{multiply_steps<Rows, false>...},
                      {multiply_groups<Rows, 2>...},
                      {multiply_groups<Rows, 4>...}}},
          .pairs = {multiply_pairs<Rows>...},
          .gather = gather,
          .shuffle = shuffle,
          .add_outer = add_outer};
}

IntegerGemmFunctions functions() { return functions_for<1, 2, 3, 4, 5, 6>(); }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(functions);

IntegerGemmFunctions integer_gemm_functions() { return GRAFT_DISPATCH(functions)(); }

}  // namespace graft::dnn::simd
#endif
