// Internal. What the operators that end in a `dnn::Requantization` share.
#pragma once

#include "graft/dnn/requantization.h"
#include "graft/graph/node.h"

namespace graft::opr {

/// Checks the parameters, and the residual against the result's `shape`. Gives the output's type.
/// `nr_inputs` counts the residual too.
TensorType infer_requantization(const dnn::Requantization& steps, const Inference& inputs,
                                size_t nr_inputs, const Shape& shape);

/// The steps as separate nodes, on float32 `values`. `inputs` are the fused node's.
SymbolVar apply_requantization(const dnn::Requantization& steps, const SymbolVarArray& inputs,
                               SymbolVar values);

/// Throws unless `dtype` has 8 bits and holds `zero`. `what` names the tensor.
void check_zero_point(int64_t zero, DType dtype, std::string_view what);

}  // namespace graft::opr
