#include "graft/dnn/grid_sample.h"

#include <cmath>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// A pixel that a point reads.
struct Tap {
  int64_t offset;
  double weight;
  // The weight's derivatives by the point's coordinates.
  std::array<double, 3> slopes;
};
using Taps = std::array<Tap, 64>;

// The weight of a pixel that lies `distance` before the point, and its derivative by that.
std::pair<double, double> weigh(GridInterpolation interpolation, double distance) {
  const double x = std::abs(distance);
  const double sign = distance < 0 ? -1 : 1;
  if (interpolation == GridInterpolation::Nearest) return {1, 0};
  if (interpolation == GridInterpolation::Linear) return {1 - x, -sign};
  constexpr double a = -0.75;
  if (x <= 1)
    return {((a + 2) * x - (a + 3)) * x * x + 1, sign * (3 * (a + 2) * x - 2 * (a + 3)) * x};
  return {a * (((x - 5) * x + 8) * x - 4), sign * a * ((3 * x - 10) * x + 8)};
}

struct Sampler {
  Sampler(const GridSample::Param& options, const Problem& problem)
      : param(options),
        image(problem.inputs[0]),
        rank(image.ndim - 2),
        channels(image[1]),
        pixels(image.product(2, image.ndim)),
        points(problem.inputs[1].product(1, rank + 1)) {}

  // The pixel that stands at `index`, or -1 for none.
  int64_t source(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (param.padding == GridPadding::Zeros || size == 0) return -1;
    if (param.padding == GridPadding::Border || size == 1) return index < 0 ? 0 : size - 1;
    const int64_t period = 2 * (param.align_corners ? size - 1 : size);
    const int64_t place = (index % period + period) % period;
    return place < size ? place : period - place - (param.align_corners ? 0 : 1);
  }

  // Multiplies out the first `count` taps with the pixels along one more axis.
  int extend(Taps& taps, int count, int coordinate, double value) const {
    const int axis = image.ndim - 1 - coordinate;
    const auto size = static_cast<double>(image[axis]);
    const double scale = (param.align_corners ? size - 1 : size) / 2;
    const double place = std::clamp(value * scale + (size - 1) / 2, -0x1p40, 0x1p40);
    const int reach = std::array{2, 1, 4}[static_cast<int>(param.interpolation)];
    const double nearest = reach == 1 ? std::nearbyint(place) : std::floor(place);
    const int64_t first = std::isnan(place) ? 0 : static_cast<int64_t>(nearest) - reach / 4;
    std::array<Tap, 16> before;
    std::copy_n(taps.begin(), count, before.begin());
    int total = 0;
    for (int64_t index = first; index < first + reach; ++index) {
      const int64_t pixel = source(index, image[axis]);
      const auto [weight, slope] = weigh(param.interpolation, place - static_cast<double>(index));
      for (int i = 0; pixel >= 0 && i < count; ++i) {
        Tap& tap = taps[total++] = before[i];
        for (double& other : tap.slopes) other *= weight;
        tap.slopes[coordinate] = tap.weight * slope * scale;
        tap.weight *= weight;
        tap.offset += pixel * image.stride[axis];
      }
    }
    return total;
  }

  template <class T>
  std::span<const Tap> taps_of(const T* grid, int64_t point, Taps& taps) const {
    taps[0] = {point / points * channels * pixels, 1, {}};
    int count = 1;
    for (int i = 0; i < rank; ++i) count = extend(taps, count, i, grid[point * rank + i]);
    return std::span(taps).first(count);
  }

  // Where a point's channel 0 lies in the output.
  int64_t output_at(int64_t point) const {
    return point / points * channels * points + point % points;
  }

  GridSample::Param param;
  TensorLayout image;
  int rank;
  int64_t channels;
  int64_t pixels;
  int64_t points;
};

template <class T>
void sample(const Sampler& s, const KernelArgs& args, int64_t begin, int64_t end) {
  Taps storage;
  for (int64_t point = begin; point < end; ++point) {
    const std::span<const Tap> taps = s.taps_of(args.input<T>(1), point, storage);
    T* y = args.output<T>(0) + s.output_at(point);
    for (int64_t c = 0; c < s.channels; ++c) {
      double sum = 0;
      for (const Tap& tap : taps) sum += tap.weight * args.input<T>(0)[c * s.pixels + tap.offset];
      y[c * s.points] = static_cast<T>(sum);
    }
  }
}

// For whole images [begin, end).
template <class T>
void spread(const Sampler& s, const KernelArgs& args, int64_t begin, int64_t end) {
  T* x_grad = args.output<T>(0);
  std::fill(x_grad + begin * s.channels * s.pixels, x_grad + end * s.channels * s.pixels, T{0});
  Taps storage;
  for (int64_t point = begin * s.points; point < end * s.points; ++point) {
    const T* grad = args.input<T>(2) + s.output_at(point);
    std::array<double, 3> sums{};
    for (const Tap& tap : s.taps_of(args.input<T>(1), point, storage)) {
      double product = 0;
      for (int64_t c = 0; c < s.channels; ++c) {
        x_grad[c * s.pixels + tap.offset] += static_cast<T>(tap.weight * grad[c * s.points]);
        product += grad[c * s.points] * args.input<T>(0)[c * s.pixels + tap.offset];
      }
      for (int i = 0; i < s.rank; ++i) sums[i] += product * tap.slopes[i];
    }
    std::copy_n(sums.begin(), s.rank, args.output<T>(1) + point * s.rank);
  }
}

template <bool Backward>
Kernel bind_sampling_reference(const GridSample::Param& param, const Problem& problem) {
  const Sampler s(param, problem);
  const int threads = threads_for(problem.threads, s.image[0] * s.points * (32 + 4 * s.channels));
  const auto work =
      visit_real_type(s.image.dtype, []<class T>() { return Backward ? &spread<T> : &sample<T>; });
  return {.run = [=](const KernelArgs& args) {
    parallel_ranges(threads, s.image[0] * (Backward ? 1 : s.points),
                    [&](int64_t begin, int64_t end, int /*piece*/) { work(s, args, begin, end); });
  }};
}

}  // namespace

std::span<const Algorithm<GridSample::Param>> GridSample::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_sampling_reference<false>}};
  return list;
}

std::span<const Algorithm<GridSampleBackward::Param>> GridSampleBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_reals, bind_sampling_reference<true>}};
  return list;
}

}  // namespace graft::dnn
