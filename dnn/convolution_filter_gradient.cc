#include "graft/dnn/convolution_filter_gradient.h"

#include "graft/dnn/convolution_tiles.h"
#include "graft/dnn/convolution_windows.h"
#include "graft/dnn/simd/depthwise.h"
#include "graft/dnn/simd/transpose_floats.h"

namespace graft::dnn {
namespace {

// The sums run over pixels, so threads that divide the pixels each keep sums of their own, at the
// start of the workspace: for each panel, a row for each tap and input channel.
class FilterSums {
 public:
  FilterSums(const PlanarConvolution& conv, const Gemm& gemm, int parts)
      : conv_(conv),
        panels_(gemm.panels()),
        parts_(parts),
        depth_(conv.g.taps() * conv.g.group_inputs),
        part_floats_(odd_lines(depth_ * gemm.packed_width())) {}

  size_t bytes() const { return parts_ * part_floats_ * sizeof(float); }

  float* of(const KernelArgs& args, int piece, const Panel& panel) const {
    return reinterpret_cast<float*>(args.workspace) + piece % parts_ * part_floats_ +
           panel.position * depth_;
  }

  // Adds the parts up, and stores them in the filter's order.
  void store(const KernelArgs& args) const {
    const int threads = threads_for(conv_.threads, part_floats_);
    parallel_ranges(threads, std::ssize(panels_), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const Panel& panel = panels_[i];
        const std::span total(of(args, 0, panel), depth_ * panel.width);
        constexpr float one = 1;
        if (parts_ > 1) add_.add_rows(&one, 0, of(args, 1, panel), part_floats_, parts_ - 1, total);
        store_panel(total.data(), panel,
                    args.output<float>(0) + panel.first_column * conv_.g.filter_strides().output);
      }
    });
  }

 private:
  void store_panel(const float* total, const Panel& panel, float* filter) const {
    const ConvGeometry& g = conv_.g;
    if (g.filter_format == FilterFormat::HWIO) {
      for (int64_t i = 0; i < depth_; ++i) {
        std::copy_n(total + i * panel.width, panel.columns, filter + i * g.output_channels());
      }
      return;
    }
    // Rows are gathered in the order of OIHW, some at a time, and transposed.
    constexpr int64_t capacity = 4096;
    alignas(memory_alignment) float rows[capacity];
    int64_t tap = 0;
    int64_t input = 0;
    IndexRange{0, depth_}.for_each_block(capacity / panel.width, [&](IndexRange block) {
      for (int64_t i = 0; i < block.size(); ++i) {
        std::copy_n(total + (tap * g.group_inputs + input) * panel.width, panel.width,
                    rows + i * panel.width);
        if (++tap == g.taps()) tap = 0, ++input;
      }
      transpose_(rows, panel.width, filter + block.begin, depth_, block.size(), panel.columns);
    });
  }

  PlanarConvolution conv_;
  std::vector<Panel> panels_;
  int parts_;
  int64_t depth_;
  int64_t part_floats_;
  simd::MatrixVectorKernel add_ = simd::matrix_vector_kernel();
  simd::TransposeFloats transpose_;
};

