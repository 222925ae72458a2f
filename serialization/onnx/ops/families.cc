#include "graft/serialization/onnx/ops/families.h"

#include "graft/dnn/locks.h"

namespace graft::serialization::onnx {

const ConverterTable& built_in_converters() {
  const dnn::ForkBarrier barrier;
  static const ConverterTable table = [] {
    ConverterTable all;
    for (const auto add :
         {add_activations,  add_attention,  add_constants, add_convolutions,   add_elementwise,
          add_indexing,     add_losses,     add_movement,  add_normalizations, add_pooling,
          add_products,     add_reductions, add_resizing,  add_recurrent,      add_selection,
          add_quantization, add_random,     add_sampling,  add_signals,        add_shapes}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace graft::serialization::onnx
