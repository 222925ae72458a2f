#include "graft/dnn/fourier.h"

#include <bit>
#include <complex>
#include <numbers>
#include <utility>

#include "graft/dnn/real_kernel.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using Complex = std::complex<double>;

// Lengths with a larger prime factor go through a convolution.
constexpr int64_t largest_radix = 61;

// The root of unity that is `k` `n`ths of a turn clockwise, exact on the axes.
Complex root(int64_t k, int64_t n) {
  constexpr Complex quarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const double rest = static_cast<double>(4 * k % n) / static_cast<double>(n);
  return quarters[4 * k / n % 4] * std::polar(1.0, -std::numbers::pi / 2 * rest);
}

// Empty if one would be above `largest_radix`.
std::vector<int64_t> radices_of(int64_t n) {
  std::vector<int64_t> radices;
  for (int64_t radix = 2; radix <= largest_radix; ++radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1 ? radices : std::vector<int64_t>();
}

// Stockham's forward transform, which goes back and forth between two buffers and ends in order.
class MixedRadix {
 public:
  explicit MixedRadix(int64_t n) : radices_(radices_of(n)), roots_(n) {
    for (int64_t k = 0; k < n; ++k) roots_[k] = root(k, n);
  }

  int64_t size() const { return std::ssize(roots_); }

  // Gives whichever of the two holds the result.
  Complex* run(Complex* from, Complex* to) const {
    for (int64_t stride = 1; const int64_t radix : radices_) {
      pass(radix, stride, from, to);
      stride *= radix;
      std::swap(from, to);
    }
    return from;
  }

 private:
  void pass(int64_t radix, int64_t stride, const Complex* from, Complex* to) const {
    const int64_t part = size() / radix;
    for (int64_t first = 0; first < part; first += stride) {
      for (int64_t k = 0; k < radix; ++k) {
        const Complex twiddle = roots_[first * k];
        for (int64_t i = 0; i < stride; ++i) {
          Complex sum = from[first + i];
          for (int64_t j = 1, turn = 0; j < radix; ++j) {
            turn += turn + k < radix ? k : k - radix;
            sum += from[first + i + j * part] * roots_[turn * part];
          }
          to[first * radix + k * stride + i] = sum * twiddle;
        }
      }
    }
  }

  std::vector<int64_t> radices_;
  std::vector<Complex> roots_;
};

// The forward transform of any length: directly, or as Bluestein's convolution with a chirp.
class Transform {
 public:
  explicit Transform(int64_t n)
      : inner_(n == 1 || !radices_of(n).empty() ? n : std::bit_ceil<uint64_t>(2 * n - 1)) {
    const int64_t size = inner_.size();
    if (size == n) return;
    std::vector<Complex> buffers(2 * size);
    for (int64_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), ++k) {
      chirp_.push_back(root(square, 2 * n));
      buffers[k] = buffers[(size - k) % size] = std::conj(chirp_[k]) / static_cast<double>(size);
    }
    const Complex* spectrum = inner_.run(buffers.data(), buffers.data() + size);
    filter_.assign(spectrum, spectrum + size);
  }

  int64_t scratch_size() const { return 2 * inner_.size(); }

  // The input is at the start of `scratch`, and the result somewhere in it.
  const Complex* run(Complex* scratch) const {
    const int64_t size = inner_.size();
    if (chirp_.empty()) return inner_.run(scratch, scratch + size);
    for (int64_t k = 0; k < size; ++k)
      scratch[k] = k < std::ssize(chirp_) ? scratch[k] * chirp_[k] : 0;
    const Complex* spectrum = inner_.run(scratch, scratch + size);
    for (int64_t k = 0; k < size; ++k) scratch[k] = std::conj(spectrum[k] * filter_[k]);
    Complex* result = inner_.run(scratch, scratch + size);
    for (size_t k = 0; k < chirp_.size(); ++k) result[k] = std::conj(result[k]) * chirp_[k];
    return result;
  }

 private:
  MixedRadix inner_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

// The inverse is the forward transform with the two parts swapped before and after.
Kernel bind_reference(const Fourier::Param& param, const Problem& problem) {
  const AroundAxis lines(problem.inputs[0], problem.inputs[0].ndim - 2);
  const Transform transform(lines.size);
  const int threads = threads_for(problem.threads, 16 * lines.elements());
  const size_t scratch_bytes = transform.scratch_size() * sizeof(Complex);
  const int real = param.inverse ? 1 : 0;
  return visit_real_type(problem.inputs[0].dtype, [&]<class T>() {
    const auto run = [=](const KernelArgs& args) {
      parallel_ranges(threads, lines.outer, [&](int64_t begin, int64_t end, int piece) {
        auto* scratch = reinterpret_cast<Complex*>(args.workspace + piece * scratch_bytes);
        for (int64_t line = begin; line < end; ++line) {
          const T* x = args.input<T>(0) + 2 * line * lines.size;
          T* y = args.output<T>(0) + 2 * line * lines.size;
          for (int64_t k = 0; k < lines.size; ++k)
            scratch[k] = {x[2 * k + real], x[2 * k + 1 - real]};
          const Complex* result = transform.run(scratch);
          for (int64_t k = 0; k < lines.size; ++k) {
            y[2 * k + real] = static_cast<T>(result[k].real());
            y[2 * k + 1 - real] = static_cast<T>(result[k].imag());
          }
        }
      });
    };
    return Kernel{
        .run = run, .workspace_bytes = threads * scratch_bytes, .held_bytes = 2 * scratch_bytes};
  });
}

}  // namespace

std::span<const Algorithm<Fourier::Param>> Fourier::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_reals, bind_reference}};
  return list;
}

}  // namespace graft::dnn
