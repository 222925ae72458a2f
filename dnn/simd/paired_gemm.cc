#include "graft/dnn/simd/paired_gemm.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/paired_gemm.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

constexpr FloatTag d;
constexpr int64_t width = 2 * float_lanes;
constexpr int64_t chunk = paired_chunk;
constexpr int most_rows = paired_tile_rows;
constexpr int64_t cache_line = 64;

// A power of two near the root mean square of some values, and its inverse. Both are 0 for zeros.
struct Scale {
  float size;
  float inverse;

  static Scale of_exponent(int exponent) {
    return {std::bit_cast<float>((127 + exponent) << 23),
            std::bit_cast<float>((127 - exponent) << 23)};
  }
};

HWY_NOINLINE Scale extreme_scale(const float* values, int64_t stride, const float* factors,
                                 int64_t count) {
  double squares = 0;
  for (int64_t k = 0; k < count; ++k) {
    const double value = values[k * stride] * factors[k];
    squares += value * value;
  }
  if (squares == 0) return {0, 0};
  if (!std::isfinite(squares)) return {1, 1};
  return Scale::of_exponent(
      std::clamp(std::ilogb(squares / static_cast<double>(count)) / 2, -126, 126));
}

// `squares` is the sum of the squares of values[k * stride] * factors[k], as far as floats hold it.
HWY_INLINE Scale scale_of(float squares, const float* values, int64_t stride, const float* factors,
                          int64_t count) {
  const float mean = squares / static_cast<float>(count);
  if (HWY_LIKELY(mean > 0x1p-100F && mean < 0x1p100F)) {
    return Scale::of_exponent(((std::bit_cast<int>(mean) >> 23) - 126) >> 1);
  }
  return extreme_scale(values, stride, factors, count);
}

void find_largest(const float* panel, int64_t depth, float* largest) {
  const auto magnitude = [](const float* from) HWY_ATTR {
    const Floats x = hn::Abs(hn::Load(d, from));
    return hn::IfThenElseZero(hn::Lt(x, hn::Set(d, std::numeric_limits<float>::infinity())), x);
  };
  for (int64_t k = 0; k < depth; ++k, panel += width, largest += float_lanes) {
    const Floats row = hn::Max(magnitude(panel), magnitude(panel + float_lanes));
    hn::StoreU(hn::Max(row, hn::LoadU(d, largest)), d, largest);
  }
}

void pack_slice(const float* rows, const float* factors, int64_t depth, float* slice) {
  const auto element = [&](int64_t k, int j) HWY_ATTR {
    return times(factors[k], hn::Load(d, rows + k * width + j * float_lanes));
  };
  Floats squares[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (int64_t k = 0; k < depth; k += 2) {
    GRAFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Floats x = element(k + i / 2, i % 2);
      squares[i] = hn::MulAdd(x, x, squares[i]);
    }
  }
  HWY_ALIGN float inverses[width];
  hn::Store(hn::Add(squares[0], squares[2]), d, inverses);
  hn::Store(hn::Add(squares[1], squares[3]), d, inverses + float_lanes);
  for (int64_t j = 0; j < width; ++j) {
    const Scale scale = scale_of(inverses[j], rows + j, width, factors, depth);
    slice[j] = scale.size;
    inverses[j] = scale.inverse;
  }
  Floats corrections[2] = {hn::Zero(d), hn::Zero(d)};
  float* to = slice + paired_slice_header * width;
  for (int64_t k = 0; k < depth; k += 4) {
    Floats x[4][2];
    GRAFT_UNROLL
    for (int i = 0; i < 8; ++i, to += float_lanes) {
      x[i / 2][i % 2] =
          hn::Mul(element(k + i / 2, i % 2), hn::Load(d, inverses + i % 2 * float_lanes));
      hn::Store(x[i / 2][i % 2], d, to);
    }
    corrections[0] = hn::NegMulAdd(x[0][0], x[1][0], corrections[0]);
    corrections[1] = hn::NegMulAdd(x[2][1], x[3][1], corrections[1]);
  }
  hn::Store(corrections[0], d, slice + width);
  hn::Store(corrections[1], d, slice + width + float_lanes);
}

