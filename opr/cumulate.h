#pragma once

#include "graft/dnn/cumulate.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// start, start + step, and so on, up to but without `limit`. The inputs have one type and one
/// element each.
class Range final : public OperatorOf<Range> {
 public:
  static constexpr Signature signature{"Range", "start, limit, step", "Evenly spaced numbers."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar start, SymbolVar limit, SymbolVar step,
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t /*input*/) const override { return Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

/// The numbers from 0 to before `count`, in its type.
SymbolVar arange(SymbolVar count);

/// Running sums or products along `axis`, an integer with one element.
class Cumulate final : public OperatorOf<Cumulate, dnn::CumulateOptions> {
 public:
  static constexpr Signature signature{"Cumulate", "x, axis", "Running sums or products."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar axis, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  Use use(size_t input) const override { return input == 0 ? Use::Data : Use::Value; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
