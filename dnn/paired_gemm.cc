#include "graft/dnn/paired_gemm.h"

#include <cmath>

#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

using simd::paired_chunk;
using simd::paired_slice_header;
using simd::paired_streams;
using simd::paired_tile_header;
using simd::paired_tile_rows;

// A slice of a panel stays in L1 while the tiles pass by.
int64_t slice_depth(int64_t depth, int64_t width) {
  const auto most = static_cast<int64_t>(cache_sizes().l1 * 3 / 4 / sizeof(float)) / width;
  return round_up(divide_up(depth, divide_up(depth, std::max<int64_t>(most, 64))), paired_chunk);
}

// The packed tiles stay in L2 while the panels pass by.
int64_t most_packed_floats() {
  return static_cast<int64_t>(cache_sizes().l2 * 5 / 8 / sizeof(float));
}

// The power of two that brings a row of b to about 1, with the sign that the row is given.
float row_factor(float largest, int64_t row) {
  if (largest == 0) return 0;
  const bool is_flipped = row % paired_chunk == 5 || row % paired_chunk == 7;
  return std::ldexp(is_flipped ? -1.0F : 1.0F, std::clamp(std::ilogb(largest), -126, 126));
}

// Copies the elements `depths` of one row.
void gather(const simd::RowSet& a, int64_t row, IndexRange depths, float* to) {
  int64_t run = depths.begin / a.run_length;
  for (int64_t k = depths.begin; k < depths.end; ++run) {
    const int64_t first = k - run * a.run_length;
    const int64_t count = std::min(a.run_length - first, depths.end - k);
    const float* from = a.data + a.rows[row] + a.runs[run] + first * a.step;
    if (a.step == 1) {
      std::copy_n(from, count, to);
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * a.step];
    }
    to += count;
    k += count;
  }
}

}  // namespace

PairedGemm::PairedGemm(int64_t depth, int64_t columns)
    : depth_(depth),
      columns_(columns),
      padded_depth_(round_up(depth, paired_chunk)),
      slice_depth_(slice_depth(depth, kernel_.width)),
      slices_(divide_up(depth, slice_depth_)) {}

bool PairedGemm::pays(int64_t depth, int64_t columns) {
  return has_separate_adders() && depth >= 64 && columns >= 8 * simd::paired_kernel().width;
}

GemmShares PairedGemm::shares(int threads, int64_t rows) const {
  return {threads, rows, nr_panels(), depth_ * nr_panels() * kernel_.width, depth_};
}

int64_t PairedGemm::slice_offset(int64_t panel, int64_t slice) const {
  const int64_t rows = panel * (padded_depth_ + slices_ * paired_slice_header) +
                       std::min(slice * slice_depth_, padded_depth_) + slice * paired_slice_header;
  return round_up(depth_, line_floats) + rows * kernel_.width;
}

Packing PairedGemm::packing(size_t input, const PanelSource& source, int threads) const {
  std::string format = cat("pairs ", slice_depth_, " by ", kernel_.width);
  for (const Steps& index : {source.columns, source.inner, source.middle, source.outer}) {
    format += cat(" ", index.count, ",", index.stride);
  }
  const auto pack_all = [self = *this, source, threads = threads_for(threads, depth_ * columns_)](
                            const void* data, void* packed) {
    PanelSource matrix = source;
    matrix.data = static_cast<const float*>(data);
    self.pack(matrix, threads, static_cast<float*>(packed));
  };
  return {input, format, slice_offset(nr_panels(), 0) * sizeof(float), pack_all};
}