// All the rows of a tile go side by side, to hide the latency of their sums. A short tile repeats
// its last row.
void pack_tile(std::span<const float* const> rows, const float* factors, int64_t length,
               float* tile) {
  constexpr hn::CappedTag<float, chunk> part;
  constexpr int64_t lanes = hn::MaxLanes(part);
  const int64_t height = std::ssize(rows);
  const auto for_each_part = [&](const auto& function) HWY_ATTR {
    const auto visit = [&](int64_t k, const auto& load) HWY_ATTR {
      const auto factor = hn::LoadU(part, factors + k);
      GRAFT_UNROLL
      for (int64_t i = 0; i < most_rows; ++i) {
        function(i, k, hn::Mul(load(rows[std::min(i, height - 1)] + k), factor));
      }
    };
    int64_t k = 0;
    for (; k + lanes <= length; k += lanes) {
      visit(k, [&](const float* from) HWY_ATTR { return hn::LoadU(part, from); });
    }
    for (; k < length || k % chunk != 0; k += lanes) {
      visit(k, [&](const float* from) HWY_ATTR {
        return k < length ? hn::LoadN(part, from, length - k) : hn::Zero(part);
      });
    }
  };
  hn::Vec<decltype(part)> sums[most_rows];
  hn::Vec<decltype(part)> inverses[most_rows];
  float* places[most_rows];
  GRAFT_UNROLL
  for (auto& sum : sums) sum = hn::Zero(part);
  for_each_part([&](int64_t i, int64_t, auto x) HWY_ATTR { sums[i] = hn::MulAdd(x, x, sums[i]); });
  GRAFT_UNROLL
  for (int64_t i = 0; i < most_rows; ++i) {
    const int64_t row = std::min(i, height - 1);
    const Scale scale = scale_of(hn::ReduceSum(part, sums[i]), rows[row], 1, factors, length);
    tile[3 * i] = scale.size;
    inverses[i] = hn::Set(part, scale.inverse);
    sums[i] = hn::Zero(part);
    places[i] = tile + paired_tile_header + row * chunk;
  }
  for_each_part([&](int64_t i, int64_t k, auto x) HWY_ATTR {
    x = hn::Mul(x, inverses[i]);
    const int64_t within = k & (chunk - lanes);
    hn::StoreU(x, part, places[i] + (k - within) * height + within);
    sums[i] = hn::NegMulAdd(x, hn::Reverse2(part, x), sums[i]);
  });
  GRAFT_UNROLL
  for (int64_t i = 0; i < most_rows; ++i) {
    float products[chunk] = {};
    hn::StoreU(sums[i], part, products);
    tile[3 * i + 1] = products[0] + products[4];
    tile[3 * i + 2] = products[2] + products[6];
  }
}

// One call's operands, and how far it has come.
struct Progress {
  const PairedProduct& product;
  const float* a;
  Destination c;
  uintptr_t upcoming;
  int64_t upcoming_step;
  HWY_ALIGN float bias[width];
};

// Two steps of depth for one row: in two multiply-adds for the weights `plain`, and in one and two
// additions for the weights `paired`.
HWY_INLINE void add_pair(const float* a, const Floats (&plain)[2], const Floats (&paired)[2],
                         Floats& plain_sum, Floats& paired_sum) {
  Floats first = hn::Set(d, a[0]);
  Floats second = hn::Set(d, a[1]);
#if HWY_TARGET == HWY_AVX2
  // All sixteen registers are taken. Left to itself, GCC moves the sums among them, and spills.
  asm volatile(
      "vfmadd231ps %4, %2, %0; vfmadd231ps %5, %3, %0;"
      "vaddps %7, %2, %2; vaddps %6, %3, %3; vfmadd231ps %3, %2, %1"
      : "+&x"(plain_sum.raw), "+&x"(paired_sum.raw), "+&x"(first.raw), "+&x"(second.raw)
      : "x"(plain[0].raw), "x"(plain[1].raw), "x"(paired[0].raw), "x"(paired[1].raw));
#else
  plain_sum = hn::MulAdd(second, plain[1], hn::MulAdd(first, plain[0], plain_sum));
  paired_sum = hn::MulAdd(hn::Add(first, paired[1]), hn::Add(second, paired[0]), paired_sum);
#endif
}

