#include "graft/dnn/requantization.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/activate.h"

namespace graft::dnn {

void Requantization::store(float v, const void* residual, DType residual_dtype, void* output,
                           int64_t index) const {
  if (rounds) v = std::min(std::max(std::nearbyint(v), low), high) * step;
  if (has_residual) {
    const float value = is_8_bit(residual_dtype)
                            ? static_cast<float>(byte_at(residual, index, residual_dtype))
                            : static_cast<const float*>(residual)[index];
    v += (value - static_cast<float>(residual_zero)) * residual_scale;
  }
  v = static_cast<float>(activate(activation, v, alpha, beta));
  if (!is_8_bit(dtype)) {
    static_cast<float*>(output)[index] = v;
    return;
  }
  const auto lowest = static_cast<float>(lowest_of_8_bit(dtype));
  const float steps = std::nearbyint(v * factor) + static_cast<float>(zero);
  const float limited = std::isnan(steps) ? lowest : std::clamp(steps, lowest, lowest + 255);
  static_cast<uint8_t*>(output)[index] = static_cast<uint8_t>(static_cast<int32_t>(limited));
}

}  // namespace graft::dnn
