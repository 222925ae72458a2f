// Inputs for the checkers. Central differences are wrong within a step of a kink or a tie, so most
// of these keep their distance from one.
#pragma once

#include <functional>
#include <vector>

#include "graft/graph/tensor_generator.h"

namespace graft::generators {

/// Fills a tensor that has its shape and type already.
using Generator = std::function<void(HostTensorND& tensor, Random& random)>;

/// Five times the default step of the differences.
inline constexpr double default_gap = 0.05;

/// What checkers use unless told otherwise: standard normal floats, and integers within ±100.
void by_type(HostTensorND& tensor, Random& random);

/// Rounded for integers.
Generator normal(double mean, double deviation);
/// Both ends are included for integers.
Generator uniform(double low, double high);

/// Values of `base` that are at least `gap` from each of `kinks`: `away_from({0})` suits ReLU.
Generator away_from(std::vector<double> kinks, double gap = default_gap, Generator base = by_type);

/// Shuffled values around 0, any two of them and 0 at least `gap` apart. For maxima and sorting.
Generator distinct(double gap = default_gap);

/// For a coordinator: moves elements of `tensor` until each is at least `gap` from every element of
/// `other`, whatever the two shapes. For functions such as max(a, b).
void separate(HostTensorND& tensor, const HostTensorND& other, double gap = default_gap);

}  // namespace graft::generators
