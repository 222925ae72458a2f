// Branches, loops and randomness.

#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/io.h"
#include "graft/opr/random.h"
#include "graft/serialization/onnx/exporting/lowering.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

SymbolVarArray branch(const OperatorNode& node) {
  const auto& [then_branch, else_branch] = param_of<opr::If>(node);
  const auto captured = std::span(node.inputs()).subspan(1);
  return spell_as(
      node,
      {.type = "If",
       .attributes = {{"then_branch", Subgraph(lower_body(then_branch.network(), captured))},
                      {"else_branch", Subgraph(lower_body(else_branch.network(), captured))}},
       .nr_captured = captured.size(),
       .stateful = node.op().traits().stateful},
      node.inputs());
}

// ONNX's body takes the condition too.
SymbolVarArray loop(const OperatorNode& node) {
  const opr::Loop::Param& param = param_of<opr::Loop>(node);
  Network body = param.body.network().clone();
  body.inputs.insert(body.inputs.begin() + 1,
                     opr::Host2DeviceCopy::make(*body.graph, {DType::Bool, {}}, "goes_on"));
  body.outputs[0].var = as_scalar(body.outputs[0].var);
  SymbolVarArray inputs = node.inputs();
  for (size_t i = 0; i < 2; ++i) inputs[i] = as_scalar(inputs[i]);
  const auto captured = std::span(inputs).subspan(2 + param.nr_carried);
  return spell_as(node,
                  {.type = "Loop",
                   .attributes = {{"body", Subgraph(lower_body(body, captured))}},
                   .nr_captured = captured.size(),
                   .stateful = node.op().traits().stateful},
                  inputs);
}

// The seed is a float32 there, which holds 24 bits.
SymbolVarArray random_tensor(const OperatorNode& node) {
  const auto [normal, seed, dtype] = param_of<opr::RandomTensor>(node);
  return spell_as(node,
                  {.type = normal ? "RandomNormalLike" : "RandomUniformLike",
                   .attributes = {{"seed", static_cast<double>(seed % (1U << 24U))}},
                   .stateful = true},
                  {opr::scalar(*node.owner_graph(), 0, dtype).broadcast(node.input(0))});
}

SymbolVarArray dropout(const OperatorNode& node) {
  const auto [training, seed] = param_of<opr::Dropout>(node);
  const SymbolVar mode = training ? opr::scalar(*node.owner_graph(), 1, DType::Bool) : SymbolVar();
  return spell_as(node,
                  {.type = "Dropout",
                   .attributes = {{"seed", int64_t{seed}}},
                   .has_optional_outputs = true,
                   .stateful = training},
                  {node.input(0), as_scalar(node.input(1)), mode});
}

}  // namespace

void add_control(RuleTable& table) {
  table.add<opr::If>(branch);
  table.add<opr::Loop>(loop);
  table.add<opr::RandomTensor>(random_tensor);
  table.add<opr::Dropout>(dropout);
}

}  // namespace graft::serialization::exporting
