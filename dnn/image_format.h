// The vocabulary that convolution, pooling, normalization and resizing share.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace graft::dnn {

/// Where the channel axis is: right after the batch axis, or last. The names hold for any rank.
enum class Format : uint8_t { NCHW, NHWC };

constexpr std::array<std::string_view, 2> enum_names(Format /*unused*/) { return {"NCHW", "NHWC"}; }

/// What a sliding window finds beyond the image.
enum class Padding : uint8_t {
  /// As the `pads` say.
  EXPLICIT,
  /// Output size ceil(input / stride); an odd padding has its extra element at the end.
  SAME,
  /// Like SAME, with the extra element at the start.
  SAME_LOWER,
  /// No padding.
  VALID,
};

constexpr std::array<std::string_view, 4> enum_names(Padding /*unused*/) {
  return {"EXPLICIT", "SAME", "SAME_LOWER", "VALID"};
}

/// The axis of the channels.
constexpr int channel_axis(Format format, int rank) {
  return format == Format::NCHW ? 1 : rank - 1;
}

/// The axis of the `index`th spatial dimension.
constexpr int spatial_axis(Format format, int index) {
  return index + (format == Format::NCHW ? 2 : 1);
}

}  // namespace graft::dnn
