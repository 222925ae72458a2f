// Arrays as users have them, in the element type that an input takes.
#pragma once

#include <optional>

#include "graft/model/interface.h"
#include "graft/serialization/picture.h"

namespace graft {

/// `array` in the input's element type. Floats may be rounded. Throws on an element that would
/// change in any other way, such as 0.5 or 300 for a uint8.
HostTensorND converted_for(const TensorInfo& input, const HostTensorND& array);

/// Whether elements of `dtype` count as pixels for `input`, as uint8 does for floating point.
bool holds_pixels(DType dtype, const TensorInfo& input);

/// Whether its mean and deviation change anything.
bool normalizes(const serialization::PictureOptions& picture);

/// What to tell a user whose `file` holds elements of `dtype`. Nothing if they stay as they are.
std::optional<std::string> conversion_notice(const std::string& file, DType dtype,
                                             const TensorInfo& input,
                                             const serialization::PictureOptions& picture);

/// The arithmetic of `PictureOptions` on arrays whose first axis counts samples.
class PixelScaling {
 public:
  /// Throws unless there is one mean and deviation, or one for each channel of `layout`.
  PixelScaling(const TensorLayout& layout, const serialization::PictureOptions& picture);

  /// Gives float32, or else `batch` itself if nothing would change.
  HostTensorND operator()(const HostTensorND& batch) const;

 private:
  float gain_;
  std::vector<float> mean_;
  std::vector<float> std_;
  // How many elements in a row belong to one channel, if there are several.
  int64_t run_ = 0;
};

}  // namespace graft
