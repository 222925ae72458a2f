// Winograd's F(4x4, 3x3) for integer convolutions on NHWC, with the exact sums of the direct
// method.
//
// With the filter's transform multiplied by 24 along each axis, everything is an integer, and both
// transformed operands fit 16 bits. The result is then 576 times the sum, modulo 2^32, which gives
// the sum modulo 2^26. Packing proves from the weights that it lies within +-2^25, or else has the
// channels summed in slices that are too short to leave that range.
#pragma once

#include "graft/dnn/integer_product.h"

namespace graft::dnn {

Priority integer_winograd_priority(const ConvGeometry& geometry);
Kernel bind_integer_winograd(const IntegerProduct& product);

}  // namespace graft::dnn
