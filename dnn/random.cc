#include "graft/dnn/random.h"

#include <cmath>
#include <random>
#include <utility>

#include "graft/dnn/real_kernel.h"

namespace graft::dnn {
namespace {

// The standard fixes what an engine gives, but not what its distributions make of that.
struct Stream {
  std::mt19937 engine;
  bool is_seeded;
  bool has_spare;
  double spare;

  double uniform() {
    const auto high = static_cast<double>(engine() >> 5);
    return (high * 0x1p26 + static_cast<double>(engine() >> 6)) * 0x1p-53;
  }

  // Marsaglia's polar method, which makes two at a time.
  double normal() {
    if (std::exchange(has_spare, false)) return spare;
    while (true) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare = scale * x;
      has_spare = true;
      return scale * y;
    }
  }
};
static_assert(std::is_trivially_copyable_v<Stream>, "contexts copy their state as bytes");

Kernel bind_reference(const RandomTensor::Param& param, const Problem& problem) {
  return visit_real_type(problem.outputs[0].dtype, [&]<class T>() {
    const auto run = [=, count = problem.outputs[0].total_nr_elems()](const KernelArgs& args) {
      auto& stream = *reinterpret_cast<Stream*>(args.state);
      if (!stream.is_seeded) stream = {std::mt19937(param.seed), true};
      const T below_one = std::nextafter(T{1}, T{0});
      for (T& value : std::span(args.output<T>(0), count)) {
        value = param.normal ? static_cast<T>(stream.normal())
                             : std::min(static_cast<T>(stream.uniform()), below_one);
      }
    };
    return Kernel{.run = run, .state_bytes = sizeof(Stream)};
  });
}

}  // namespace

std::span<const Algorithm<RandomTensor::Param>> RandomTensor::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_reals, bind_reference}};
  return list;
}

}  // namespace graft::dnn
