#include "graft/train/batch_size.h"

#include <algorithm>
#include <cmath>

#include "graft/model/inputs.h"
#include "graft/model/model.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/train/rebuild.h"
#include "graft/train/weights.h"

namespace graft::train {
namespace {

// Puts the new batch size in the target of a reshape, unless that has followed the input by itself.
void retarget(const OperatorNode& node, SymbolVarArray& inputs, int64_t old_size, int64_t size) {
  std::optional<std::vector<int64_t>> target = unchanged_integers(node.input(1), inputs[1]);
  if (!target || target->empty()) return;
  int64_t& first = target->front();
  const bool has_rest = std::ranges::count(*target, -1) > 0;
  if (first <= 0 || first % old_size != 0 || (has_rest && first != old_size)) return;
  first = first / old_size * size;
  inputs[1] = opr::integers(inputs[1].graph(), *target);
}

// For runs that only find something out, and of which the user's observers should not hear.
CompileOptions for_probing(CompileOptions options) {
  options.activation_budget = 0;
  options.after_pass = nullptr;
  options.on_declined = nullptr;
  return options;
}

std::vector<float> first_output(Model& model, const NamedTensors& inputs) {
  return model.run(inputs)[0].to_vector<float>();
}

// The outputs of a model that mixes samples up are about as far off as those of two samples are
// from each other, however little that is.
bool agree(const std::vector<float>& whole, const std::vector<float>& parts, size_t part_size) {
  if (whole.size() != parts.size()) return false;
  float error = 0;
  float spread = 0;
  float largest = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (!std::isfinite(whole[i] - parts[i])) return false;
    error = std::max(error, std::abs(whole[i] - parts[i]));
    spread = std::max(spread, std::abs(parts[i] - parts[i % part_size]));
    largest = std::max(largest, std::abs(parts[i]));
  }
  return error <= 1e-2F * spread + 1e-5F * largest;
}

}  // namespace

int64_t fixed_batch_size(const Network& network) {
  const Shape& shape = network.inputs.front().type().shape;
  return shape.has_rank() && shape.rank() > 0 && shape[0].is_known() ? shape[0].value() : 0;
}

Network with_shapes(const Network& network, const std::vector<TensorShape>& shapes) {
  const int64_t old_size = fixed_batch_size(network);
  const int64_t size = shapes.front()[0];
  const std::vector<bool> is_activation = find_activations(network);
  const auto build = [&](ComputingGraph& graph, const OperatorNode& node,
                         SymbolVarArray& inputs) -> SymbolVarArray {
    const SymbolVar var = node.output();
    if (const auto at = std::ranges::find(network.inputs, var); at != network.inputs.end()) {
      const TensorType type{var.dtype(), shapes[at - network.inputs.begin()]};
      return {opr::Host2DeviceCopy::make(graph, type)};
    }
    if (old_size > 0 && size != old_size && node.same_type<opr::Reshape>() &&
        is_activation[var->id()]) {
      retarget(node, inputs, old_size, size);
    }
    return {};
  };
  return rebuild(network, build);
}

TensorShape output_shape(const Network& network, const CompileOptions& options) {
  const Shape& shape = network.outputs.front().var.type().shape;
  if (shape.is_known()) return shape.known();
  Context context(Executable::make(network, for_probing(options)));
  for (size_t i = 0; i < network.inputs.size(); ++i) {
    const TensorType& type = network.inputs[i].type();
    context.set_input(i, HostTensorND::zeros(type.shape.known(), type.dtype));
  }
  if (const auto layout = context.output_layout(0)) return layout->shape();
  context.run();
  return context.output(0).shape();
}

bool takes_any_batch_size(const Network& network, std::vector<TensorShape> shapes,
                          const CompileOptions& options) {
  constexpr int64_t nr_parts = 3;
  const int64_t size = fixed_batch_size(network);
  Network first_only = network;
  first_only.outputs.resize(1);
  for (TensorShape& shape : shapes) shape[0] = size;
  Model small(with_shapes(first_only, shapes), for_probing(options));
  for (TensorShape& shape : shapes) shape[0] = size * nr_parts;
  try {
    Model large(with_shapes(first_only, shapes), for_probing(options));
    NamedTensors inputs;
    for (const SymbolVar input : large.network().inputs) {
      inputs.add(input.name(), seeded_input(input, inputs.size()));
    }
    const std::vector<float> whole = first_output(large, inputs);
    std::vector<float> parts;
    for (int64_t i = 0; i < nr_parts; ++i) {
      NamedTensors part;
      for (const auto& [name, tensor] : inputs) part.add(name, samples_of(tensor, i * size, size));
      std::ranges::copy(first_output(small, part), std::back_inserter(parts));
    }
    return agree(whole, parts, parts.size() / nr_parts);
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    return false;  // Some shape rule refuses the larger batch.
  }
}

HostTensorND samples_of(const HostTensorND& tensor, int64_t first, int64_t count) {
  if (count == tensor.shape(0)) return tensor;
  TensorShape shape = tensor.shape();
  shape[0] = count;
  const size_t stride = tensor.bytes() / tensor.shape(0);
  const auto owner = std::make_shared<HostTensorND>(tensor);
  return HostTensorND::borrow(static_cast<std::byte*>(owner->raw_ptr()) + first * stride,
                              count * stride, shape, tensor.dtype(), owner);
}

}  // namespace graft::train
