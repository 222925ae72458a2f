#include "graft/dnn/simd/gemm.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/gemm.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

// A tile's sums, a row of the panel and one element of `a` fill the vector registers. Each row
// also takes a general register, which limits narrow tiles.
constexpr int panel_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int tile_rows(int vectors) { return vectors == panel_vectors ? 6 : 8; }

constexpr int64_t cache_line = 64;

// One call's operands, and how far it has come.
struct Progress {
  RowSet a;
  const float* panel;
  int64_t columns;
  Destination c;
  int64_t row;
  // The prefetches are spread evenly over the call: one for each row of the panel.
  uintptr_t upcoming;
  int64_t upcoming_step;
};

template <int Rows, int Vectors>
struct Tile {
  Floats sums[Rows][Vectors];

  template <class Function>
  HWY_INLINE void for_each(const Function& function) {
    GRAFT_UNROLL
    for (int i = 0; i < Rows; ++i) {
      GRAFT_UNROLL
      for (int j = 0; j < Vectors; ++j) function(sums[i][j], i, j);
    }
  }

  HWY_INLINE void start(const Floats (&bias)[Vectors]) {
    for_each([&](Floats& sum, int /*i*/, int j) HWY_ATTR { sum = bias[j]; });
  }

  HWY_INLINE void accumulate(Progress& p) {
    const FloatTag d;
    const float* rows[Rows];
    GRAFT_UNROLL
    for (int i = 0; i < Rows; ++i) rows[i] = opaque(p.a.data + p.a.rows[p.row + i]);
    const float* b = p.panel;
    const int64_t step = p.a.step;
    const int64_t upcoming_step = p.upcoming_step;
    uintptr_t upcoming = p.upcoming;
    for (int64_t k : p.a.runs) {
      const float* const end = b + p.a.run_length * Vectors * float_lanes;
      do {
        Floats weights[Vectors];
        GRAFT_UNROLL
        for (int j = 0; j < Vectors; ++j) weights[j] = hn::Load(d, b + j * float_lanes);
        for_each([&](Floats& sum, int i, int j)
                     HWY_ATTR { sum = hn::MulAdd(hn::Set(d, rows[i][k]), weights[j], sum); });
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past any object.
        __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
        upcoming += upcoming_step;
        k += step;
        b += Vectors * float_lanes;
      } while (b != end);
    }
    p.upcoming = upcoming;
  }

  // `last` loads and stores the last vector of each row.
  template <class Part>
  HWY_INLINE void finish(const Destination& c, int64_t offset, Part last) {
    const FloatTag d;
    const int64_t stride = c.stride;
    if (c.addend != nullptr) {
      const float* row = c.addend + offset;
      for_each([&](Floats& sum, int /*i*/, int j) HWY_ATTR {
        sum = hn::Add(sum, j + 1 < Vectors ? hn::LoadU(d, row + j * float_lanes)
                                           : last.load(advance(row, stride) + j * float_lanes));
      });
    }
    if (c.low != Destination().low) {
      for_each([&](Floats& sum, int, int) HWY_ATTR { sum = hn::Max(hn::Set(d, c.low), sum); });
    }
    if (c.high != Destination().high) {
      for_each([&](Floats& sum, int, int) HWY_ATTR { sum = hn::Min(hn::Set(d, c.high), sum); });
    }
    float* row = c.data + offset;
    for_each([&](Floats& sum, int /*i*/, int j) HWY_ATTR {
      j + 1 < Vectors ? hn::StoreU(sum, d, row + j * float_lanes)
                      : last.store(sum, advance(row, stride) + j * float_lanes);
    });
  }
};

template <int Rows, int Vectors>
HWY_INLINE void prefetch_tile(const float* first, int64_t stride) {
  GRAFT_UNROLL
  for (int i = 0; i < Rows; ++i) {
    const float* row = advance(first, stride);
    GRAFT_UNROLL
    for (int j = 0; j < Vectors * float_lanes; j += cache_line / sizeof(float)) {
      __builtin_prefetch(row + j, 0, 3);
    }
  }
}

