// Maximum and average pooling over one to three spatial axes.
#pragma once

#include "graft/dnn/image_format.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

struct WindowAxis;

/// What a window gives.
enum class PoolingMode : uint8_t {
  /// NaN wins. A window that holds only padding gives -infinity, or the lowest integer.
  Max,
  /// Padding counts as zeros. The part of a window that hangs over the padding does not count.
  Average,
  /// A window that holds only padding gives 0.
  AverageExcludePadding,
};

constexpr std::array<std::string_view, 3> enum_names(PoolingMode /*unused*/) {
  return {"Max", "Average", "AverageExcludePadding"};
}

/// x -> y, on floats; Max also takes int8 and uint8. The output's layout decides how many windows
/// there are.
struct Pooling {
  static constexpr std::string_view name = "Pooling";

  struct Param {
    using Mode = PoolingMode;

    Mode mode = Mode::Max;
    Format format = Format::NCHW;
    /// One size for each spatial axis.
    std::vector<int64_t> window;
    /// These and `pads` are read as those of `Convolution::Param` are.
    std::vector<int64_t> strides;
    std::vector<int64_t> dilations;
    Padding padding = Padding::EXPLICIT;
    std::vector<int64_t> pads;
    /// With EXPLICIT padding, keeps a last window that is incomplete, unless it starts past the
    /// input.
    bool ceil_mode = false;

    void fields(auto&& field) {
      field("mode", mode);
      field("format", format);
      field("window", window);
      field("strides", strides);
      field("dilations", dilations);
      field("padding", padding);
      field("pads", pads);
      field("ceil_mode", ceil_mode);
    }

    /// Internal. The window along spatial axis `index`, before `padding` is resolved. Throws on bad
    /// values.
    WindowAxis axis(int index) const;
    /// The number of windows along spatial axis `index`. An input that is short of one window by
    /// less than a stride gets one clipped window; a shorter one is an error.
    int64_t output_size(int index, int64_t input_size) const;
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
