#include "graft/dnn/strided_copy.h"

#include <cstring>
#include <numeric>

#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// The widest move that every x86-64 processor has.
constexpr int64_t chunk = 16;
// From here on, calling memcpy beats moving chunks.
constexpr int64_t long_row_bytes = 192;
// A transposed tile and its source fit in L1 together.
constexpr int64_t tile_bytes = 16384;
constexpr int64_t transposed_columns = 64;

constexpr size_t target_operand = 0;
constexpr size_t source_operand = 1;

// Orders the axes so that the target is written as consecutively as it can be.
LoopNest in_target_order(const TensorLayout& source, const TensorLayout& target) {
  std::array<int64_t, max_rank> axes{};
  const std::span order(axes.data(), target.ndim);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::less(),
                    [&](int64_t axis) { return std::pair(-std::abs(target.stride[axis]), axis); });
  return collapse(std::array{target.permuted(order), source.permuted(order)});
}

// Takes a short innermost loop that is consecutive on both sides as one larger element.
int64_t merge_short_run(LoopNest& nest, int64_t size) {
  if (nest.empty() || nest.back().stride != Offsets{size, size}) return size;
  const int64_t bytes = nest.back().size * size;
  if (bytes > chunk || !std::has_single_bit(static_cast<uint64_t>(bytes))) return size;
  nest.pop_back();
  return bytes;
}

}  // namespace

template <int64_t Size>
struct BlockCopy::Methods {
  static void by_element(const BlockCopy& copy, const std::byte* source, std::byte* target,
                         int64_t rows, int64_t columns) {
    Strides from = copy.source_;
    Strides to = copy.target_;
    if (columns < 8 && rows > columns) {  // The longer loop goes inside.
      std::swap(rows, columns);
      std::swap(from.row, from.column);
      std::swap(to.row, to.column);
    }
    for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
      for (int64_t column = 0; column < columns; ++column) {
        std::memcpy(target + row * to.row + column * to.column,
                    source + row * from.row + column * from.column, Size);
      }
    }
  }

  static void by_row(const BlockCopy& copy, const std::byte* source, std::byte* target,
                     int64_t rows, int64_t columns) {
    const int64_t bytes = columns * Size;
    if (bytes < chunk) return by_element(copy, source, target, rows, columns);
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* from = source + row * copy.source_.row;
      std::byte* to = target + row * copy.target_.row;
      if (bytes >= long_row_bytes) {
        std::memcpy(to, from, bytes);
        continue;
      }
      for (int64_t i = 0; i < bytes - chunk; i += chunk) std::memcpy(to + i, from + i, chunk);
      std::memcpy(to + bytes - chunk, from + bytes - chunk, chunk);
    }
  }

  static void by_filling(const BlockCopy& copy, const std::byte* source, std::byte* target,
                         int64_t rows, int64_t columns) {
    const int64_t bytes = columns * Size;
    if (bytes < chunk) return by_element(copy, source, target, rows, columns);
    const int64_t source_row = copy.source_.row;
    const int64_t target_row = copy.target_.row;
    for (int64_t row = 0; row < rows; ++row) {
      std::array<std::byte, chunk> pattern;
#pragma GCC unroll 16
      for (int64_t i = 0; i < chunk; i += Size) {
        std::memcpy(&pattern[i], source + row * source_row, Size);
      }
      std::byte* to = target + row * target_row;
#pragma GCC unroll 4
      for (int64_t i = 0; i < bytes - chunk; i += chunk) std::memcpy(to + i, &pattern, chunk);
      std::memcpy(to + bytes - chunk, &pattern, chunk);
    }
  }

  static void by_transposing(const BlockCopy& copy, const std::byte* source, std::byte* target,
                             int64_t rows, int64_t columns) {
    if (!copy.transpose_(source, copy.source_.column, target, copy.target_.row, rows, columns)) {
      by_element(copy, source, target, rows, columns);
    }
  }

  static Function choose(const BlockCopy& copy) {
    if (copy.target_.column != Size) return by_element;
    if (copy.source_.column == Size) return by_row;
    if (copy.source_.column == 0) return by_filling;
    return copy.transpose_ != nullptr ? by_transposing : by_element;
  }
};

BlockCopy::BlockCopy(int64_t element_size, Strides source, Strides target)
    : source_(source), target_(target) {
  if (element_size == 4 && source.row == 4) transpose_ = simd::transpose_function();
  constexpr std::array choosers = {Methods<1>::choose, Methods<2>::choose, Methods<4>::choose,
                                   Methods<8>::choose, Methods<16>::choose};
  function_ = choosers[std::countr_zero(static_cast<uint64_t>(element_size))](*this);
}

StridedCopy::Plan StridedCopy::plan(const TensorLayout& source, const TensorLayout& target) {
  LoopNest nest = in_target_order(source, target);
  auto size = static_cast<int64_t>(size_of(source.dtype));
  // Smaller elements would merge into four bytes that lack the alignment which transposing needs.
  if (size >= 4) size = merge_short_run(nest, size);
  const Loop columns = take_innermost(nest);

  // Where the columns jump through the source, the rows should be what is consecutive in it.
  const auto consecutive = std::ranges::find_if(
      nest, [&](const Loop& loop) { return loop.stride[source_operand] == size; });
  const bool transposes =
      std::abs(columns.stride[source_operand]) > size && consecutive != nest.end();
  if (transposes) std::rotate(consecutive, consecutive + 1, nest.end());
  const Loop rows = take_innermost(nest);

  const int64_t area = tile_bytes / size;
  const int64_t max_columns =
      transposes ? std::max(transposed_columns, area / rows.size / 16 * 16) : area;
  return {TiledNest(std::move(nest), rows, columns, area, max_columns),
          BlockCopy(size, {rows.stride[source_operand], columns.stride[source_operand]},
                    {rows.stride[target_operand], columns.stride[target_operand]})};
}

StridedCopy::StridedCopy(const TensorLayout& source, const TensorLayout& target, int threads)
    : plan_(plan(source, target)),
      threads_(threads_for(threads, static_cast<int64_t>(target.bytes() / sizeof(float)))) {}

void StridedCopy::operator()(const std::byte* source, std::byte* target) const {
  parallel(threads_, [&](int piece) { run_piece(source, target, piece, threads_); });
}

void StridedCopy::run_piece(const std::byte* source, std::byte* target, int piece,
                            int nr_pieces) const {
  const int64_t count = plan_.tiles.nr_tiles();
  const auto copy = [&](const Offsets& at, int64_t rows, int64_t columns) {
    plan_.block(source + at[source_operand], target + at[target_operand], rows, columns);
  };
  const bool whole = nr_pieces == 1;  // Dividing would take longer than a tiny copy.
  plan_.tiles.for_each_tile(whole ? 0 : count * piece / nr_pieces,
                            whole ? count : count * (piece + 1) / nr_pieces, copy);
}

void fill_with_zeros(std::byte* target, size_t bytes, int threads) {
  const auto size = static_cast<int64_t>(bytes);
  parallel_ranges(threads_for(threads, size / 4), size, [&](int64_t begin, int64_t end, int) {
    std::memset(target + begin, 0, end - begin);
  });
}

}  // namespace graft::dnn
