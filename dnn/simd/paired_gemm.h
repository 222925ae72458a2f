// The inner loops of dnn/paired_gemm.h, which explains the method.
#pragma once

#include <cstdint>
#include <span>

#include "graft/dnn/simd/epilogue.h"

namespace graft::dnn::simd {

/// Depths are padded to multiples of this.
inline constexpr int64_t paired_chunk = 8;
/// The most rows in a tile.
inline constexpr int64_t paired_tile_rows = 5;
/// The floats before a packed tile's elements: each row's scale and its two corrections.
inline constexpr int64_t paired_tile_header = 16;
/// The rows before a packed slice's elements: the columns' scales, and their corrections.
inline constexpr int64_t paired_slice_header = 2;

/// The places from which memory delivers the most at once.
inline constexpr int paired_streams = 6;

/// `count` packed tiles of `rows` rows each.
struct PairedTiles {
  int64_t count;
  int64_t rows;
};

/// The product of packed tiles, which follow each other, and one slice of a panel.
struct PairedProduct {
  const float* a;
  PairedTiles tiles[2];
  const float* slice;
  int64_t depth;
  int64_t columns;
  Destination c;
  /// If not null, applied to the results by `activate`.
  const Epilogue* activation;
  EpilogueFunction activate;
  /// Fetched into the cache meanwhile.
  std::span<const float> upcoming;
};

struct PairedKernel {
  /// The columns of a panel.
  int64_t width;
  /// Raises the `width / 2` floats for each of `depth` rows in `largest` to the finite magnitudes
  /// in that row of `panel`.
  void (*find_largest)(const float* panel, int64_t depth, float* largest);
  /// Makes a slice of `depth` rows of a panel, each multiplied by its factor. The slice may overlap
  /// the rows, if its header comes before them.
  void (*pack_slice)(const float* rows, const float* factors, int64_t depth, float* slice);
  /// Makes a tile of the first `length` elements of `rows`, each multiplied by its factor.
  void (*pack_tile)(std::span<const float* const> rows, const float* factors, int64_t length,
                    float* tile);
  void (*multiply)(const PairedProduct& product);
  /// Adds the products of a tile of one row and `paired_streams` slices to `sums`, side by side.
  void (*add_row)(const float* tile, const float* const* slices, int64_t depth, float* sums);
  /// Finishes the first `columns` of those sums.
  void (*store_row)(const float* sums, int64_t columns, const Destination& c);
};

/// The version for the current instruction set.
PairedKernel paired_kernel();

}  // namespace graft::dnn::simd
