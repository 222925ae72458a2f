#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// `alpha * old + beta * delta + bias` on two tensors of one shape and type. The output may be the
/// memory of either. With an `alpha` of 0 the old value is ignored, even if it is NaN. Integers
/// need whole constants, and wrap.
struct AddUpdate {
  static constexpr std::string_view name = "AddUpdate";

  struct Param {
    float alpha = 1;
    float beta = 1;
    float bias = 0;

    void fields(auto&& field) {
      field("alpha", alpha);
      field("beta", beta);
      field("bias", bias);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
