#include "graft/model/array_conversion.h"

#include <algorithm>
#include <cmath>

namespace graft {

using serialization::PictureOptions;

HostTensorND converted_for(const TensorInfo& input, const HostTensorND& array) {
  const DType dtype = input.type.dtype;
  if (array.dtype() == dtype) return array;
  HostTensorND result = array.astype(dtype);
  const std::vector<double> before = array.to_vector<double>();
  const std::vector<double> after = result.to_vector<double>();
  // The largest 64-bit integers, which a float saturates to, read back as these.
  const double beyond = !is_floating(array.dtype()) ? INFINITY
                        : dtype == DType::Int64     ? 0x1p63
                                                    : 0x1p64;
  for (size_t i = 0; i < before.size(); ++i) {
    const bool is_kept = is_floating(dtype) ? std::isfinite(after[i]) || !std::isfinite(before[i])
                                            : after[i] == before[i] && before[i] < beyond;
    GRAFT_CHECK(is_kept, "expected ", dtype, " for the input ", quote(input.name), ", got ",
                array.dtype(), " with the value ", before[i], ", which ", dtype, " cannot hold");
  }
  return result;
}

bool holds_pixels(DType dtype, const TensorInfo& input) {
  return dtype == DType::Uint8 && is_floating(input.type.dtype);
}

bool normalizes(const PictureOptions& picture) {
  return picture.mean != std::vector<float>{0} || picture.std != std::vector<float>{1};
}

std::optional<std::string> conversion_notice(const std::string& file, DType dtype,
                                             const TensorInfo& input,
                                             const PictureOptions& picture) {
  if (dtype == input.type.dtype) return std::nullopt;
  return cat(
      "converting ", file, " from ", dtype, " to ", input.type.dtype, " for the input ",
      quote(input.name),
      holds_pixels(dtype, input) ? cat(", as pixels whose 255 becomes ", picture.white) : "");
}

PixelScaling::PixelScaling(const TensorLayout& layout, const PictureOptions& picture)
    : gain_(layout.dtype == DType::Uint8 ? picture.white / 255 : 1),
      mean_(picture.mean),
      std_(picture.std) {
  const TensorShape& shape = layout.shape();
  const auto channels = static_cast<int64_t>(std::max(mean_.size(), std_.size()));
  const int axis = shape.ndim > 1 && shape[1] == channels ? 1 : shape.ndim - 1;
  for (std::vector<float>* values : {&mean_, &std_}) {
    if (values->size() == 1) values->resize(channels, values->front());
    GRAFT_CHECK(
        std::ssize(*values) == channels && (channels == 1 || (axis > 0 && shape[axis] == channels)),
        "expected one mean and deviation, or one for each channel of ", shape, ", got ",
        picture.mean.size(), " and ", picture.std.size());
  }
  if (channels != 1) run_ = shape.product(axis + 1, shape.ndim);
}

HostTensorND PixelScaling::operator()(const HostTensorND& batch) const {
  if (gain_ == 1 && mean_ == std::vector<float>{0} && std_ == std::vector<float>{1}) return batch;
  HostTensorND scaled =
      batch.dtype() == DType::Float32 ? batch.clone() : batch.astype(DType::Float32);
  float* x = scaled.ptr<float>();
  const float* const end = x + scaled.size();
  const int64_t run = mean_.size() == 1 ? end - x : run_;
  for (size_t c = 0; x != end; c = (c + 1) % mean_.size(), x += run) {
    std::transform(x, x + run, x, [gain = gain_, mean = mean_[c], std = std_[c]](float value) {
      return (value * gain - mean) / std;
    });
  }
  return scaled;
}

}  // namespace graft