class GemmGradient {
 public:
  explicit GemmGradient(const PlanarConvolution& conv)
      : g_(conv.g),
        windows_(g_),
        gemm_(g_.group_outputs, g_.groups),
        // The windows of a pointwise convolution are evenly spaced across the ends of lines too.
        line_(windows_.are_evenly_spaced() ? 1 : g_.width().output),
        shares_(conv.threads, g_.batch * g_.output_pixels() / line_, gemm_,
                g_.taps() * g_.group_inputs * line_, windows_.floats_per_window() * line_),
        sums_(conv, gemm_, shares_.row_parts()),
        block_lines_(std::min(
            shares_.most_rows(),
            divide_up(block_rows(windows_.floats_per_window() + g_.output_channels()), line_))),
        panel_bytes_(align_up(block_lines_ * line_ * gemm_.widest_panel() * sizeof(float))),
        lines_bytes_(align_up(block_lines_ * sizeof(int64_t))),
        share_bytes_(panel_bytes_ + lines_bytes_ + windows_.scratch_bytes(block_lines_ * line_)) {
    for (const int64_t run : windows_.runs()) {
      for (int64_t i = 0; i < windows_.run_length(); ++i) element_offsets_.push_back(run + i);
    }
  }

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = sums_.bytes() + shares_.count() * share_bytes_,
            .flops = g_.flops(),
            .held_bytes = element_offsets_.size() * sizeof(int64_t)};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange lines, IndexRange panels, int piece) {
      lines.for_each_block(block_lines_, [&](IndexRange block) {
        accumulate(args, block, panels, piece, block.begin == lines.begin);
      });
    });
    sums_.store(args);
  }

 private:
  void accumulate(const KernelArgs& args, IndexRange lines, IndexRange panels, int piece,
                  bool is_first) const {
    std::byte* scratch = args.workspace + sums_.bytes() + piece * share_bytes_;
    const IndexRange pixels{lines.begin * line_, lines.end * line_};
    const simd::RowSet windows =
        windows_.locate(args.input<float>(0), pixels, scratch + panel_bytes_ + lines_bytes_);
    const int64_t run = windows_.are_evenly_spaced() ? pixels.size() : line_;
    const std::span starts(reinterpret_cast<int64_t*>(scratch + panel_bytes_), pixels.size() / run);
    for (int64_t i = 0; i < std::ssize(starts); ++i) starts[i] = windows.rows[i * run];

    auto* packed = reinterpret_cast<float*>(scratch);
    const float* gradient = args.input<float>(1) + pixels.begin * g_.output_channels();
    // The products fetch the larger operand of the next block.
    const IndexRange next{pixels.end,
                          std::min(pixels.end + pixels.size(), g_.batch * g_.output_pixels())};
    std::span upcoming = windows_.input_of(args.input<float>(0), next);
    if (const size_t size = next.size() * g_.output_channels(); size > upcoming.size()) {
      upcoming = {gradient + pixels.size() * g_.output_channels(), size};
    }
    for (int64_t i = panels.begin; i < panels.end; ++i) {
      const Panel& panel = gemm_.panels()[i];
      pack_panel({gradient + panel.first_column,
                  {panel.columns, 1},
                  {pixels.size(), g_.output_channels()}},
                 panel.width, packed);
      const float* group = windows.data + panel.first_column / g_.group_outputs * g_.group_inputs;
      float* own = sums_.of(args, piece, panel);
      gemm_.multiply({group, element_offsets_, starts, run, windows_.step()}, panel.padded(),
                     packed,
                     {.data = own, .stride = panel.width, .addend = is_first ? nullptr : own},
                     part_of(upcoming, i - panels.begin, panels.size()));
    }
  }

  ConvGeometry g_;
  Windows windows_;
  Gemm gemm_;
  // Blocks and shares are made of lines of this many pixels.
  int64_t line_;
  GemmShares shares_;
  FilterSums sums_;
  int64_t block_lines_;
  size_t panel_bytes_;
  size_t lines_bytes_;
  size_t share_bytes_;
  std::vector<int64_t> element_offsets_;
};

class DepthwiseGradient {
 public:
  explicit DepthwiseGradient(const PlanarConvolution& conv)
      : g_(conv.g),
        windows_(g_),
        gemm_(g_.groups),
        shares_(conv.threads, g_.batch * g_.output_pixels(), gemm_, g_.taps(),
                windows_.floats_per_window()),
        sums_(conv, gemm_, shares_.row_parts()),
        block_(std::min(shares_.most_rows(), windows_.block_size())) {}

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = sums_.bytes() + shares_.count() * windows_.scratch_bytes(block_),
            .flops = g_.flops()};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange pixels, IndexRange panels, int piece) {
      std::byte* scratch = args.workspace + sums_.bytes() + piece * windows_.scratch_bytes(block_);
      pixels.for_each_block(block_, [&](IndexRange block) {
        const simd::RowSet all = windows_.locate(args.input<float>(0), block, scratch);
        for (int64_t i = panels.begin; i < panels.end; ++i) {
          const Panel& panel = gemm_.panels()[i];
          float* own = sums_.of(args, piece, panel);
          if (block.begin == pixels.begin) std::fill_n(own, g_.taps() * panel.width, 0.0F);
          simd::RowSet windows = all;
          windows.data += panel.first_column;
          add_(windows, args.input<float>(1) + block.begin * g_.groups + panel.first_column,
               g_.groups, panel.columns, own);
        }
      });
    });
    sums_.store(args);
  }

 private:
  ConvGeometry g_;
  Windows windows_;
  Gemm gemm_;
  GemmShares shares_;
  FilterSums sums_;
  int64_t block_;
  simd::DepthwiseGradientFunction add_ = simd::depthwise_gradient_function();
};

