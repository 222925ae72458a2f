#include "graft/dnn/batch_norm_algorithms.h"
#include "graft/dnn/pooling_geometry.h"
#include "graft/dnn/simd/batch_norm.h"
#include "graft/dnn/simd/signed_pooling.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn::batch_norm {

Kernel bind_simd(const SignedMaxPooling::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param, problem.inputs[0], problem.outputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const auto run = [=, choose = simd::signed_pooling_kernel().choose](const KernelArgs& args) {
    const int64_t rows = geometry.output_rows();
    parallel_ranges(threads, geometry.images * rows, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t image = row / rows * geometry.input_pixels() * geometry.channels;
        choose({geometry, row % rows, args.input<float>(0) + image, args.input<float>(1)},
               args.output<float>(0) + row * geometry.output_width() * geometry.channels);
      }
    });
  };
  return {.run = run, .flops = geometry.taps(), .held_bytes = geometry.held_bytes()};
}

// Windows overlap, so threads take whole images. A row of dx gets its share of the statistics'
// gradients just before the first window adds to it, so that it passes through the cache once.
Kernel bind_simd(const PooledBatchNormBackward::Param& param, const Problem& problem) {
  const PoolingGeometry geometry(param.pooling, problem.inputs[1], problem.inputs[0]);
  const int threads = geometry.useful_threads(problem.threads);
  const int64_t channels = geometry.channels;
  const int64_t pixels = geometry.input_pixels();
  const auto run = [=, affine = simd::channel_affine_function(),
                    spread = simd::signed_pooling_kernel().spread](const KernelArgs& args) {
    const auto* x = args.input<float>(1);
    const auto* scale = args.input<float>(2);
    auto* dx = args.output<float>(0);
    auto* factors = reinterpret_cast<float*>(args.workspace);
    float* offsets = factors + channels;
    for (int64_t c = 0; c < channels; ++c) {
      const double inverse = 1 / std::sqrt(double{args.input<float>(4)[c]} + param.epsilon);
      const double share = -scale[c] * inverse / static_cast<double>(geometry.images * pixels);
      factors[c] = static_cast<float>(share * args.input<float>(5)[c] * inverse);
      offsets[c] = static_cast<float>(share * args.input<float>(6)[c]);
    }
    parallel_ranges(threads, geometry.images, [&](int64_t begin, int64_t end, int /*piece*/) {
      int64_t done = begin * pixels;
      const auto start_up_to = [&](int64_t pixel) {
        if (pixel <= done) return;
        affine({channels, 1, done, pixel}, {{x, args.input<float>(3)}, factors, offsets}, dx);
        done = pixel;
      };
      const int64_t rows = geometry.output_rows();
      for (int64_t row = begin * rows; row < end * rows; ++row) {
        const int64_t image = row / rows * pixels;
        geometry.row_box(row % rows).for_each([&](int64_t pixel) {
          start_up_to(image + pixel + geometry.axes[2].input_size);
        });
        spread({geometry, row % rows, x + image * channels, scale},
               args.input<float>(0) + row * geometry.output_width() * channels,
               dx + image * channels);
      }
      start_up_to(end * pixels);
    });
  };
  return {.run = run,
          .workspace_bytes = 2 * channels * sizeof(float),
          .flops = geometry.taps(),
          .held_bytes = geometry.held_bytes()};
}

}  // namespace graft::dnn::batch_norm
