// Convolution over one, two or three spatial axes, and its two gradients.
#pragma once

#include <vector>

#include "graft/dnn/epilogue.h"
#include "graft/dnn/image_format.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// A filter is [O, I / groups, k...] or [k..., I / groups, O]. The names hold for any rank.
enum class FilterFormat : uint8_t { OIHW, HWIO };

constexpr std::array<std::string_view, 2> enum_names(FilterFormat /*unused*/) {
  return {"OIHW", "HWIO"};
}

/// The geometry of the cross-correlation of x with a filter. `ConvBias` computes it.
struct Convolution {
  struct Param {
    Format format = Format::NCHW;
    FilterFormat filter_format = FilterFormat::OIHW;
    /// One value for each spatial axis. In these and in `pads`, a single value serves every axis,
    /// and an empty list means the default.
    std::vector<int64_t> strides;
    std::vector<int64_t> dilations;
    Padding padding = Padding::EXPLICIT;
    /// One for each axis (both sides), or all the starts followed by all the ends.
    std::vector<int64_t> pads;
    int64_t groups = 1;

    void fields(auto&& field) {
      field("format", format);
      field("filter_format", filter_format);
      field("strides", strides);
      field("dilations", dilations);
      field("padding", padding);
      field("pads", pads);
      field("groups", groups);
    }
  };
};

/// A convolution followed by an epilogue, which may be empty. The inputs are x, the filter, and
/// those of the epilogue.
struct ConvBias {
  static constexpr std::string_view name = "Convolution";

  struct Param {
    Convolution::Param conv;
    Epilogue epilogue;

    void fields(auto&& field) {
      conv.fields(field);
      epilogue.fields(field);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// The gradient for x, from the filter and the output's gradient; also the transposed convolution.
/// x may have any shape from which the convolution gives the gradient's.
struct ConvolutionBackwardData {
  static constexpr std::string_view name = "ConvolutionBackwardData";
  using Param = Convolution::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

/// The gradient for the filter, from x and the output's gradient.
struct ConvolutionBackwardFilter {
  static constexpr std::string_view name = "ConvolutionBackwardFilter";
  using Param = Convolution::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
