#include "graft/graph/tensor_generator.h"

#include <atomic>
#include <cmath>
#include <numbers>

#include "graft/dnn/element.h"
#include "graft/dnn/error.h"

namespace graft {
namespace {

template <class Draw>
void fill(HostTensorND& tensor, const Draw& draw) {
  visit_dtype(tensor.dtype(), [&]<class T>() {
    for (T& element : std::span(tensor.ptr<T>(), tensor.size())) {
      element = dnn::convert<T>(is_floating(dtype_of<T>) ? draw() : std::round(draw()));
    }
  });
}

}  // namespace

uint64_t Random::next_seed() {
  static std::atomic<uint64_t> count{0};
  return Random(++count).bits();
}

uint64_t Random::bits() {
  uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
}

int64_t Random::integer(int64_t low, int64_t high) {
  GRAFT_CHECK(low <= high, "the range [", low, ", ", high, "] is empty");
  const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
  return static_cast<int64_t>(static_cast<uint64_t>(low) + (count == 0 ? bits() : bits() % count));
}

double Random::normal(double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
}

void Random::fill_normal(HostTensorND& tensor, double mean, double deviation) {
  fill(tensor, [&] { return normal(mean, deviation); });
}

void Random::fill_uniform(HostTensorND& tensor, double low, double high) {
  fill(tensor, [&] { return uniform(low, high); });
}

}  // namespace graft
