#include "graft/opr/control_flow.h"

#include <algorithm>

#include "graft/graph/context.h"
#include "graft/graph/registry.h"
#include "graft/opr/body_building.h"
#include "graft/opr/io.h"
#include "graft/opr/loop_kernel.h"

namespace graft::opr {
namespace {

void check_scalar(const TensorType& type, DType dtype, std::string_view what) {
  GRAFT_CHECK(type.dtype == dtype && !differ(type.shape.nr_elements(), 1), "expected ", what,
              " to be one ", dtype, ", got ", type);
}

// The body's inputs from `first` on take the node's from `first + 1` on.
void check_body_inputs(const Network& body, size_t first, const Inference& inputs) {
  GRAFT_CHECK(body.inputs.size() + 1 == inputs.nr_inputs(), "expected a body with ",
              inputs.nr_inputs() - 1, " inputs, got ", body.inputs.size());
  for (size_t i = first; i < body.inputs.size(); ++i) {
    GRAFT_CHECK(body.inputs[i].dtype() == inputs.dtype(i + 1), "expected input ", i + 1, " to be ",
                body.inputs[i].type(), ", got ", inputs.type(i + 1));
  }
}

bool is_stateful(const Subgraph& body) {
  return body && std::ranges::any_of(body.network().graph->nodes(), [](const OperatorNode& node) {
           return !node.op().traits().is_pure();
         });
}

}  // namespace

Shape either_shape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::unknown();
  Shape shape;
  for (int i = 0; i < a.rank(); ++i) {
    shape.push_back(a[i].is_known() && a[i] == b[i] ? a[i] : Dim());
  }
  return shape;
}

Subgraph make_subgraph(const std::vector<TensorType>& types, const BodyBuilder& build) {
  Network body{ComputingGraph::make()};
  for (const TensorType& type : types)
    body.inputs.push_back(Host2DeviceCopy::make(*body.graph, type));
  for (const SymbolVar output : build(body.inputs)) {
    GRAFT_CHECK(&output.graph() == body.graph.get(), "a body's result ", quote(output.name()),
                " comes from outside; pass it as an input");
    body.outputs.push_back({output.name(), output});
  }
  return Subgraph(body);
}

GRAFT_REGISTER_OPERATOR(If);

SymbolVarArray If::make(SymbolVar condition, const SymbolVarArray& inputs, const Param& param,
                        const OperatorNodeConfig& config) {
  return insert(joined({{condition}, inputs}), param, config).outputs();
}

SymbolVarArray If::make(SymbolVar condition, const SymbolVarArray& inputs,
                        const BodyBuilder& then_branch, const BodyBuilder& else_branch,
                        const OperatorNodeConfig& config) {
  const std::vector<TensorType> types = types_of(inputs);
  return make(condition, inputs,
              {make_subgraph(types, then_branch), make_subgraph(types, else_branch)}, config);
}

bool If::has_state() const {
  return is_stateful(param().then_branch) || is_stateful(param().else_branch);
}

std::vector<TensorType> If::infer(const Inference& inputs) const {
  check_scalar(inputs.type(0), DType::Bool, "the condition");
  const Network& first = param().then_branch.network();
  const Network& second = param().else_branch.network();
  check_body_inputs(first, 0, inputs);
  check_body_inputs(second, 0, inputs);
  GRAFT_CHECK(first.outputs.size() == second.outputs.size(),
              "expected branches with equally many outputs, got ", first.outputs.size(), " and ",
              second.outputs.size());
  std::vector<TensorType> types;
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    const TensorType& a = first.outputs[i].var.type();
    const TensorType& b = second.outputs[i].var.type();
    GRAFT_CHECK(a.dtype == b.dtype, "expected one type for output ", i, " of both branches, got ",
                a, " and ", b);
    types.push_back({a.dtype, either_shape(a.shape, b.shape)});
  }
  return types;
}

Implementation If::bind(const Binder& /*binder*/) const {
  return DynamicKernel{[](const DynamicKernel::Args& args) {
    Context& branch = args.subgraphs[*args.inputs[0].ptr<bool>() ? 0 : 1];
    release(args.outputs);
    for (size_t i = 1; i < args.inputs.size(); ++i) branch.set_input(i - 1, args.inputs[i]);
    branch.run();
    for (size_t i = 0; i < args.outputs.size(); ++i) args.outputs[i] = branch.output(i);
  }};
}

GRAFT_REGISTER_OPERATOR(Loop);

SymbolVarArray Loop::make(SymbolVar count, SymbolVar condition, const SymbolVarArray& inputs,
                          const Param& param, const OperatorNodeConfig& config) {
  return insert(joined({{count, condition}, inputs}), param, config).outputs();
}

bool Loop::has_state() const { return is_stateful(param().body); }

std::vector<TensorType> Loop::infer(const Inference& inputs) const {
  check_scalar(inputs.type(0), DType::Int64, "the count");
  check_scalar(inputs.type(1), DType::Bool, "the condition");
  const Network& body = param().body.network();
  check_body_inputs(body, 1, inputs);
  const auto nr_carried = static_cast<size_t>(param().nr_carried);
  GRAFT_CHECK(nr_carried < std::min(body.inputs.size(), body.outputs.size()), "a body with ",
              body.inputs.size(), " inputs and ", body.outputs.size(), " outputs cannot carry ",
              param().nr_carried, " values");
  check_scalar(body.inputs[0].type(), DType::Int64, "the body's iteration");
  check_scalar(body.outputs[0].var.type(), DType::Bool, "the body's condition");
  std::vector<TensorType> types;
  for (size_t i = 1; i < body.outputs.size(); ++i) {
    const auto& [dtype, shape] = body.outputs[i].var.type();
    if (i <= nr_carried) {
      GRAFT_CHECK(dtype == inputs.dtype(i + 1), "expected carried value ", i - 1, " to stay ",
                  inputs.dtype(i + 1), ", got ", dtype);
      types.push_back({dtype, either_shape(shape, inputs.shape(i + 1))});
    } else if (shape.has_rank()) {
      std::vector<Dim> dims = either_shape(shape, shape).dims();
      dims.insert(dims.begin(), Dim());
      types.push_back({dtype, Shape(dims)});
    } else {
      types.push_back({dtype, Shape::unknown()});
    }
  }
  return types;
}

Implementation Loop::bind(const Binder& /*binder*/) const {
  return loop_kernel(param().nr_carried);
}

}  // namespace graft::opr
