#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (table [n, k], indices) -> `Gather` of the table's rows, for a table that `MatrixMul` also
/// multiplies by, transposed. It reads that product's packed copy, so the table is held once. Zeros
/// may lose their sign.
struct TiedGather {
  static constexpr std::string_view name = "TiedGather";

  struct Param {
    void fields(auto&& /*field*/) {}
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
