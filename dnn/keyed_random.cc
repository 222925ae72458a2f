#include "graft/dnn/keyed_random.h"

#include <cmath>
#include <numbers>

#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// Output `index` of SplitMix64, which needs none of those before it.
uint64_t split_mix(uint64_t seed, uint64_t index) {
  uint64_t x = seed + (index + 1) * 0x9E3779B97F4A7C15U;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31);
}

float uniform(uint64_t bits) {
  return static_cast<float>(static_cast<int32_t>(bits >> 40)) * 0x1p-24F;
}

float normal(uint64_t bits) {
  const float radius = std::sqrt(-2 * std::log(1 - uniform(bits)));
  return radius * std::cos(2 * std::numbers::pi_v<float> * uniform(bits << 24));
}

Priority keyed_priority(const KeyedRandom::Param& /*param*/, const Problem& /*problem*/) {
  return Priority::Reference;
}

Kernel bind_reference(const KeyedRandom::Param& param, const Problem& problem) {
  const TensorShape& shape = problem.outputs[0];
  const auto count = static_cast<int64_t>(shape.total_nr_elems());
  const uint64_t row = shape.ndim > 0 ? shape.product(1, shape.ndim) : 0;
  const int threads = threads_for(problem.threads, 4 * count);
  return {.run = [=](const KernelArgs& args) {
    const auto* key = args.input<int64_t>(0);
    const uint64_t seed = split_mix(key[0], param.stream);
    const uint64_t first = key[1] * row;
    auto* values = args.output<float>(0);
    parallel_ranges(threads, count, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t i = begin; i < end; ++i) {
        const uint64_t bits = split_mix(seed, first + i);
        values[i] = param.normal ? normal(bits) : uniform(bits);
      }
    });
  }};
}

}  // namespace

std::span<const Algorithm<KeyedRandom::Param>> KeyedRandom::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", keyed_priority, bind_reference}};
  return list;
}

}  // namespace graft::dnn
