// Seeded random tensors, for initial weights and for tests.
#pragma once

#include <cstdint>
#include <memory>

#include "graft/graph/tensor.h"

namespace graft {

/// A small generator (SplitMix64) that gives the same numbers with every compiler and library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// A seed that differs on each call, in a sequence that is the same in every process.
  static uint64_t next_seed();

  uint64_t bits();
  /// In [low, high).
  double uniform(double low = 0, double high = 1);
  /// In [low, high], both included.
  int64_t integer(int64_t low, int64_t high);
  double normal(double mean = 0, double deviation = 1);

  /// Overwrite a tensor's elements. Values are rounded for an integer type.
  void fill_normal(HostTensorND& tensor, double mean = 0, double deviation = 1);
  void fill_uniform(HostTensorND& tensor, double low, double high);

 private:
  uint64_t state_;
};

/// Makes normally distributed tensors: `HostTensorGenerator<>{mean, std}({2, 3})`.
template <class T = float>
class HostTensorGenerator {
 public:
  explicit HostTensorGenerator(double mean = 0, double deviation = 1,
                               uint64_t seed = Random::next_seed())
      : mean_(mean), deviation_(deviation), random_(seed) {}

  std::shared_ptr<HostTensorND> operator()(const TensorShape& shape) {
    auto tensor = std::make_shared<HostTensorND>(shape, dtype_of<T>);
    random_.fill_normal(*tensor, mean_, deviation_);
    return tensor;
  }

 private:
  double mean_;
  double deviation_;
  Random random_;
};

}  // namespace graft
