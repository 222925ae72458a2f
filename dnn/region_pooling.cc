#include "graft/dnn/region_pooling.h"

#include <cmath>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/error.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// Bounds the work that a wild region can cause.
constexpr int most_samples = 4096;

// One side of one bin. It is placed in the tensors' precision, because where it rounds decides
// which pixels count.
template <class T>
class Side {
 public:
  Side(const RegionPooling::Param& param, T low, T high, int64_t bin, int64_t bins, int64_t size)
      : size_(size), is_whole_(param.mode == RegionMode::LargestPixel) {
    low *= param.scale;
    high *= param.scale;
    GRAFT_CHECK(std::isfinite(high - low), "expected a finite region, got one from ", low, " to ",
                high);
    const auto index = static_cast<T>(bin);
    T count = 0;
    if (is_whole_) {
      const T extent =
          std::max<T>(std::round(high) - std::round(low) + 1, 1) / static_cast<T>(bins);
      const auto inside = [&](T place) { return std::clamp<T>(std::round(low) + place, 0, size); };
      start_ = inside(std::floor(index * extent));
      count = inside(std::ceil((index + 1) * extent)) - start_;
    } else {
      const T extent =
          (param.half_pixel ? high - low : std::max<T>(high - low, 1)) / static_cast<T>(bins);
      count = param.samples > 0 ? static_cast<T>(param.samples) : std::max<T>(std::ceil(extent), 0);
      GRAFT_CHECK(count <= most_samples, "expected at most ", most_samples,
                  " samples along a bin, got ", count);
      step_ = extent / count;
      start_ = low - (param.half_pixel ? T{0.5} : 0) + index * extent + step_ / 2;
    }
    count_ = static_cast<int64_t>(count);
  }

  int64_t count() const { return count_; }

  // Calls `visit(pixel, weight)`. A sample outside the image is a pixel without weight.
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    bool has_outside = false;
    for (int64_t i = 0; i < count_ && size_ > 0; ++i) {
      const T place = start_ + static_cast<T>(i) * step_;
      if (place < -1 || place > static_cast<T>(size_)) {
        has_outside = true;
        continue;
      }
      const T inside = std::clamp<T>(place, 0, size_ - 1);
      const auto pixel = std::min(static_cast<int64_t>(inside), size_ - 1);
      visit(pixel, 1 - (inside - static_cast<T>(pixel)));
      if (!is_whole_) visit(std::min(pixel + 1, size_ - 1), inside - static_cast<T>(pixel));
    }
    if (has_outside) visit(0, T{0});
  }

 private:
  int64_t size_;
  bool is_whole_;
  int64_t count_;
  T start_;
  T step_ = 1;
};

template <class T>
struct Bin {
  Side<T> rows;
  Side<T> columns;
  // The offsets of channel 0 in the image and in the output.
  int64_t image;
  int64_t output;
};

// A few channels of every region, so that the gradient's sums need no lock.
template <class T>
class Pooler {
 public:
  Pooler(const RegionPooling::Param& param, const TensorShape& x, const KernelArgs& args,
         int64_t begin, int64_t end)
      : param_(param),
        x_(x),
        args_(args),
        begin_(begin),
        end_(end),
        pixels_(x[2] * x[3]),
        bins_(param.height * param.width) {}

  void forward(int64_t regions) const {
    for (int64_t i = 0; i < regions * bins_; ++i) {
      const Bin<T> bin = bin_at(i);
      T* y = args_.output<T>(0) + bin.output;
      for (int64_t c = begin_; c < end_; ++c) y[c * bins_] = 0;
      bool is_first = true;
      for_each_tap(bin, [&](int64_t offset, T weight) {
        for (int64_t c = begin_; c < end_; ++c) {
          const T term = weight * args_.input<T>(0)[c * pixels_ + offset];
          T& result = y[c * bins_];
          result = is_first || averages() ? result + term : maximum(result, term);
        }
        is_first = false;
      });
    }
  }

  void backward(int64_t regions) const {
    for (int64_t n = 0; n < x_[0]; ++n) {
      std::fill_n(args_.output<T>(0) + (n * x_[1] + begin_) * pixels_, (end_ - begin_) * pixels_,
                  T{0});
    }
    for (int64_t i = 0; i < regions * bins_; ++i) {
      const Bin<T> bin = bin_at(i);
      for (int64_t c = begin_; c < end_; ++c) {
        const T grad = args_.input<T>(3)[bin.output + c * bins_];
        for_each_counted(
            bin, c, [&](int64_t offset, T weight) { args_.output<T>(0)[offset] += weight * grad; });
      }
    }
  }

