#pragma once

#include "graft/dnn/matrix_mul.h"
#include "graft/graph/operator.h"

namespace graft::opr {

struct MatrixMulParam {
  bool transpose_a = false;
  bool transpose_b = false;

  void fields(auto&& field) {
    field("transpose_a", transpose_a);
    field("transpose_b", transpose_b);
  }
};

/// The product of the matrices in the last two axes. The axes before them broadcast as in NumPy.
class MatrixMul final : public OperatorOf<MatrixMul, MatrixMulParam> {
 public:
  static constexpr Signature signature{"MatrixMul", "a, b", "A product of batches of matrices."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar a, SymbolVar b, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// MegEngine's name for the case with batch axes.
using BatchedMatrixMul = MatrixMul;

}  // namespace graft::opr
