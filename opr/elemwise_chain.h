// Internal.
#pragma once

#include "graft/dnn/elemwise_chain.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// `dnn::ElemwiseChain::Param` as flat lists.
struct ElemwiseChainParam {
  /// One entry for each step. The functions go by the names of `Elemwise::Mode`.
  std::vector<std::string> functions;
  std::vector<float> alphas;
  std::vector<float> betas;
  /// Those of each step in turn.
  std::vector<int64_t> operands;
  std::vector<int64_t> outputs;

  void fields(auto&& field) {
    field("functions", functions);
    field("alphas", alphas);
    field("betas", betas);
    field("operands", operands);
    field("outputs", outputs);
  }
};

/// Several `Elemwise` nodes in one, as the pass `fuse_chains` makes it.
class ElemwiseChain final : public OperatorOf<ElemwiseChain, ElemwiseChainParam> {
 public:
  static constexpr Signature signature{"ElemwiseChain", "inputs...",
                                       "Several elementwise functions in one pass over memory."};

  /// Throws on lists that do not fit together.
  explicit ElemwiseChain(const Param& param = {});

  static SymbolVarArray make(const SymbolVarArray& inputs, const dnn::ElemwiseChain::Param& chain,
                             const OperatorNodeConfig& config = {});

 private:
  std::string title() const override;
  Traits traits() const override { return {Traits::Kind::Elementwise}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;

  dnn::ElemwiseChain::Param chain_;
};

}  // namespace graft::opr
