#include "graft/model/interface.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graft/graph/suggestion.h"
#include "graft/model/place_of.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"

namespace graft {
namespace {

// A copy of a network in a new graph, in which some variables have become new inputs. Unlike a
// rewrite, that may change the shapes of what follows.
class Refeeder {
 public:
  explicit Refeeder(const Network& network) : old_(network) {}

  // Returns the input from which `old_var` now comes, converted if `input.type` is another.
  SymbolVar feed(SymbolVar old_var, const TensorInfo& input) {
    const SymbolVar fed = opr::Host2DeviceCopy::make(*graph_, input.type, input.name);
    fed.rename(input.name);
    const bool converts = input.type.dtype != old_var.dtype();
    const SymbolVar var = converts ? opr::Cast::make(fed, old_var.dtype()) : fed;
    GRAFT_CHECK(copies_.try_emplace(old_var.node(), var).second, "the tensor ", quote(input.name),
                " is asked for as an input twice");
    inputs_[old_var.node()] = fed;
    return fed;
  }

  Network finish() {
    for (const OperatorNode* node : old_.nodes()) copy(*node);
    Network result{graph_, {}, old_.outputs, old_.metadata};
    for (NamedVar& output : result.outputs) output.var = copies_.at(output.var.node());
    for (const SymbolVar input : old_.inputs) {
      result.inputs.push_back(
          (inputs_.contains(input.node()) ? inputs_ : copies_).at(input.node()));
    }
    return result;
  }

 private:
  void copy(const OperatorNode& node) {
    SymbolVarArray inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(copies_.at(input.node()));
    const ComputingGraph::Origin origin(*graph_, node);
    const OperatorNode& made = graph_->insert(node.shared_op(), inputs);
    for (const SymbolVar old_var : node.outputs()) {
      const SymbolVar var = made.output(old_var->index());
      if (!copies_.try_emplace(old_var.node(), var).second) continue;
      for (const std::string& name : old_var->names()) var->add_name(name);
      // A name that was made from a node's id would change with the graph.
      if (std::ranges::count(old_.inputs, old_var) > 0) var->add_name(old_var.name());
    }
  }

  const Network& old_;
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  std::unordered_map<const VarNode*, SymbolVar> copies_;
  std::unordered_map<const VarNode*, SymbolVar> inputs_;
};

void drop_unneeded_inputs(Network& network) {
  const std::vector<const OperatorNode*> nodes = topological_order(network.output_vars());
  const std::unordered_set<const OperatorNode*> needed(nodes.begin(), nodes.end());
  std::erase_if(network.inputs, [&](SymbolVar input) { return !needed.contains(&input.owner()); });
}

void check_shape(const TensorInfo& input, const Shape& asked,
                 const serialization::ImportOptions& options) {
  const Shape& declared = input.type.shape;
  if (!differ(declared, asked)) return;
  GRAFT_CHECK(declared.rank() == asked.rank(), "the input ", quote(input.name), " has the shape ",
              declared, ": expected ", declared.rank(), " sizes, got ", asked);
  if (options.warn) {
    options.warn(cat("the input ", quote(input.name), " is declared as ", declared,
                     ", so the model may not work on ", asked));
  }
}

}  // namespace

std::vector<TensorInfo> inputs_of(const Network& network) {
  std::vector<TensorInfo> infos;
  infos.reserve(network.inputs.size());
  for (const SymbolVar input : network.inputs) infos.push_back({input.name(), input.type()});
  return infos;
}

std::vector<TensorInfo> outputs_of(const Network& network) {
  std::vector<TensorInfo> infos;
  for (const NamedVar& output : network.outputs) {
    if (!output.discarded) infos.push_back({output.name, output.var.type()});
  }
  return infos;
}

size_t place_of(std::string_view name, const std::vector<TensorInfo>& infos,
                std::string_view kind) {
  const auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found != infos.end()) return found - infos.begin();
  std::vector<std::string> names(infos.size());
  std::ranges::transform(infos, names.begin(), &TensorInfo::name);
  fail("the model has no ", kind, " named ", quote(name), suggestion(name, names));
}

Network cut(const Network& network, const std::vector<std::string>& inputs,
            const std::vector<std::string>& outputs) {
  if (inputs.empty() && outputs.empty()) return network;
  Network whole = network;
  if (!outputs.empty()) whole.outputs.clear();
  for (const std::string& name : outputs) whole.outputs.push_back({name, network.find(name)});

  Refeeder refeeder(whole);
  SymbolVarArray fed;
  for (const std::string& name : inputs) {
    const SymbolVar var = network.find(name);
    if (std::ranges::count(network.inputs, var) > 0) continue;
    fed.push_back(refeeder.feed(var, {name, var.type()}));
  }
  Network part = refeeder.finish();
  drop_unneeded_inputs(part);
  part.inputs.insert(part.inputs.end(), fed.begin(), fed.end());
  return part.clone();
}

Network with_input_types(const Network& network, const serialization::ImportOptions& options) {
  if (options.shapes.empty() && options.dtypes.empty()) return network;
  std::vector<TensorInfo> inputs = inputs_of(network);
  for (const auto& [name, shape] : options.shapes) {
    TensorInfo& input = inputs[place_of(name, inputs, "input")];
    check_shape(input, shape, options);
    input.type.shape = shape;
  }
  for (const auto& [name, dtype] : options.dtypes) {
    inputs[place_of(name, inputs, "input")].type.dtype = dtype;
  }
  Refeeder refeeder(network);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (options.shapes.contains(inputs[i].name) || options.dtypes.contains(inputs[i].name)) {
      refeeder.feed(network.inputs[i], inputs[i]);
    }
  }
  return refeeder.finish().clone();
}

}  // namespace graft