// The last steps for a tile at the right edge.
HWY_NOINLINE void finish_narrow(const Progress& p, float* values, int64_t rows) {
  const Destination& c = p.c;
  const auto for_each = [&](const auto& function) HWY_ATTR {
    for (int64_t i = 0; i < rows; ++i) {
      for_each_channel_vector(p.product.columns, [&](int64_t j, auto part) HWY_ATTR {
        function(values + i * width + j, i * c.stride + j, part);
      });
    }
  };
  if (c.addend != nullptr) {
    for_each([&](float* value, int64_t offset, auto part) HWY_ATTR {
      hn::Store(hn::Add(hn::Load(d, value), part.load(c.addend + offset)), d, value);
    });
  }
  if (p.product.activation != nullptr) {
    p.product.activate(*p.product.activation, nullptr, values, rows * width, 1, 0);
  }
  const Destination plain{.data = c.data, .low = c.low, .high = c.high};
  for_each([&](const float* value, int64_t offset, auto part)
               HWY_ATTR { store_result(hn::Load(d, value), plain, offset, part); });
}

template <int Rows>
struct Tile {
  Floats sums[Rows][2];

  template <class Function>
  HWY_INLINE void for_each(const Function& function) {
    GRAFT_UNROLL
    for (int i = 0; i < 2 * Rows; ++i) function(sums[i / 2][i % 2], i / 2, i % 2);
  }

  HWY_INLINE void add_pairs(const float* a, const float* b, int paired) {
    const Floats weights[2][2] = {
        {hn::Load(d, b), hn::Load(d, b + width)},
        {hn::Load(d, b + float_lanes), hn::Load(d, b + width + float_lanes)}};
    GRAFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      add_pair(a + i * chunk, weights[1 - paired], weights[paired], sums[i][1 - paired],
               sums[i][paired]);
    }
  }

  HWY_INLINE void accumulate(Progress& p) {
    const float* a = p.a + paired_tile_header;
    const float* b = p.product.slice + paired_slice_header * width;
    const float* const end = b + p.product.depth * width;
    const int64_t upcoming_step = p.upcoming_step;
    uintptr_t upcoming = p.upcoming;
    do {
      // The vectors take turns, or the plain one would wait for its own sums.
      GRAFT_UNROLL
      for (int k = 0; k < chunk; k += 2) {
        add_pairs(a + k, b + k * width, k / 2 % 2);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past any object.
        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
        upcoming += upcoming_step;
      }
      a += Rows * chunk;
      b += chunk * width;
    } while (b != end);
    p.upcoming = upcoming;
  }

  HWY_INLINE void finish(const Progress& p) {
    const Destination c = p.c;
    for_each([&](Floats& sum, int i, int j) HWY_ATTR {
      sum = hn::MulAdd(sum, times(p.a[3 * i], hn::Load(d, p.product.slice + j * float_lanes)),
                       hn::Load(d, p.bias + j * float_lanes));
    });
    HWY_ALIGN float values[Rows * width];
    const auto spill = [&](Floats& sum, int i, int j)
                           HWY_ATTR { hn::Store(sum, d, values + i * width + j * float_lanes); };
    if (p.product.columns != width) {
      for_each(spill);
      finish_narrow(p, values, Rows);
    } else if (p.product.activation == nullptr) {
      for_each([&](Floats& sum, int i, int j) HWY_ATTR {
        store_result(sum, c, i * c.stride + j * float_lanes, AllLanes<float>());
      });
    } else {
      for_each([&](Floats& sum, int i, int j) HWY_ATTR {
        if (c.addend != nullptr) {
          sum = hn::Add(sum, hn::LoadU(d, c.addend + i * c.stride + j * float_lanes));
        }
        spill(sum, i, j);
      });
      p.product.activate(*p.product.activation, nullptr, values, Rows * width, 1, 0);
      for_each([&](Floats&, int i, int j) HWY_ATTR {
        hn::StoreU(hn::Load(d, values + i * width + j * float_lanes), d,
                   c.data + i * c.stride + j * float_lanes);
      });
    }
  }
};