void PairedGemm::pack(const PanelSource& source, int threads, float* packed) const {
  const int64_t width = kernel_.width;
  const int64_t lanes = width / 2;
  // A panel's plain rows go at the end of its place, and move forward as they are scaled.
  const auto plain_rows = [&](int64_t panel) {
    return packed + slice_offset(panel + 1, 0) - padded_depth_ * width;
  };
  std::vector<float> largest(threads * depth_ * lanes);
  // A matrix that is stored by rows is read a few of them at a time, and not a page for each line.
  const bool is_by_rows = source.columns.stride == 1 && source.inner.count == depth_;
  parallel_ranges(threads, nr_panels(), [&](int64_t begin, int64_t end, int piece) {
    IndexRange{0, depth_}.for_each_block(is_by_rows ? 64 : depth_, [&](IndexRange rows) {
      for (int64_t i = begin; i < end; ++i) {
        PanelSource part = source;
        part.data += i * width * source.columns.stride + rows.begin * source.inner.stride;
        part.columns.count = std::min(width, columns_ - i * width);
        if (is_by_rows) part.inner.count = rows.size();
        float* const to = plain_rows(i) + rows.begin * width;
        pack_panel(part, width, to);
        kernel_.find_largest(to, rows.size(), &largest[(piece * depth_ + rows.begin) * lanes]);
      }
    });
  });
  std::vector<float> inverses(padded_depth_);
  std::fill(packed, packed + slice_offset(0, 0), 0.0F);
  for (int64_t k = 0; k < depth_; ++k) {
    float most = 0;
    for (int piece = 0; piece < threads; ++piece) {
      const std::span row = std::span(largest).subspan((piece * depth_ + k) * lanes, lanes);
      most = std::max(most, std::ranges::max(row));
    }
    packed[k] = row_factor(most, k);
    inverses[k] = packed[k] != 0 ? 1 / packed[k] : 0;
  }
  parallel_ranges(threads, nr_panels(), [&](int64_t begin, int64_t end, int /*piece*/) {
    for (int64_t i = begin; i < end; ++i) {
      std::fill(plain_rows(i) + depth_ * width, plain_rows(i) + padded_depth_ * width, 0.0F);
      for (int64_t slice = 0; slice < slices_; ++slice) {
        const IndexRange rows = depths(slice);
        kernel_.pack_slice(plain_rows(i) + rows.begin * width, inverses.data() + rows.begin,
                           rows.size(), packed + slice_offset(i, slice));
      }
    }
  });
}

void PairedGemm::unpack_column(const float* packed, int64_t column, float* to) const {
  const int64_t width = kernel_.width;
  for (int64_t slice = 0; slice < slices_; ++slice) {
    const float* from = packed + slice_offset(column / width, slice) + column % width;
    const float scale = *from;
    from += paired_slice_header * width;
    for (int64_t k = depths(slice).begin; k < std::min(depths(slice).end, depth_); ++k) {
      to[k] = *from * scale * packed[k];
      from += width;
    }
  }
}

int64_t PairedGemm::block_rows() const {
  return std::clamp<int64_t>(most_packed_floats() / slice_depth_, 40, 400) / paired_tile_rows *
         paired_tile_rows;
}

int64_t PairedGemm::block_floats(int64_t rows) const {
  return round_up(divide_up(rows, paired_tile_rows) * paired_tile_header + rows * slice_depth_,
                  line_floats);
}

// For a tile's rows while they are gathered, or a single row's sums.
int64_t PairedGemm::spare_floats() const {
  return round_up(std::max(paired_tile_rows * slice_depth_, paired_streams * kernel_.width),
                  line_floats);
}

int64_t PairedGemm::slices_at_once(int64_t rows) const {
  return std::clamp<int64_t>(most_packed_floats() / block_floats(rows), 1, slices_);
}

size_t PairedGemm::scratch_bytes(int64_t rows) const {
  const int64_t block = block_floats(rows);
  const int64_t blocks = std::max(block, std::min(most_packed_floats(), slices_ * block));
  return align_up((spare_floats() + blocks) * sizeof(float));
}

void PairedGemm::pack_rows(const simd::RowSet& a, const simd::PairedProduct& product, int64_t slice,
                           const float* factors, float* gathered, float* to) const {
  const IndexRange wanted{depths(slice).begin, std::min(depths(slice).end, depth_)};
  const int64_t run = wanted.begin / a.run_length;
  const bool is_in_place = a.step == 1 && wanted.end <= (run + 1) * a.run_length;
  const float* const first = a.data + a.runs[run] + (wanted.begin - run * a.run_length);
  int64_t row = 0;
  for (const simd::PairedTiles& tiles : product.tiles) {
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const float* rows[paired_tile_rows];
      for (int64_t i = 0; i < tiles.rows; ++i, ++row) {
        if (!is_in_place) gather(a, row, wanted, gathered + i * slice_depth_);
        rows[i] = is_in_place ? first + a.rows[row] : gathered + i * slice_depth_;
      }
      kernel_.pack_tile(std::span(rows, tiles.rows), factors + wanted.begin, wanted.size(), to);
      to += paired_tile_header + tiles.rows * depths(slice).size();
    }
  }
}

