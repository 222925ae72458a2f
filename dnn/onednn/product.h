// What oneDNN's convolution and matrix product have in common.
#pragma once

#include "graft/dnn/epilogue.h"
#include "graft/dnn/onednn/primitive.h"

namespace graft::dnn::onednn {

/// Runs a primitive that multiplies input 0 by input 1 and adds the bias, then applies the rest of
/// the epilogue in a pass of our own: oneDNN's activations promise nothing for NaN.
Kernel product_kernel(const Primitive& primitive, const Epilogue& epilogue, const Problem& problem,
                      double flops);

}  // namespace graft::dnn::onednn