// For a block of tiles, each plane of the inputs is transposed and multiplied by that plane of the
// output's gradient. A few input channels at a time, the products go back to nine taps.
class WinogradGradient {
 public:
  static constexpr int m = 4;

  explicit WinogradGradient(const PlanarConvolution& conv)
      : g_(conv.g),
        tiles_(g_, m),
        gemm_(g_.group_outputs),
        shares_(conv.threads, WinogradTiles::count(g_, m), gemm_, tiles_.planes() * g_.group_inputs,
                tiles_.planes() * g_.group_inputs),
        sums_(conv, gemm_, shares_.row_parts()),
        block_(std::min(shares_.most_rows(), most_tiles)),
        input_row_(odd_lines(g_.group_inputs)),
        input_plane_(odd_lines(block_ * input_row_)),
        gradient_plane_(odd_lines(block_ * gemm_.widest_panel())),
        product_plane_(odd_lines(most_inputs * gemm_.widest_panel())),
        channel_offsets_(strided_offsets(most_inputs, 1)) {}

  Kernel kernel() const {
    return {.run = *this,
            .workspace_bytes = sums_.bytes() + shares_.count() * share_bytes(),
            .flops = g_.flops()};
  }

  void operator()(const KernelArgs& args) const {
    shares_.run([&](IndexRange tiles, IndexRange panels, int piece) {
      auto* inputs =
          reinterpret_cast<float*>(args.workspace + sums_.bytes() + piece * share_bytes());
      tiles.for_each_block(block_, [&](IndexRange block) {
        tiles_.transform_inputs(args.input<float>(0), block, inputs, input_row_, input_plane_);
        for (int64_t i = panels.begin; i < panels.end; ++i) {
          const Panel& panel = gemm_.panels()[i];
          float* own = sums_.of(args, piece, panel);
          if (block.begin == tiles.begin) {
            std::fill_n(own, g_.taps() * g_.group_inputs * panel.width, 0.0F);
          }
          accumulate(args.input<float>(1), block, panel, inputs, own);
        }
      });
    });
    sums_.store(args);
  }

  // Enough tiles to pay for transforming the products.
  static constexpr int64_t most_tiles = 64;

 private:
  // Whole cache lines of channels, and whole tiles of the kernel.
  static constexpr int64_t most_inputs = 48;

  size_t share_bytes() const {
    return tiles_.planes() * (input_plane_ + gradient_plane_ + product_plane_) * sizeof(float);
  }

  void accumulate(const float* gradient, IndexRange block, const Panel& panel, float* inputs,
                  float* sums) const {
    float* gradients = inputs + tiles_.planes() * input_plane_;
    float* products = gradients + tiles_.planes() * gradient_plane_;
    tiles_.for_each_output(block, [&](int64_t index, const WinogradTiles::Extent& tile) {
      tiles_.transforms().transform_gradient(
          {gradient + tile.pixel * g_.group_outputs + panel.first_column, g_.group_outputs,
           g_.width().output, tile.rows, tile.columns},
          panel.columns, gradients + index * panel.width, gradient_plane_);
    });
    for (int64_t first = 0; first < g_.group_inputs; first += most_inputs) {
      const int64_t count = std::min(most_inputs, g_.group_inputs - first);
      for (int64_t plane = 0; plane < tiles_.planes(); ++plane) {
        gemm_.multiply(
            {inputs + plane * input_plane_ + first, std::span(channel_offsets_).first(count),
             one_run, block.size(), input_row_},
            panel.padded(), gradients + plane * gradient_plane_,
            {products + plane * product_plane_, panel.width});
      }
      tiles_.transforms().add_to_taps(products, product_plane_, count * panel.width,
                                      sums + first * panel.width, g_.group_inputs * panel.width);
    }
  }