// Reads the panels as several long streams.
void PairedGemm::multiply_row(const float* tiles, const float* packed, IndexRange panels,
                              const simd::Destination& c, float* sums) const {
  const int64_t width = kernel_.width;
  const int64_t length = divide_up(panels.size(), paired_streams);
  for (int64_t first = panels.begin; first < panels.begin + length; ++first) {
    std::fill_n(sums, paired_streams * width, 0.0F);
    for (int64_t panel = first; panel < panels.end; panel += length) {
      __builtin_prefetch(c.data + panel * width);
      if (c.bias != nullptr) __builtin_prefetch(c.bias + panel * width);
    }
    for (int64_t slice = 0; slice < slices_; ++slice) {
      const float* slices[paired_streams];
      for (int i = 0; i < paired_streams; ++i) {
        const int64_t panel = first + i * length;
        slices[i] = packed + slice_offset(panel < panels.end ? panel : first, slice);
      }
      kernel_.add_row(tiles + slice * block_floats(1), slices, depths(slice).size(), sums);
    }
    const float* sum = sums;
    for (int64_t panel = first; panel < panels.end; panel += length, sum += width) {
      kernel_.store_row(sum, std::min(width, columns_ - panel * width), c.at(0, panel * width));
    }
  }
}

void PairedGemm::multiply(const simd::RowSet& a, const float* packed, IndexRange panels,
                          const simd::Destination& c, const FusedEpilogue& epilogue,
                          std::byte* scratch) const {
  const int64_t rows = std::ssize(a.rows);
  // Tiles of nearly equal height, since a short one would wait for its sums.
  const int64_t tiles = divide_up(rows, paired_tile_rows);
  simd::PairedProduct product{
      .tiles = {{rows % tiles, rows / tiles + 1}, {tiles - rows % tiles, rows / tiles}},
      .activate = activate_};
  auto* const gathered = reinterpret_cast<float*>(scratch);
  float* const blocks = gathered + spare_floats();
  const int64_t block = block_floats(rows);
  const auto slice_at = [&](int64_t panel, int64_t slice) {
    return std::span(packed + slice_offset(panel, slice), packed + slice_offset(panel, slice + 1));
  };
  IndexRange{0, slices_}.for_each_block(slices_at_once(rows), [&](IndexRange slices) {
    for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
      pack_rows(a, product, slice, packed, gathered, blocks + (slice - slices.begin) * block);
    }
    if (rows == 1 && slices.size() == slices_) {
      multiply_row(blocks, packed, panels, c, gathered);
      const int64_t first = panels.begin * kernel_.width;
      epilogue.complete(c.at(0, first), 1, std::min(panels.end * kernel_.width, columns_) - first);
      return;
    }
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const simd::Destination to = c.at(0, panel * kernel_.width);
      product.columns = std::min(kernel_.width, columns_ - panel * kernel_.width);
      for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
        // The sums pass through `c` between slices.
        const bool is_last = slice + 1 == slices_;
        product.c = is_last ? to : simd::Destination{to.data, to.stride, to.bias, to.addend};
        if (slice > 0) product.c.bias = nullptr, product.c.addend = to.data;
        product.activation = is_last ? epilogue.remainder() : nullptr;
        product.a = blocks + (slice - slices.begin) * block;
        product.slice = packed + slice_offset(panel, slice);
        product.depth = depths(slice).size();
        product.upcoming = slice + 1 < slices.end   ? slice_at(panel, slice + 1)
                           : panel + 1 < panels.end ? slice_at(panel + 1, slices.begin)
                                                    : slice_at(panels.begin, slices.end % slices_);
        kernel_.multiply(product);
      }
    }
  });
}

}  // namespace graft::dnn
