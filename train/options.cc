#include "graft/train/options.h"

#include <cmath>
#include <numbers>

namespace graft::train {

double RateSchedule::operator()(int64_t step) const {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  if (step < warmup_steps) return ratio(step + 1, warmup_steps);
  if (total_steps == 0) return 1;
  if (step >= total_steps) return 0;
  const double progress = ratio(step - warmup_steps, total_steps - warmup_steps);
  return (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace graft::train
