// The register tiles of integer products. All of them are exact modulo 2^32.
#pragma once

#include <array>
#include <cstdint>

namespace graft::dnn::simd {

inline constexpr int64_t integer_tile_rows = 6;
/// From one row of a tile's sums to the next. It keeps the rows in different cache sets.
inline constexpr int64_t integer_sums_stride = 272;

/// The rows of the next tile, when so many are left. The last tile gets more than one or two.
constexpr int64_t next_tile_rows(int64_t left) {
  return left <= integer_tile_rows ? left : (left <= integer_tile_rows + 2 ? 4 : integer_tile_rows);
}

/// Memory that a tile asks the cache for while it works, `step` bytes further for each group.
struct Lookahead {
  const void* next = nullptr;
  int64_t step = 0;
};

/// Rows of uint8 times one panel of int8. A step takes four bytes of each row and four weights of
/// each column, which lie as [step][column][4]. A group is a run of steps.
struct ByteTile {
  const uint8_t* rows;
  int64_t row_stride;
  const int8_t* weights;
  /// For each group, where in a row it starts.
  const int32_t* places;
  /// At least 1.
  int64_t groups;
  /// What the sums of every row start from.
  const int32_t* start;
  int32_t* sums;
  Lookahead ahead;
};

/// Rows of int16 times one panel of int16, whose weights lie as [pair][column][2].
struct PairTile {
  const int16_t* rows;
  int64_t row_stride;
  const int16_t* weights;
  int64_t pairs;
  /// Null stands for zeros.
  const int32_t* start;
  int32_t* sums;
  int64_t sums_stride;
  Lookahead ahead;
};

/// Windows of bytes, each of which is `runs` of `length`, to be copied into rows.
struct ByteWindows {
  const uint8_t* first;
  /// Nothing is read from here on.
  const uint8_t* end;
  int64_t count;
  int64_t stride;
  /// Where in a window the runs start, in ascending order.
  const int64_t* places;
  int64_t runs;
  int64_t length;
  /// The bits to flip.
  uint8_t sign;
};

struct IntegerGemmFunctions {
  /// By the number of rows, less 1.
  template <class Tile>
  using ByRows = std::array<void (*)(const Tile&), integer_tile_rows>;

  /// The columns of a panel.
  int64_t width;
  /// True if `dot` is one instruction, and so the fastest.
  bool has_dot;
  /// For any weights, with one step in a group.
  ByRows<ByteTile> dot;
  /// For groups of 1, 2 and 4 steps, which are summed in 16 bits. Bytes 0 and 1 of a column's steps
  /// share such a sum, and so do bytes 2 and 3. The positive weights of each sum must add up to at
  /// most 128, and the negative ones to at least -128.
  std::array<ByRows<ByteTile>, 3> narrow;
  ByRows<PairTile> pairs;
  /// It may spoil 64 bytes after each row.
  void (*gather)(const ByteWindows&, uint8_t* rows, int64_t row_stride);
  /// Copies rows to follow each other. In each block of 16 bytes, place i takes the byte that
  /// `order` names at i. `depth` is a multiple of 16.
  void (*shuffle)(const uint8_t* rows, int64_t count, int64_t row_stride, const uint8_t* order,
                  int64_t depth, uint8_t* to);
  /// sums[row][column] += of_rows[row] * of_columns[column], in whole panels.
  void (*add_outer)(const int32_t* of_rows, int64_t rows, const int32_t* of_columns,
                    int64_t columns, int32_t* sums, int64_t sums_stride);
};

IntegerGemmFunctions integer_gemm_functions();

}  // namespace graft::dnn::simd
