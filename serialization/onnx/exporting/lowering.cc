#include "graft/serialization/onnx/exporting/lowering.h"

#include <algorithm>
#include <unordered_map>

#include "graft/graph/evaluate.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/io.h"
#include "graft/serialization/onnx/exporting/exact_weights.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

// How many times a replacement may be replaced in turn.
constexpr int max_generation = 8 * Subgraph::max_depth;

// A copy in a graph of its own, whose inputs of unknown rank take those of `shapes`.
Network with_input_ranks(const Network& network, const std::vector<Shape>& shapes) {
  Network copy = network;
  const auto graph = ComputingGraph::make();
  Rewriter(copy, graph).run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!node.same_type<opr::Host2DeviceCopy>()) return {};
    TensorType type = node.output().type();
    const Shape& given =
        shapes.at(std::ranges::find(network.inputs, node.output()) - network.inputs.begin());
    if (type.shape.has_rank() || !given.has_rank()) return {};
    type.shape = Shape::of_rank(given.rank());
    return {opr::Host2DeviceCopy::make(*graph, type)};
  });
  return copy;
}

// Shape arithmetic that is already settled.
SymbolVar settled_integers(SymbolVar var) {
  const Values& values = var->facts().values;
  if (!values || !std::ranges::all_of(*values, &Dim::is_known)) return {};
  std::vector<int64_t> numbers;
  for (const Dim& value : *values) numbers.push_back(value.value());
  const HostTensorND tensor = HostTensorND::of(var.type().shape.known(), numbers);
  return opr::ImmutableTensor::adopt(var.graph(), tensor.astype(var.dtype()));
}

// Replacements are built beside the nodes that they stand for, so each rule sees all that graft
// knows of its inputs. What is final is copied to a new graph, if an output needs it.
class Lowering {
 public:
  explicit Lowering(Network network)
      : source_(std::move(network)),
        readers_(source_),
        result_{.graph = ComputingGraph::make(), .metadata = source_.metadata} {}

  Network run() && {
    for (const SymbolVar input : source_.inputs) result_.inputs.push_back(lower(input));
    for (const NamedVar& output : source_.outputs) {
      result_.outputs.push_back({output.name, lower(output.var)});
    }
    return std::move(result_);
  }

 private:
  SymbolVar lower(SymbolVar root) {
    for (SymbolVarArray stack = {root}; !stack.empty();) {
      const SymbolVar var = stack.back();
      if (done_.contains(var.node())) {
        stack.pop_back();
        continue;
      }
      const OperatorNode& node = var.owner();
      const bool is_final = node.op().source() != nullptr || node.same_type<Spelled>();
      const SymbolVarArray needed =
          is_final ? node.inputs() : SymbolVarArray{replacement(node)[var->index()]};
      const size_t height = stack.size();
      std::copy_if(needed.rbegin(), needed.rend(), std::back_inserter(stack),
                   [&](SymbolVar other) { return !done_.contains(other.node()); });
      // A variable is on the stack once for each of its readers, unless it is made of itself.
      GRAFT_CHECK(stack.size() <= 1 + nr_edges(), node, ": its decomposition never ends");
      if (stack.size() > height) continue;
      if (is_final) {
        copy(node);
      } else {
        finish(var, done_.at(needed[0].node()));
      }
    }
    return done_.at(root.node());
  }

  size_t nr_edges() {
    for (const auto& nodes = source_.graph->nodes(); nr_counted_ < nodes.size(); ++nr_counted_) {
      nr_edges_ += nodes[nr_counted_].inputs().size() + nodes[nr_counted_].outputs().size();
    }
    return nr_edges_;
  }

  void finish(SymbolVar var, SymbolVar lowered) {
    done_[var.node()] = lowered;
    if (lowered->names().empty() && !var->names().empty()) lowered->add_name(var.name());
  }

  void copy(const OperatorNode& node) {
    const ComputingGraph::Origin origin(*result_.graph, node);
    SymbolVarArray inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(done_.at(input.node()));
    const OperatorNode& copied = result_.graph->insert(node.shared_op(), inputs);
    for (const SymbolVar output : node.outputs()) finish(output, copied.output(output->index()));
  }

  const SymbolVarArray& replacement(const OperatorNode& node) {
    SymbolVarArray& outputs = replacements_[&node];
    if (!outputs.empty()) return outputs;
    const ComputingGraph::Origin origin(*source_.graph, node);
    generations_.resize(source_.graph->nodes().size());
    const int generation = generations_[node.id()];
    try {
      GRAFT_CHECK(generation < max_generation, "its decomposition never ends");
      outputs = build_replacement(node);
    } catch (...) {
      rethrow_naming(node);
    }
    generations_.resize(source_.graph->nodes().size(), generation + 1);
    return outputs;
  }

  SymbolVarArray build_replacement(const OperatorNode& node) const {
    if (node.outputs().size() == 1) {
      if (const SymbolVar settled = settled_integers(node.output())) return {settled};
    }
    const auto is_shared = [&](SymbolVar var) { return readers_.nr_readers(var) > 1; };
    if (const SymbolVar fused = product_with_bias(node, is_shared)) return {fused};
    SymbolVarArray outputs = apply_rule(node);
    if (outputs.empty()) outputs = node.op().decompose(node.inputs());
    if (outputs.empty()) refuse("ONNX has no such operator, and it has no decomposition");
    GRAFT_CHECK(outputs.size() == node.outputs().size(), "expected a decomposition with ",
                node.outputs().size(), " outputs, got ", outputs.size());
    return outputs;
  }

  Network source_;
  Rewriter readers_;
  Network result_;
  std::unordered_map<const VarNode*, SymbolVar> done_;
  std::unordered_map<const OperatorNode*, SymbolVarArray> replacements_;
  // By node: how many replacements led to it.
  std::vector<int> generations_;
  size_t nr_counted_ = 0;
  size_t nr_edges_ = 0;
};

}  // namespace

LoweredModel lower_model(const Network& network) {
  network.check_interface();
  std::vector<Shape> examples;
  for (const SymbolVar input : network.inputs) examples.push_back(input->example().type.shape);
  Network ranked = with_input_ranks(network, examples);
  avoid_saturation(ranked);
  for (size_t i = 0; i < examples.size(); ++i) ranked.inputs[i].rename(network.inputs[i].name());
  LoweredModel model{Lowering(ranked).run()};
  for (const NamedVar& output : ranked.outputs) model.output_types.push_back(output.var.type());
  return model;
}

Network lower_body(const Network& body, std::span<const SymbolVar> captured) {
  std::vector<Shape> shapes(body.inputs.size() - captured.size(), Shape::unknown());
  for (const SymbolVar var : captured) shapes.push_back(var.type().shape);
  Network ranked;
  try {
    ranked = with_input_ranks(body, shapes);
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    // A body that never runs need not suit its inputs.
    ranked = body.clone();
  }
  return Lowering(ranked).run();
}

}  // namespace graft::serialization::exporting