template <int Rows, int Vectors>
HWY_FLATTEN void multiply_tiles(Progress& p, int64_t tiles) {
  const LastChannels last{static_cast<size_t>(p.columns - (Vectors - 1) * float_lanes)};
  Floats bias[Vectors];
  GRAFT_UNROLL
  for (int j = 0; j < Vectors; ++j) {
    bias[j] = j + 1 < Vectors ? load_bias(p.c, j * float_lanes, AllLanes<float>())
                              : load_bias(p.c, j * float_lanes, last);
  }
  const Destination& c = p.c;
  for (; tiles > 0; --tiles, p.row += Rows) {
    const int64_t offset = p.row * c.stride;
    prefetch_tile<Rows, Vectors>(c.data + offset, c.stride);
    if (c.addend != nullptr && c.addend != c.data) {
      prefetch_tile<Rows, Vectors>(c.addend + offset, c.stride);
    }
    Tile<Rows, Vectors> tile;
    tile.start(bias);
    tile.accumulate(p);
    // Only AVX-512 has masks that cost next to nothing.
    if (HWY_TARGET > HWY_AVX3 && HWY_LIKELY(last.count == float_lanes)) {
      tile.finish(c, offset, AllLanes<float>());
    } else {
      tile.finish(c, offset, last);
    }
  }
}

// One row waits for memory, which delivers more from several places at once.
template <int Vectors>
HWY_FLATTEN void multiply_row(const Progress& p) {
  constexpr int streams = 6;
  const FloatTag d;
  const LastChannels last{static_cast<size_t>(p.columns - (Vectors - 1) * float_lanes)};
  const float* a = p.a.data + p.a.rows[0] + p.a.runs[0];
  const int64_t length = p.a.run_length / streams;
  Tile<streams, Vectors> parts;
  parts.for_each([&](Floats& sum, int, int) HWY_ATTR { sum = hn::Zero(d); });
  const auto add = [&](Floats& sum, int64_t k, int j) HWY_ATTR {
    sum = hn::MulAdd(hn::Set(d, a[k]), hn::Load(d, p.panel + (k * Vectors + j) * float_lanes), sum);
  };
  for (int64_t k = 0; k < length; ++k) {
    parts.for_each([&](Floats& sum, int i, int j) HWY_ATTR { add(sum, i * length + k, j); });
  }
  Tile<1, Vectors> row;
  row.for_each([&](Floats& sum, int, int j) HWY_ATTR {
    sum = j + 1 < Vectors ? load_bias(p.c, j * float_lanes, AllLanes<float>())
                          : load_bias(p.c, j * float_lanes, last);
    for (int64_t k = streams * length; k < p.a.run_length; ++k) add(sum, k, j);
  });
  parts.for_each([&](Floats& sum, int, int j)
                     HWY_ATTR { row.sums[0][j] = hn::Add(row.sums[0][j], sum); });
  row.finish(p.c, 0, last);
}

using TileFunction = void (*)(Progress&, int64_t tiles);

template <int Vectors, int... Rows>
constexpr std::array<TileFunction, tile_rows(1)> tiles_of_width(
    std::integer_sequence<int, Rows...> /*unused*/) {
  return {multiply_tiles<Rows + 1, Vectors>...};
}

// By the number of vectors and of rows, each from 1.
template <int... Vectors>
constexpr auto tile_table(std::integer_sequence<int, Vectors...> /*unused*/) {
  return std::array{
      tiles_of_width<Vectors + 1>(std::make_integer_sequence<int, tile_rows(Vectors + 1)>())...};
}

void multiply(const RowSet& a, const float* panel, int64_t columns, const Destination& c,
              std::span<const float> upcoming) {
  static constexpr auto table = tile_table(std::make_integer_sequence<int, panel_vectors>());
  const auto vectors = static_cast<int>((columns + float_lanes - 1) / float_lanes);
  // Tiles of nearly equal height, since a short one would wait for its loads.
  const auto rows = static_cast<int>(a.rows.size());
  const int tiles = (rows + tile_rows(vectors) - 1) / tile_rows(vectors);
  const int height = rows / tiles;
  const int taller = rows % tiles;

  const auto steps = static_cast<float>(tiles * std::ssize(a.runs) * a.run_length);
  const auto step = static_cast<int64_t>(static_cast<float>(upcoming.size_bytes()) / steps + 0.9F);
  Progress progress{
      .a = a,
      .panel = panel,
      .columns = columns,
      .c = c,
      .row = 0,
      .upcoming = reinterpret_cast<uintptr_t>(upcoming.empty() ? panel : upcoming.data()),
      .upcoming_step = std::min(step, cache_line)};
  if (rows == 1 && vectors == panel_vectors && a.runs.size() == 1 && a.step == 1) {
    multiply_row<panel_vectors>(progress);
    return;
  }
  if (taller > 0) table[vectors - 1][height](progress, taller);
  table[vectors - 1][height - 1](progress, tiles - taller);
}

GemmKernel describe_gemm() { return {multiply, float_lanes, panel_vectors}; }

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(describe_gemm);

GemmKernel gemm_kernel() { return GRAFT_DISPATCH(describe_gemm)(); }

}  // namespace graft::dnn::simd
#endif
