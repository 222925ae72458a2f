#include "graft/serialization/onnx/function_table.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/serialization/importing/counts.h"
#include "graft/serialization/onnx/node_order.h"

namespace graft::serialization::onnx {

FunctionTable::FunctionTable(const Model& model) {
  for (const Function& function : model.functions) {
    const Key key{function.domain, function.name, function.overload};
    if (!functions_.try_emplace(key, &function).second) {
      fail<FileError>("the function ", quote(function.name), " is defined twice");
    }
  }
  nr_nodes_ = measure(*model.graph, 0).nodes;
}

const Function* FunctionTable::find(const Node& node) const {
  const auto entry = functions_.find({node.domain, node.op_type, node.overload});
  return entry == functions_.end() ? nullptr : entry->second;
}

FunctionTable::Extent FunctionTable::measure(const Function& function, int depth) {
  const auto [entry, is_new] = extents_.try_emplace(&function);
  if (is_new) entry->second = measure(function.body, depth);
  if (!entry->second) fail<FileError>("the function ", quote(function.name), " calls itself");
  return *entry->second;
}

FunctionTable::Extent FunctionTable::measure(const Graph& graph, int depth) {
  check_nesting(depth);
  Extent total{graph.nodes.size()};
  const auto add = [&](const Extent& part) {
    total = {total.nodes + part.nodes, std::max(total.depth, part.depth + 1)};
    check_nesting(depth + total.depth);
    if (total.nodes > max_nodes) {
      fail<FileError>("its functions expand to more than ", max_nodes, " nodes");
    }
  };
  for (const Node& node : graph.nodes) {
    if (const Function* function = find(node)) add(measure(*function, depth + 1));
    for (const Graph* subgraph : subgraphs_of(node)) add(measure(*subgraph, depth + 1));
  }
  return total;
}

}  // namespace graft::serialization::onnx
