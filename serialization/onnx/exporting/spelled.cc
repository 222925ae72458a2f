#include "graft/serialization/onnx/exporting/spelled.h"

namespace graft::serialization::exporting {

// All that tells two nodes on the same inputs apart, since equal ones merge.
Attributes Spelled::attributes() const {
  Attributes all = spelling_.attributes;
  std::string form = cat(spelling_.domain, ' ', spelling_.type, ' ');
  for (const bool given : is_given_) form += given ? '+' : '-';
  for (const TensorType& type : types_) form += cat(' ', type.dtype);
  all.push_back({"", form});
  return all;
}

SymbolVarArray spell(Spelling spelling, const SymbolVarArray& inputs,
                     std::vector<TensorType> types) {
  SymbolVarArray given;
  std::vector<bool> is_given;
  for (const SymbolVar input : inputs) {
    is_given.push_back(static_cast<bool>(input));
    if (input) given.push_back(input);
  }
  is_given.resize(inputs.size() - spelling.nr_captured);
  while (!is_given.empty() && !is_given.back()) is_given.pop_back();
  const auto op =
      std::make_shared<Spelled>(std::move(spelling), std::move(is_given), std::move(types));
  return insert_node(op, given).outputs();
}

SymbolVarArray spell_as(const OperatorNode& node, Spelling spelling, const SymbolVarArray& inputs) {
  std::vector<TensorType> types;
  for (const SymbolVar output : node.outputs()) types.push_back(output.type());
  return spell(std::move(spelling), inputs, std::move(types));
}

}  // namespace graft::serialization::exporting
