// How each operator is written in ONNX.
#pragma once

#include <functional>
#include <map>

#include "graft/serialization/onnx/exporting/spelled.h"

namespace graft::serialization::exporting {

/// Gives what stands for a node's outputs: `Spelled` nodes, or other operators, which are replaced
/// in turn. With nothing, the operator's decomposition is used.
using Rule = std::function<SymbolVarArray(const OperatorNode& node)>;

struct RuleTable {
  template <class Op>
  void add(Rule rule) {
    entries[std::string(Op::signature.name)] = std::move(rule);
  }

  std::map<std::string, Rule, std::less<>> entries;
};

void add_elementwise(RuleTable& table);
void add_movement(RuleTable& table);
void add_reductions(RuleTable& table);
void add_products(RuleTable& table);
void add_windows(RuleTable& table);
void add_resampling(RuleTable& table);
void add_recurrence(RuleTable& table);
void add_control(RuleTable& table);
void add_adjoints(RuleTable& table);

/// Has the custom operator `name` written as this ONNX node: inputs by place, attributes by name.
void register_onnx_spelling(const std::string& name, const std::string& domain,
                            const std::string& type);

/// What the rule of the node's operator gives, or nothing if it has none.
SymbolVarArray apply_rule(const OperatorNode& node);

/// If `node` adds a bias to a convolution or a matrix product that is not shared, the one ONNX node
/// that does both. Otherwise null.
SymbolVar product_with_bias(const OperatorNode& node,
                            const std::function<bool(SymbolVar)>& is_shared);

/// `node`, a convolution or a transposed one, with a rank-1 `bias` that may be null.
SymbolVar convolution_with_bias(const OperatorNode& node, SymbolVar bias);

template <class Op>
const typename Op::Param& param_of(const OperatorNode& node) {
  return node.cast_final_safe<Op>().param();
}

[[noreturn]] void refuse(std::string_view why);

bool has_rank(SymbolVar x, int rank);

/// Refuses a tensor whose rank is not known.
int rank_of(SymbolVar x);

/// Null if the node has fewer inputs.
SymbolVar optional_input(const OperatorNode& node, size_t index);

/// As int64 of rank 1. Null stays null.
SymbolVar as_list(SymbolVar integers);

/// A tensor of one element at rank 0.
SymbolVar as_scalar(SymbolVar x);

/// The node's operator on `wide` in place of its inputs of the type `narrow`.
SymbolVarArray computed_in(const OperatorNode& node, DType narrow, DType wide);

/// The same for the integers of fewer than 32 bits, uint32 and bool, for which ONNX's operators or
/// runtimes have gaps. Nothing for another type.
SymbolVarArray on_wider_integers(const OperatorNode& node, DType dtype);

}  // namespace graft::serialization::exporting
