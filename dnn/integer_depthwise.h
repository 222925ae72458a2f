// Integer convolutions on NHWC with one input and one output in each group.
#pragma once

#include "graft/dnn/integer_product.h"

namespace graft::dnn {

Priority integer_depthwise_priority(const ConvGeometry& geometry);
Kernel bind_integer_depthwise(const IntegerProduct& product);

}  // namespace graft::dnn
