#include "graft/graph/evaluate.h"

#include <algorithm>

#include "graft/dnn/float_mode.h"
#include "graft/dnn/inline_packing.h"
#include "graft/graph/error_context.h"
#include "graft/graph/memory.h"

namespace graft {
namespace {

void check_view(const View& view, const dnn::Problem& problem) {
  GRAFT_CHECK(!problem.inputs.empty() && view.offsets.size() == problem.outputs.size(),
              "expected a view with ", problem.outputs.size(), " offsets into input 0, got ",
              view.offsets.size());
  for (size_t i = 0; i < view.offsets.size(); ++i) {
    const size_t bytes = problem.outputs[i].bytes();
    GRAFT_CHECK(bytes == 0 || view.offsets[i] + bytes <= problem.inputs[0].bytes(), "the view ",
                problem.outputs[i], " at byte ", view.offsets[i], " lies outside ",
                problem.inputs[0]);
  }
}

void check_partition(const Partition& partition, const dnn::Problem& problem) {
  const bool joins = partition.kind == Partition::Kind::Join;
  const std::vector<TensorLayout>& parts = joins ? problem.inputs : problem.outputs;
  const std::vector<TensorLayout>& wholes = joins ? problem.outputs : problem.inputs;
  const size_t rows = partition.rows;
  GRAFT_CHECK(wholes.size() == 1 && partition.offsets.size() == parts.size() && rows > 0 &&
                  wholes[0].total_nr_elems() % rows == 0,
              "expected a partition of one whole into ", parts.size(), " parts, got ",
              partition.offsets.size(), " offsets into ", rows, " rows of ", wholes);
  for (size_t i = 0; i < parts.size(); ++i) {
    GRAFT_CHECK(parts[i].dtype == wholes[0].dtype && parts[i].total_nr_elems() % rows == 0 &&
                    partition.offsets[i] * rows + parts[i].bytes() <= wholes[0].bytes(),
                "the part ", parts[i], " at byte ", partition.offsets[i], " does not fit the ",
                rows, " rows of ", wholes[0]);
  }
}

// An empty input takes no memory, yet a kernel may walk along its other axes. So they may be only
// as long as if they had elements.
void check_empty_inputs(const dnn::Problem& problem) {
  constexpr size_t short_walk = size_t{1} << 22;
  for (const TensorLayout& input : problem.inputs) {
    if (input.bytes() > 0) continue;
    size_t places = 1;
    for (const int64_t size : input) places *= std::max<int64_t>(size, 1);
    if (places > short_walk) check_available(places);
  }
}

// Null for a view or a dynamic kernel.
dnn::Kernel* kernel_of(Implementation& implementation) {
  auto* partition = std::get_if<Partition>(&implementation);
  return partition != nullptr ? &partition->kernel : std::get_if<dnn::Kernel>(&implementation);
}

std::vector<HostTensorND> views_of(const HostTensorND& source, const View& view,
                                   const std::vector<TensorLayout>& layouts) {
  const auto owner = std::make_shared<HostTensorND>(source);
  std::vector<HostTensorND> outputs;
  for (size_t i = 0; i < layouts.size(); ++i) {
    const size_t bytes = layouts[i].bytes();
    void* data = bytes > 0 ? static_cast<std::byte*>(owner->raw_ptr()) + view.offsets[i] : nullptr;
    outputs.push_back(HostTensorND::borrow(data, bytes, layouts[i], layouts[i].dtype, owner));
  }
  return outputs;
}

std::vector<HostTensorND> allocate_all(const std::vector<TensorLayout>& layouts) {
  std::vector<HostTensorND> tensors;
  for (const TensorLayout& layout : layouts) tensors.emplace_back(layout, layout.dtype);
  return tensors;
}

std::vector<HostTensorND> run_kernel(dnn::Kernel kernel, const std::vector<HostTensorND>& inputs,
                                     const std::vector<TensorLayout>& layouts) {
  if (!kernel.packings.empty()) kernel = dnn::with_inline_packing(std::move(kernel), inputs.size());
  std::vector<HostTensorND> outputs = allocate_all(layouts);
  std::vector<const void*> sources;
  std::vector<void*> targets;
  for (const HostTensorND& input : inputs) sources.push_back(input.raw_ptr());
  for (HostTensorND& output : outputs) targets.push_back(output.raw_ptr());
  const auto workspace = kernel.workspace_bytes > 0 ? allocate(kernel.workspace_bytes) : nullptr;
  kernel.run({sources.data(), targets.data(), workspace.get()});
  return outputs;
}

}  // namespace

TensorLayout layout_of(const TensorType& type) { return {type.shape.known(), type.dtype}; }

Facts facts_of(const HostTensorND& tensor) {
  return {.type = {tensor.dtype(), tensor.shape()}, .tensor = &tensor};
}

std::vector<TensorLayout> infer_layouts(const Operator& op, std::span<const Facts* const> inputs) {
  std::vector<TensorLayout> layouts;
  for (const TensorType& type : op.infer(Inference(inputs))) {
    GRAFT_CHECK(type.shape.is_known(), "the shape rule left ", type,
                " open, although its inputs are known");
    layouts.push_back(layout_of(type));
  }
  return layouts;
}

Implementation bind_operator(const Operator& op, std::span<const Facts* const> inputs,
                             dnn::Problem& problem, const dnn::AlgorithmPolicy& policy) {
  std::vector<TensorLayout> layouts;
  std::vector<Binder::Input> given;
  given.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto& list = op.use(i) == Use::Data ? problem.inputs : layouts;
    list.reserve(inputs.size());
    given.push_back({&list.emplace_back(layout_of(inputs[i]->type)), inputs[i]->tensor});
  }
  if (op.traits().kind == Traits::Kind::Opaque) check_empty_inputs(problem);
  Implementation implementation = op.bind(Binder(given, problem, policy));
  GRAFT_CHECK(std::holds_alternative<DynamicKernel>(implementation) == op.traits().dynamic_shapes,
              "an operator binds to a DynamicKernel if and only if it has dynamic shapes");
  if (const View* view = std::get_if<View>(&implementation)) check_view(*view, problem);
  if (const auto* parts = std::get_if<Partition>(&implementation)) check_partition(*parts, problem);
  if (const dnn::Kernel* kernel = kernel_of(implementation)) {
    GRAFT_CHECK(kernel->run != nullptr, "the kernel has no function to run");
    GRAFT_CHECK(kernel->state_bytes == 0 || op.traits().stateful,
                "the kernel keeps state, but the operator is not marked stateful");
  }
  return implementation;
}

