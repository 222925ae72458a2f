#include "graft/opr/keyed_random.h"

#include "graft/graph/registry.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(KeyedRandom);

SymbolVar KeyedRandom::make(SymbolVar key, SymbolVar shape, const Param& param,
                            const OperatorNodeConfig& config) {
  return insert({key, shape}, param, config).output();
}

std::vector<TensorType> KeyedRandom::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) == DType::Int64 && !differ(inputs.shape(0), Shape{2}),
              "expected a key of two int64, got ", inputs.type(0));
  return {{DType::Float32, inputs.as_shape(1)}};
}

Implementation KeyedRandom::bind(const Binder& binder) const {
  return binder.kernel<dnn::KeyedRandom>(param());
}

}  // namespace graft::opr
