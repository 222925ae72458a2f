// Internal.
#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// `Gather` of the rows of a matrix, from the packed copy that a product by its transpose uses. A
/// pass makes these for tied embeddings.
class TiedGather final : public OperatorOf<TiedGather> {
 public:
  static constexpr Signature signature{"TiedGather", "table, indices",
                                       "Picks rows of a table that a product reads too."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar table, SymbolVar indices, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

}  // namespace graft::opr