bool can_evaluate(const Operator& op) {
  const Traits traits = op.traits();
  return traits.is_pure() && !traits.composite && !traits.dynamic_shapes && op.source() == nullptr;
}

std::vector<HostTensorND> evaluate(const Operator& op, std::span<const Facts* const> inputs,
                                   const dnn::AlgorithmPolicy& policy, int threads) {
  GRAFT_CHECK(can_evaluate(op), op.title(), " runs only as part of a graph");
  for (size_t i = 0; i < inputs.size(); ++i) {
    GRAFT_CHECK(op.use(i) == Use::Shape || inputs[i]->tensor, "input ", i, " is not at hand");
  }
  dnn::Problem problem{.outputs = infer_layouts(op, inputs), .threads = threads};
  return evaluate(op, inputs, problem, policy);
}

std::vector<HostTensorND> evaluate(const Operator& op, std::span<const Facts* const> inputs,
                                   dnn::Problem& problem, const dnn::AlgorithmPolicy& policy) {
  std::vector<HostTensorND> data;
  data.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (op.use(i) == Use::Data) data.push_back(inputs[i]->tensor->transient());
  }
  // Nothing would keep a packed copy.
  problem.lasting_inputs.clear();
  if (std::ranges::all_of(problem.outputs, [](const auto& out) { return out.bytes() == 0; })) {
    return allocate_all(problem.outputs);
  }
  Implementation implementation = bind_operator(op, inputs, problem, policy);
  if (const View* view = std::get_if<View>(&implementation)) {
    return views_of(data[0], *view, problem.outputs);
  }
  const dnn::KernelFloatMode float_mode;
  return run_kernel(std::move(*kernel_of(implementation)), data, problem.outputs);
}

void rethrow_naming(const OperatorNode& node) { rethrow_at(node.to_string()); }

}  // namespace graft
