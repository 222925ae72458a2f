#pragma once

#include "graft/dnn/epilogue.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The product of the matrices in the last two axes of a and b, followed by an epilogue. The axes
/// before them broadcast as in NumPy. Integers wrap, and take no activation.
struct MatrixMul {
  static constexpr std::string_view name = "MatrixMul";

  struct Param {
    bool transpose_a = false;
    bool transpose_b = false;
    Epilogue epilogue;

    void fields(auto&& field) {
      field("transpose_a", transpose_a);
      field("transpose_b", transpose_b);
      epilogue.fields(field);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
