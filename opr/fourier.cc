#include "graft/opr/fourier.h"

#include "graft/graph/registry.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(Fourier);

SymbolVar Fourier::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> Fourier::infer(const Inference& inputs) const {
  const Shape& x = inputs.shape(0);
  GRAFT_CHECK(!x.has_rank() || (x.rank() >= 2 && !differ(x.dims().back(), 2)),
              "expected complex numbers as [..., n, 2], got ", x);
  return {{inputs.common_float_dtype(), x}};
}

Implementation Fourier::bind(const Binder& binder) const {
  return binder.kernel<dnn::Fourier>(param());
}

std::optional<SymbolVar> Fourier::grad(const GradQuery& query) const {
  return make(query.output_grad(), {!param().inverse});
}

}  // namespace graft::opr
