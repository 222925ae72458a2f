// An ONNX node inside a graft graph. The exporter rewrites a network until only these are left.
#pragma once

#include "graft/graph/operator.h"

namespace graft::serialization::exporting {

struct Spelling {
  std::string type;
  /// Under ONNX's names.
  Attributes attributes;
  /// The oldest opset that has this form, where that is newer than the exporter's own.
  int64_t since = 0;
  std::string domain;
  /// So many of the last inputs are not listed. They stand for the last inputs of each subgraph.
  size_t nr_captured = 0;
  /// The outputs after the first are left out unless something reads them.
  bool has_optional_outputs = false;
  bool stateful = false;
};

/// Has no kernel, and is not registered.
class Spelled final : public Operator {
 public:
  static constexpr Signature signature{"Spelled", "inputs...", "An ONNX node."};

  /// `is_given` has an entry for each place in ONNX's list of inputs.
  Spelled(Spelling spelling, std::vector<bool> is_given, std::vector<TensorType> types)
      : spelling_(std::move(spelling)), is_given_(std::move(is_given)), types_(std::move(types)) {}

  const Spelling& spelling() const { return spelling_; }
  const std::vector<bool>& is_given() const { return is_given_; }

  const Signature& describe() const override { return signature; }
  Attributes attributes() const override;
  std::string title() const override { return spelling_.type; }
  Traits traits() const override { return {.stateful = spelling_.stateful}; }
  std::vector<TensorType> infer(const Inference& /*inputs*/) const override { return types_; }

 private:
  Spelling spelling_;
  std::vector<bool> is_given_;
  std::vector<TensorType> types_;
};

/// Adds an ONNX node with outputs of these types. A null input is left out.
SymbolVarArray spell(Spelling spelling, const SymbolVarArray& inputs,
                     std::vector<TensorType> types);

/// Adds an ONNX node with the outputs of `node`.
SymbolVarArray spell_as(const OperatorNode& node, Spelling spelling, const SymbolVarArray& inputs);

}  // namespace graft::serialization::exporting
