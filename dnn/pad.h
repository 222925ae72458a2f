#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Extends or crops each axis of input 0. Input 1 is the fill value: one element of the same type.
/// Cropping comes first, so the other modes repeat only what it leaves; it is an error if that is
/// nothing. A pad may be larger than its axis.
struct Pad {
  static constexpr std::string_view name = "Pad";

  /// Two elements before [1, 2, 3] are: the fill value twice; 3, 2; 1, 1; and 2, 3.
  enum class Mode : uint8_t { Constant, Reflect, Edge, Wrap };

  struct Param {
    Mode mode = Mode::Constant;
    /// The start of every axis, then the end of every axis. A negative pad crops.
    std::vector<int64_t> pads;

    void fields(auto&& field) {
      field("mode", mode);
      field("pads", pads);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

constexpr std::array<std::string_view, 4> enum_names(Pad::Mode /*unused*/) {
  return {"Constant", "Reflect", "Edge", "Wrap"};
}

}  // namespace graft::dnn
