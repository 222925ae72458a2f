// Internal.
#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

struct AliasParam {
  int64_t number = 0;

  void fields(auto&& field) { field("number", number); }
};

/// Its input under another identity, at no cost. A graph merges identical nodes, so a node that is
/// to be computed twice reads one of its inputs through an alias with a number of its own.
class Alias final : public OperatorOf<Alias, AliasParam> {
 public:
  static constexpr Signature signature{"Alias", "x", "Its input, under another identity."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Movement}; }
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& /*binder*/) const override { return View(); }
  std::optional<SymbolVar> grad(const GradQuery& query) const override {
    return query.output_grad();
  }
};

}  // namespace graft::opr
