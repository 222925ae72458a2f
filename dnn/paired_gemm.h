// Products by a weight with a quarter fewer multiplications, by Winograd's inner product:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row and each column. The rest trades a multiply-add
// for two additions, which cost nothing where the processor has separate adders. Half of the terms
// are taken that way, so that both kinds of unit are busy.
//
// The sums would drown the smaller operand, so both are brought to one size by powers of two: first
// each row of b, with the matching column of a, and then each row of a and each column of b, a
// slice of the depth at a time. Some signs are flipped in both, so that a0 a1 cancels out where a
// is positive. An infinity gives NaN in its row, or its column. No other rows or columns mix.
#pragma once

#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/gemm_packing.h"
#include "graft/dnn/simd/paired_gemm.h"

namespace graft::dnn {

/// Multiplies by a matrix of a given size.
class PairedGemm {
 public:
  PairedGemm(int64_t depth, int64_t columns);

  /// True if this beats `Gemm`, with the packing of a paid for.
  static bool pays(int64_t depth, int64_t columns);

  int64_t nr_panels() const { return divide_up(columns_, kernel_.width); }
  /// The shares of a product with `rows` rows.
  GemmShares shares(int threads, int64_t rows) const;

  /// The request to pack an input that is laid out like `source`, whose `data` is not used.
  Packing packing(size_t input, const PanelSource& source, int threads) const;
  /// Writes a column of the matrix that was packed.
  void unpack_column(const float* packed, int64_t column, float* to) const;

  /// The most rows that `multiply` should be given at once.
  int64_t block_rows() const;
  /// What `multiply` needs for up to `rows` rows, a multiple of the alignment.
  size_t scratch_bytes(int64_t rows) const;

  /// Stores the product of `a` and some panels, with all of the epilogue. `c` starts at column 0.
  void multiply(const simd::RowSet& a, const float* packed, IndexRange panels,
                const simd::Destination& c, const FusedEpilogue& epilogue,
                std::byte* scratch) const;

 private:
  IndexRange depths(int64_t slice) const {
    return {slice * slice_depth_, std::min((slice + 1) * slice_depth_, padded_depth_)};
  }
  // The packed matrix is a factor for each of its rows, and then the panels, slice by slice.
  int64_t slice_offset(int64_t panel, int64_t slice) const;
  int64_t block_floats(int64_t rows) const;
  int64_t spare_floats() const;
  int64_t slices_at_once(int64_t rows) const;
  void pack(const PanelSource& source, int threads, float* packed) const;
  void pack_rows(const simd::RowSet& a, const simd::PairedProduct& product, int64_t slice,
                 const float* factors, float* gathered, float* to) const;
  void multiply_row(const float* tiles, const float* packed, IndexRange panels,
                    const simd::Destination& c, float* sums) const;

  simd::PairedKernel kernel_ = simd::paired_kernel();
  simd::EpilogueFunction activate_ = simd::epilogue_function();
  int64_t depth_;
  int64_t columns_;
  int64_t padded_depth_;
  int64_t slice_depth_;
  int64_t slices_;
};

}  // namespace graft::dnn