template <int Rows>
HWY_INLINE void prefetch_rows(const float* row, int64_t stride) {
  GRAFT_UNROLL
  for (int i = 0; i < Rows; ++i, row += stride) {
    __builtin_prefetch(row, 0, 3);
    __builtin_prefetch(row + width - 1, 0, 3);
  }
}

template <int Rows>
HWY_FLATTEN void multiply_tiles(Progress& p, int64_t tiles) {
  const float* const slice = p.product.slice;
  for (; tiles > 0; --tiles) {
    prefetch_rows<Rows>(p.c.data, p.c.stride);
    if (p.c.addend != nullptr && p.c.addend != p.c.data) {
      prefetch_rows<Rows>(p.c.addend, p.c.stride);
    }
    Tile<Rows> tile;
    tile.for_each([&](Floats& sum, int i, int j) HWY_ATTR {
      sum = hn::Add(hn::Set(d, p.a[3 * i + 1 + j]), hn::Load(d, slice + width + j * float_lanes));
    });
    tile.accumulate(p);
    tile.finish(p);
    p.a += paired_tile_header + Rows * p.product.depth;
    p.c = p.c.at(Rows, 0);
  }
}

// One row waits for memory, so it has no use for pairs.
HWY_FLATTEN void add_row(const float* tile, const float* const* slices, int64_t depth,
                         float* sums) {
  Tile<paired_streams> parts;
  parts.for_each([](Floats& sum, int, int) HWY_ATTR { sum = hn::Zero(d); });
  for (int64_t k = 0; k < depth; ++k) {
    parts.for_each([&](Floats& sum, int i, int j) HWY_ATTR {
      const float* const weights = slices[i] + (paired_slice_header + k) * width;
      sum = plus(sum, tile[paired_tile_header + k], hn::Load(d, weights + j * float_lanes));
    });
  }
  parts.for_each([&](Floats& sum, int i, int j) HWY_ATTR {
    float* const total = sums + i * width + j * float_lanes;
    const Floats scale = times(tile[0], hn::Load(d, slices[i] + j * float_lanes));
    hn::StoreU(hn::MulAdd(sum, scale, hn::LoadU(d, total)), d, total);
  });
}

void store_row(const float* sums, int64_t columns, const Destination& c) {
  for_each_channel_vector(columns, [&](int64_t j, auto part) HWY_ATTR {
    store_result(hn::Add(hn::LoadU(d, sums + j), load_bias(c, j, part)), c, j, part);
  });
}

void multiply(const PairedProduct& product) {
  static constexpr void (*by_rows[most_rows])(Progress&, int64_t) = {
      multiply_tiles<1>, multiply_tiles<2>, multiply_tiles<3>, multiply_tiles<4>,
      multiply_tiles<5>};
  const auto steps = (product.tiles[0].count + product.tiles[1].count) * product.depth / 2;
  const auto bytes = static_cast<int64_t>(product.upcoming.size_bytes());
  Progress p{product, product.a, product.c, reinterpret_cast<uintptr_t>(product.upcoming.data()),
             std::min((bytes + steps - 1) / steps, cache_line)};
  if (product.c.bias != nullptr) {
    for_each_channel_vector(product.columns, [&](int64_t j, auto part) HWY_ATTR {
      hn::Store(part.load(product.c.bias + j), d, p.bias + j);
    });
  }
  for (const PairedTiles& tiles : product.tiles) {
    if (tiles.count > 0) by_rows[tiles.rows - 1](p, tiles.count);
  }
}

PairedKernel describe_paired() {
  return {width, find_largest, pack_slice, pack_tile, multiply, add_row, store_row};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_paired);

PairedKernel paired_kernel() { return GRAFT_DISPATCH(describe_paired)(); }

}  // namespace graft::dnn::simd
#endif
