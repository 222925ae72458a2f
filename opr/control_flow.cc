#include "graft/opr/control_flow.h"

#include <algorithm>
#include <cstring>

#include "graft/graph/context.h"
#include "graft/graph/registry.h"
#include "graft/opr/body_building.h"
#include "graft/opr/io.h"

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

// Lets go of the last run's results, so that the bodies' contexts can use that memory again.
void release(std::span<HostTensorND> outputs) {
  for (HostTensorND& output : outputs) output = HostTensorND(output.dtype());
}

// Tensors of one shape, stacked along a first axis that grows.
class Stack {
 public:
  void push(const HostTensorND& tensor) {
    if (count_ == 0) element_ = tensor.layout();
    GRAFT_CHECK(tensor.layout() == element_, "expected each iteration to give ", element_,
                " as the first did, got ", tensor.layout());
    const size_t used = count_++ * element_.bytes();
    if (tensor.empty()) return;
    if (used + element_.bytes() > memory_.capacity()) {
      HostTensorND larger({2 * used + element_.bytes()}, DType::Uint8);
      if (used > 0) std::memcpy(larger.raw_ptr(), memory_.raw_ptr(), used);
      memory_ = larger;
    }
    std::memcpy(static_cast<std::byte*>(memory_.raw_ptr()) + used, tensor.raw_ptr(),
                element_.bytes());
  }

  // `if_empty` is what an element would have been.
  HostTensorND finish(const std::function<TensorLayout()>& if_empty) {
    if (count_ == 0) element_ = if_empty();
    TensorShape shape{count_};
    for (const int64_t size : element_) shape.push_back(size);
    return memory_.resize(shape, element_.dtype);
  }

 private:
  TensorLayout element_;
  size_t count_ = 0;
  HostTensorND memory_;
};

// What the first iteration would have given. Sizes that only running it could tell are 0.
TensorLayout expected_output(Context& body, size_t output) {
  const TensorType& declared = body.executable()->network().outputs[output].var.type();
  TensorShape shape;
  for (int i = 0; declared.shape.has_rank() && i < declared.shape.rank(); ++i) {
    shape.push_back(declared.shape[i].is_known() ? declared.shape[i].value() : 0);
  }
  const TensorLayout fallback(shape, declared.dtype);
  try {
    return body.output_layout(output).value_or(fallback);
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    // A body that never runs need not suit its inputs.
    return fallback;
  }
}

void run_loop(const DynamicKernel::Args& args, size_t nr_carried) {
  Context& body = args.subgraphs[0];
  int64_t iteration = 0;
  release(args.outputs);
  body.set_input(0, HostTensorND::borrow(std::span(&iteration, 1), {}));
  for (size_t i = 2; i < args.inputs.size(); ++i) body.set_input(i - 1, args.inputs[i]);
  for (size_t i = 1; i <= nr_carried; ++i) body.feed_back(i, i);

  std::vector<Stack> stacks(args.outputs.size() - nr_carried);
  const int64_t count = *args.inputs[0].ptr<int64_t>();
  for (bool goes_on = *args.inputs[1].ptr<bool>(); goes_on && iteration < count; ++iteration) {
    body.run();
    const HostTensorND& condition = body.output(0);
    GRAFT_CHECK(condition.size() == 1, "expected the body's condition to be one bool, got ",
                condition.layout());
    goes_on = *condition.ptr<bool>();
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(body.output(1 + nr_carried + i));
  }
  for (size_t i = 0; i < args.outputs.size(); ++i) {
    if (i >= nr_carried) {
      args.outputs[i] = stacks[i - nr_carried].finish([&] { return expected_output(body, i + 1); });
    } else {
      args.outputs[i] = iteration > 0 ? body.output(i + 1) : args.inputs[i + 2].clone();
    }
  }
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
  return DynamicKernel{[nr_carried = param().nr_carried](const DynamicKernel::Args& args) {
    run_loop(args, nr_carried);
  }};
}

}  // namespace graft::opr
