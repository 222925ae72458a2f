// The vocabulary that convolution, pooling, normalization and resizing share.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace graft::dnn {

/// Where the channel axis is: right after the batch axis, or last. The names hold for any rank.
enum class Format : uint8_t { NCHW, NHWC };

constexpr std::array<std::string_view, 2> enum_names(Format /*unused*/) { return {"NCHW", "NHWC"}; }

constexpr int channel_axis(Format format, int rank) {
  return format == Format::NCHW ? 1 : rank - 1;
}

/// The axis of the `index`th spatial dimension.
constexpr int spatial_axis(Format format, int index) {
  return index + (format == Format::NCHW ? 2 : 1);
}

}  // namespace graft::dnn
