#pragma once

#include "graft/dnn/fourier.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// The unscaled Fourier transform of [..., n, 2], as `dnn::Fourier` says.
class Fourier final : public OperatorOf<Fourier, dnn::Fourier::Param> {
 public:
  static constexpr Signature signature{"Fourier", "x", "The discrete Fourier transform."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
