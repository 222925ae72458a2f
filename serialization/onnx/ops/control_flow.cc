// Branches that are decided on import.
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {

void add_control_flow(ConverterTable& table) {
  table.add("If", [](OnnxNode& node) {
    const bool holds = required_number(node, node.input(0), "the condition") != 0;
    node.ignore(holds ? "else_branch" : "then_branch");
    return node.inline_subgraph(holds ? "then_branch" : "else_branch");
  });
}

}  // namespace graft::serialization::onnx