  ConvGeometry g_;
  WinogradTiles tiles_;
  Gemm gemm_;
  GemmShares shares_;
  FilterSums sums_;
  int64_t block_;
  // In floats.
  int64_t input_row_;
  int64_t input_plane_;
  int64_t gradient_plane_;
  int64_t product_plane_;
  std::vector<int64_t> channel_offsets_;
};

double gemm_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!Windows::are_practical(g)) return PlanarAlgorithm::never;
  return static_cast<double>(g.batch * g.output_pixels()) *
         static_cast<double>(g.taps() * g.input_channels()) *
         PlanarConvolution::vectors(g.group_outputs);
}

double depthwise_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  const bool applies = g.groups > 1 && g.group_inputs == 1 && g.group_outputs == 1;
  return applies && Windows::are_practical(g) ? 0 : PlanarAlgorithm::never;
}

double winograd_time(const PlanarConvolution& conv) {
  const ConvGeometry& g = conv.g;
  if (!WinogradTiles::suit(g)) return PlanarAlgorithm::never;
  constexpr double planes = simd::WinogradKernel::most_planes;
  constexpr double transform = 12;  // For each vector of each plane.
  const int64_t tiles = WinogradTiles::count(g, WinogradGradient::m);
  const auto blocks = static_cast<double>(divide_up(tiles, WinogradGradient::most_tiles));
  const double outputs = PlanarConvolution::vectors(g.group_outputs);
  const double products = static_cast<double>(g.group_inputs) * outputs;
  const double channels = PlanarConvolution::vectors(g.group_inputs) + outputs;
  return planes * (static_cast<double>(tiles) * (products + transform * channels) +
                   blocks * transform * products);
}

template <class Gradient>
Kernel bind_gradient(const PlanarConvolution& conv) {
  return Gradient(conv).kernel();
}

// The output's gradient is copied into panels and the input is not. For a pointwise filter the two
// can trade places, which transposes the result, so the narrower one is copied.
Kernel bind_gemm(const PlanarConvolution& conv) {
  const auto is_pointwise = [](const ConvAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  };
  const ConvGeometry& g = conv.g;
  const auto padded = [](int64_t columns, int64_t rows) {
    return PlanarConvolution::vectors(columns) * static_cast<double>(rows);
  };
  if (g.groups > 1 || !std::ranges::all_of(g.axes, is_pointwise) ||
      g.group_inputs >= g.group_outputs ||
      padded(g.group_inputs, g.group_outputs) > 1.2 * padded(g.group_outputs, g.group_inputs)) {
    return GemmGradient(conv).kernel();
  }
  PlanarConvolution traded = conv;
  std::swap(traded.g.group_inputs, traded.g.group_outputs);
  traded.g.filter_format =
      g.filter_format == FilterFormat::OIHW ? FilterFormat::HWIO : FilterFormat::OIHW;
  Kernel kernel = GemmGradient(traded).kernel();
  kernel.run = [run = std::move(kernel.run)](KernelArgs args) {
    const void* const inputs[] = {args.inputs[1], args.inputs[0]};
    args.inputs = inputs;
    run(args);
  };
  return kernel;
}

}  // namespace

const PlanarAlgorithm gemm_filter_gradient{gemm_time, bind_gemm};
const PlanarAlgorithm depthwise_filter_gradient{depthwise_time, bind_gradient<DepthwiseGradient>};
const PlanarAlgorithm winograd_filter_gradient{winograd_time, bind_gradient<WinogradGradient>};

}  // namespace graft::dnn
