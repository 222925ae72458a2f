#include "graft/dnn/matrix_mul_gemm.h"

#include "graft/dnn/element.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/gemm_packing.h"
#include "graft/dnn/matrix_mul_geometry.h"
#include "graft/dnn/text.h"

namespace graft::dnn {
namespace {

void pack(const float* b, int64_t depth, MatrixStrides strides, const Panel& panel, float* packed) {
  pack_panel({b + panel.first_column * strides.column,
              {panel.columns, strides.column},
              {depth, strides.row}},
             panel.width, packed);
}

// A lasting b is packed beforehand. Any other is packed a panel at a time, just before its use and
// by the thread that uses it.
class GemmProduct {
 public:
  GemmProduct(const MatrixMul::Param& param, const Problem& problem)
      : g_(param, problem),
        threads_(problem.threads),
        epilogue_(param.epilogue),
        gemm_(g_.n, 1, g_.a.column == 1 ? g_.k : 0),
        shares_(problem.threads, g_.batch() * g_.m, gemm_, g_.k, g_.k),
        is_prepacked_(problem.is_lasting(1) && g_.batch() == 1),
        block_(std::min(block_rows(g_.k), g_.m)),
        gathers_a_(g_.a.column > 1 && gemm_.panels().size() > 1),
        row_offsets_(strided_offsets(block_, gathers_a_ ? g_.k : g_.a.row)),
        panel_bytes_(is_prepacked_ ? 0 : align_up(g_.k * gemm_.widest_panel() * sizeof(float))),
        share_bytes_(panel_bytes_ + (gathers_a_ ? align_up(block_ * g_.k * sizeof(float)) : 0)) {}

  Kernel kernel() const {
    Kernel result{.run = *this,
                  .workspace_bytes = shares_.count() * share_bytes_,
                  .overwritable_inputs = epilogue_.overwritable_inputs(),
                  .flops = g_.flops()};
    if (is_prepacked_) result.packings = {matrix_packing(gemm_, g_.k, g_.b, threads_)};
    return result;
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange rows, IndexRange panels, int piece) {
      for (int64_t product = rows.begin / g_.m; product * g_.m < rows.end; ++product) {
        const int64_t first = product * g_.m;
        IndexRange{std::max(rows.begin, first), std::min(rows.end, first + g_.m)}.for_each_block(
            block_, [&](IndexRange block) {
              multiply(args, product, block, panels, args.workspace + piece * share_bytes_);
            });
      }
    });
  }

 private:
  void multiply(const KernelArgs& args, int64_t product, IndexRange rows, IndexRange panels,
                std::byte* scratch) const {
    simd::RowSet a{args.input<float>(0) + offset_of(g_.a_batch, product) +
                       (rows.begin - product * g_.m) * g_.a.row,
                   std::span(row_offsets_).first(rows.size()), one_run, g_.k, g_.a.column};
    if (gathers_a_) {
      auto* gathered = reinterpret_cast<float*>(scratch + panel_bytes_);
      pack_panel({a.data, {g_.k, g_.a.column}, {rows.size(), g_.a.row}}, g_.k, gathered);
      a.data = gathered;
      a.step = 1;
    }
    const float* b = args.input<float>(1) + offset_of(g_.b_batch, product);
    const simd::Destination output = epilogue_.destination(args, g_.n);
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = gemm_.panels()[i];
      const simd::Destination c = output.at(rows.begin, panel.first_column);
      if (is_prepacked_) {
        const int64_t next = i + 1 < panels.end ? i + 1 : panels.begin;
        gemm_.multiply(a, panel, gemm_.packed_panel(b, i, g_.k).data(), c,
                       gemm_.packed_panel(b, next, g_.k));
      } else {
        pack(b, g_.k, g_.b, panel, reinterpret_cast<float*>(scratch));
        gemm_.multiply(a, panel, reinterpret_cast<float*>(scratch), c);
      }
      epilogue_.complete(c, rows.size(), panel.columns);
    }
  }

  MatrixMulGeometry g_;
  int threads_;
  FusedEpilogue epilogue_;
  Gemm gemm_;
  GemmShares shares_;
  bool is_prepacked_;
  int64_t block_;
  // A transposed a is slow to read in place, so it is copied if several panels will read it.
  bool gathers_a_;
  std::vector<int64_t> row_offsets_;
  size_t panel_bytes_;
  size_t share_bytes_;
};

}  // namespace

Packing matrix_packing(const Gemm& gemm, int64_t depth, MatrixStrides strides, int threads) {
  const int64_t floats = gemm.packed_width() * depth;
  const auto pack_all = [=](const void* b, void* packed) {
    const std::vector<Panel>& panels = gemm.panels();
    parallel_ranges(threads_for(threads, floats), std::ssize(panels),
                    [&](int64_t begin, int64_t end, int /*piece*/) {
                      for (int64_t i = begin; i < end; ++i) {
                        pack(static_cast<const float*>(b), depth, strides, panels[i],
                             static_cast<float*>(packed) + panels[i].position * depth);
                      }
                    });
  };
  return {.input = 1,
          .format = cat("matrix ", depth, " by ", strides.row, ",", strides.column, " in ", gemm),
          .bytes = floats * sizeof(float),
          .pack = pack_all};
}

Kernel bind_gemm_matrix_mul(const MatrixMul::Param& param, const Problem& problem) {
  return GemmProduct(param, problem).kernel();
}

}  // namespace graft::dnn
