// Internal. What convolution and matrix multiplication share when a bias, a residual and an
// activation are fused into them.
#pragma once

#include "graft/dnn/epilogue.h"
#include "graft/dnn/image_format.h"
#include "graft/graph/node.h"

namespace graft::opr {

/// A fused node's inputs. `bias` and `residual` may be null, and `epilogue` is set to match.
SymbolVarArray epilogue_inputs(SymbolVar a, SymbolVar b, SymbolVar bias, SymbolVar residual,
                               dnn::Epilogue& epilogue);

/// Checks the epilogue's inputs against the product's shape, and returns that shape. `format` says
/// which axis the bias runs along.
Shape infer_epilogue(const dnn::Epilogue& epilogue, const Inference& inputs, const Shape& product,
                     dnn::Format format);

/// The epilogue as separate nodes. `inputs` are the fused node's.
SymbolVar apply_epilogue(const dnn::Epilogue& epilogue, const SymbolVarArray& inputs,
                         SymbolVar product, dnn::Format format);

}  // namespace graft::opr
