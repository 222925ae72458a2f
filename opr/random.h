// Seeded randomness. Each node has a stream of its own in each context, which every run continues.
#pragma once

#include "graft/dnn/random.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Random numbers, as `dnn::RandomTensor` says, in the shape that a list of sizes gives.
class RandomTensor final : public OperatorOf<RandomTensor, dnn::RandomTensor::Param> {
 public:
  static constexpr Signature signature{"RandomTensor", "shape",
                                       "Uniform or normal random numbers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar shape, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.stateful = true}; }
  Use use(size_t /*input*/) const override { return Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

struct DropoutParam {
  bool training = false;
  uint32_t seed = 0;

  void fields(auto&& field) {
    field("training", training);
    field("seed", seed);
  }
};

/// In training, sets each element to 0 with the probability `ratio`, a float with one element, and
/// divides the others by 1 - ratio. Otherwise it gives `x`, at no cost. Output 1 is true for the
/// elements that were kept.
class Dropout final : public OperatorOf<Dropout, DropoutParam> {
 public:
  static constexpr Signature signature{"Dropout", "x, ratio", "Drops random elements in training."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar x, SymbolVar ratio, const Param& param = {},
                             const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {.stateful = param().training, .composite = true}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