  void gather(int64_t regions) const {
    for (int64_t i = 0; i < regions * bins_; ++i) {
      const Bin<T> bin = bin_at(i);
      for (int64_t c = begin_; c < end_; ++c) {
        T sum = 0;
        for_each_counted(
            bin, c, [&](int64_t offset, T weight) { sum += weight * args_.input<T>(3)[offset]; });
        args_.output<T>(0)[bin.output + c * bins_] = sum;
      }
    }
  }

 private:
  bool averages() const { return param_.mode == RegionMode::Average; }

  Bin<T> bin_at(int64_t i) const {
    const T* region = args_.input<T>(1) + i / bins_ * 4;
    const int64_t image = args_.input<int64_t>(2)[i / bins_];
    GRAFT_CHECK(image >= 0 && image < x_[0], "image ", image, " is out of range for a batch of ",
                x_[0]);
    return {{param_, region[1], region[3], i % bins_ / param_.width, param_.height, x_[2]},
            {param_, region[0], region[2], i % param_.width, param_.width, x_[3]},
            image * x_[1] * pixels_,
            i / bins_ * x_[1] * bins_ + i % bins_};
  }

  template <class Visit>
  void for_each_tap(const Bin<T>& bin, const Visit& visit) const {
    const T share = averages() ? 1 / static_cast<T>(bin.rows.count() * bin.columns.count()) : 1;
    bin.rows.for_each_tap([&](int64_t row, T row_weight) {
      bin.columns.for_each_tap([&](int64_t column, T weight) {
        visit(bin.image + row * x_[3] + column, row_weight * weight * share);
      });
    });
  }

  // The taps of one channel that make up its result: all for an average, or else the largest.
  template <class Visit>
  void for_each_counted(const Bin<T>& bin, int64_t channel, const Visit& visit) const {
    const int64_t first = channel * pixels_;
    const T* x = args_.input<T>(0) + first;
    int64_t best = -1;
    T best_weight = 0;
    for_each_tap(bin, [&](int64_t offset, T weight) {
      if (averages()) {
        visit(first + offset, weight);
      } else if (best < 0 || weight * x[offset] > best_weight * x[best]) {
        best = offset;
        best_weight = weight;
      }
    });
    if (best >= 0) visit(first + best, best_weight);
  }

  const RegionPooling::Param& param_;
  const TensorShape& x_;
  const KernelArgs& args_;
  const int64_t begin_;
  const int64_t end_;
  const int64_t pixels_;
  const int64_t bins_;
};

enum class Task : uint8_t { Forward, Backward, Gather };

template <Task Kind>
Kernel bind_reference(const RegionPooling::Param& param, const Problem& problem) {
  const TensorLayout x = problem.inputs[0];
  const int64_t regions = problem.inputs[1][0];
  const int threads =
      threads_for(problem.threads, 16 * regions * x[1] * param.height * param.width);
  // A sample reads four pixels. Where the regions choose the number of samples, this is the least.
  const auto samples = static_cast<double>(std::clamp<int64_t>(param.samples, 1, most_samples));
  const double flops =
      8 * samples * samples * static_cast<double>(regions * x[1] * param.height * param.width);
  return visit_real_type(x.dtype, [&]<class T>() {
    const auto work = std::array{&Pooler<T>::forward, &Pooler<T>::backward,
                                 &Pooler<T>::gather}[static_cast<int>(Kind)];
    return Kernel{.run =
                      [=](const KernelArgs& args) {
                        parallel_ranges(threads, x[1],
                                        [&](int64_t begin, int64_t end, int /*piece*/) {
                                          (Pooler<T>(param, x, args, begin, end).*work)(regions);
                                        });
                      },
                  .flops = flops};
  });
}

template <Task Kind>
constexpr Algorithm<RegionPooling::Param> only_reference[] = {
    {"reference", claim<Priority::Reference, gives_float32_or_float64>, bind_reference<Kind>}};

}  // namespace

std::span<const Algorithm<RegionPooling::Param>> RegionPooling::algorithms() {
  return only_reference<Task::Forward>;
}

std::span<const Algorithm<RegionPoolingBackward::Param>> RegionPoolingBackward::algorithms() {
  return only_reference<Task::Backward>;
}

std::span<const Algorithm<RegionPoolingGather::Param>> RegionPoolingGather::algorithms() {
  return only_reference<Task::Gather>;
}

}  // namespace graft::dnn
