// Convolutions and matrix products, with or without an epilogue, as the fusions see them.
#pragma once

#include <variant>

#include "graft/graph/pattern.h"
#include "graft/opr/convolution.h"
#include "graft/opr/matrix_mul.h"

namespace graft::gopt {

/// A node taken apart, to be changed and built again.
struct Product {
  /// Matches any of the four operators, in a floating-point type.
  static Pattern pattern();
  /// `result` is what `pattern()` matched.
  explicit Product(SymbolVar result);

  /// A node with the present members, which takes the name and the place of the original.
  SymbolVar build() const;

  /// Null for a matrix product.
  dnn::Convolution::Param* convolution() { return std::get_if<0>(&param); }
  /// The result's axis that the bias runs along, counted from the back as -1, -2... The rank of a
  /// convolution's result must be known.
  int channel_axis() const;
  /// The size of that axis.
  Dim channels() const;
  /// True if `operand` broadcasts to the result with one value, or one for each channel.
  bool is_per_channel(SymbolVar operand) const;
  /// Such an operand with rank 1 and a value for each channel.
  SymbolVar channel_values(SymbolVar operand) const;

  SymbolVar original;
  SymbolVar x;
  SymbolVar weights;
  SymbolVar bias;
  SymbolVar residual;
  std::variant<dnn::Convolution::Param, opr::MatrixMulParam> param;
  dnn::Epilogue epilogue;
};

}  // namespace graft::gopt
