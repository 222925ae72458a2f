#include "graft/serialization/paddle/ops/families.h"

#include "graft/dnn/locks.h"

namespace graft::serialization::paddle {

void ConverterTable::add(std::string_view type, std::function<SymbolVar(Node&)> convert,
                         std::string_view slot) {
  entries.emplace(
      type, [slot, convert = std::move(convert)](Node& node) { node.set(slot, {convert(node)}); });
}

const Converter* find_converter(std::string_view type) {
  const dnn::ForkBarrier barrier;
  static const ConverterTable table = [] {
    ConverterTable all;
    for (const auto add :
         {add_activations, add_constants, add_convolutions, add_elementwise, add_indexing,
          add_movement, add_normalizations, add_pooling, add_products, add_recurrent,
          add_reductions, add_resampling, add_shapes}) {
      add(all);
    }
    return all;
  }();
  const auto found = table.entries.find(type);
  return found == table.entries.end() ? nullptr : &found->second;
}

}  // namespace graft::serialization::paddle
