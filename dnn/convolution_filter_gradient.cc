#include "graft/dnn/convolution_filter_gradient.h"

#include "graft/dnn/convolution_windows.h"

namespace graft::dnn {
namespace {

// The sums run over pixels, so threads that divide the pixels each keep sums of their own, in HWIO
// order. A second step adds those up and stores them in the filter's order.
class FilterGradient {
 public:
  explicit FilterGradient(const PlanarConvolution& conv)
      : g_(conv.g),
        threads_(conv.threads),
        windows_(g_),
        gemm_(g_.group_outputs, g_.groups),
        depth_(g_.taps() * g_.group_inputs),
        line_(g_.width().output),
        shares_(threads_, g_.batch * g_.height().output, gemm_, depth_ * line_,
                windows_.floats_per_window() * line_),
        block_lines_(std::min(shares_.most_rows(),
                              divide_up(block_rows(windows_.floats_per_window()), line_))),
        sums_bytes_(align_up(depth_ * gemm_.packed_width() * sizeof(float))),
        panel_bytes_(align_up(block_lines_ * line_ * gemm_.widest_panel() * sizeof(float))),
        lines_bytes_(align_up(block_lines_ * sizeof(int64_t))),
        share_bytes_(panel_bytes_ + lines_bytes_ + windows_.scratch_bytes(block_lines_ * line_)) {
    for (const int64_t run : windows_.runs()) {
      for (int64_t i = 0; i < windows_.run_length(); ++i) element_offsets_.push_back(run + i);
    }
  }

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = shares_.row_parts() * sums_bytes_ + shares_.count() * share_bytes_,
            .flops = g_.flops(),
            .held_bytes = element_offsets_.size() * sizeof(int64_t)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange lines, IndexRange panels, int piece) {
      std::byte* scratch =
          args.workspace + shares_.row_parts() * sums_bytes_ + piece * share_bytes_;
      lines.for_each_block(block_lines_, [&](IndexRange block) {
        accumulate(args, block, panels, sums(args, piece % shares_.row_parts()),
                   block.begin == lines.begin, scratch);
      });
    });
    const int threads = threads_for(threads_, depth_ * gemm_.packed_width());
    parallel_ranges(threads, std::ssize(gemm_.panels()), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) store(args, gemm_.panels()[i]);
    });
  }

 private:
  float* sums(const KernelArgs& args, int part) const {
    return reinterpret_cast<float*>(args.workspace + part * sums_bytes_);
  }

  void accumulate(const KernelArgs& args, IndexRange lines, IndexRange panels, float* sums,
                  bool is_first, std::byte* scratch) const {
    const IndexRange pixels{lines.begin * line_, lines.end * line_};
    const simd::RowSet windows =
        windows_.locate(args.input<float>(0), pixels, scratch + panel_bytes_ + lines_bytes_);
    const std::span starts(reinterpret_cast<int64_t*>(scratch + panel_bytes_), lines.size());
    for (int64_t i = 0; i < lines.size(); ++i) starts[i] = windows.rows[i * line_];

    auto* packed = reinterpret_cast<float*>(scratch);
    const float* gradient = args.input<float>(1) + pixels.begin * g_.output_channels();
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = gemm_.panels()[i];
      pack_panel(
          {gradient + panel.first_column, panel.columns, 1, pixels.size(), g_.output_channels()},
          panel.width, packed);
      const float* group = windows.data + panel.first_column / g_.group_outputs * g_.group_inputs;
      float* own = sums + panel.position * depth_;
      gemm_.multiply({group, element_offsets_, starts, line_, windows_.step()}, panel, packed,
                     {.data = own, .stride = panel.columns, .addend = is_first ? nullptr : own});
    }
  }

  void store(const KernelArgs& args, const Panel& panel) const {
    float* total = sums(args, 0) + panel.position * depth_;
    for (int part = 1; part < shares_.row_parts(); ++part) {
      const float* other = sums(args, part) + panel.position * depth_;
      for (int64_t i = 0; i < depth_ * panel.columns; ++i) total[i] += other[i];
    }
    const FilterStrides strides = g_.filter_strides();
    // A few input channels at a time keep both sides of a transposition in the cache.
    IndexRange{0, g_.group_inputs}.for_each_block(8, [&](IndexRange inputs) {
      for (int64_t tap = 0; tap < g_.taps(); ++tap) {
        for (int64_t i = inputs.begin; i < inputs.end; ++i) {
          const float* from = total + (tap * g_.group_inputs + i) * panel.columns;
          float* to = args.output<float>(0) + panel.first_column * strides.output +
                      tap * strides.tap + i * strides.input;
          for (int64_t j = 0; j < panel.columns; ++j) to[j * strides.output] = from[j];
        }
      }
    });
  }

  ConvGeometry g_;
  int threads_;
  Windows windows_;
  Gemm gemm_;
  int64_t depth_;
  // The pixels in a row of the output.
  int64_t line_;
  GemmShares shares_;
  int64_t block_lines_;
  size_t sums_bytes_;
  size_t panel_bytes_;
  size_t lines_bytes_;
  size_t share_bytes_;
  std::vector<int64_t> element_offsets_;
};

}  // namespace

Priority gemm_filter_gradient_priority(const PlanarConvolution& conv) {
  return Windows::are_practical(conv.g) ? Priority::Normal : Priority::NotApplicable;
}

Kernel bind_gemm_filter_gradient(const PlanarConvolution& conv) {
  return FilterGradient(conv).kernel();
}

}  // namespace graft::dnn
