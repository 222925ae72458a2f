// Choosing elements by their values.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// x -> (values, int64 indices): the best elements along an axis, in order, as many as the outputs
/// hold. Of equal elements the earlier comes first, and NaN is larger than any number.
struct TopK {
  static constexpr std::string_view name = "TopK";

  struct Param {
    int64_t axis = -1;
    bool largest = true;

    void fields(auto&& field) {
      field("axis", axis);
      field("largest", largest);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
