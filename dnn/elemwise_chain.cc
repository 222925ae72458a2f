#include "graft/dnn/elemwise_chain.h"

#include <numeric>

#include "graft/dnn/chain_stage.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/simd/elemwise.h"

namespace graft::dnn {
namespace {

using Home = ChainValue::Home;

TensorLayout result_of(const ElemwiseChain::Step& step, const std::vector<ChainValue>& values) {
  TensorShape shape;
  for (const size_t k : step.operands) shape.ndim = std::max(shape.ndim, values[k].layout.ndim);
  shape.dims.fill(1);
  for (const size_t k : step.operands) {
    const TensorLayout& operand = values[k].layout;
    for (int axis = 0; axis < operand.ndim; ++axis) {
      if (operand[axis] != 1) shape[shape.ndim - operand.ndim + axis] = operand[axis];
    }
  }
  const bool is_bool = info(step.function.mode).returns_bool;
  return {shape, is_bool ? DType::Bool : values[step.operands.back()].layout.dtype};
}

std::vector<ChainValue> values_of(const ElemwiseChain::Param& param, const Problem& problem) {
  std::vector<ChainValue> values;
  values.reserve(problem.inputs.size() + param.steps.size());
  for (const TensorLayout& input : problem.inputs) {
    values.push_back({input, Home::Input, values.size()});
  }
  for (const ElemwiseChain::Step& step : param.steps) values.push_back({result_of(step, values)});
  for (size_t i = 0; i < param.outputs.size(); ++i) {
    ChainValue& output = values[problem.inputs.size() + param.outputs[i]];
    output.home = Home::Output;
    output.place = i;
  }
  return values;
}

// Gives the value a place in the workspace, unless it has a home.
void keep(ChainValue& value, Kernel& kernel) {
  if (value.home != Home::Nowhere) return;
  value.home = Home::Workspace;
  value.place = kernel.workspace_bytes;
  kernel.workspace_bytes += align_up(value.layout.bytes());
}

// One whole function after the other.
Kernel bind_reference(const ElemwiseChain::Param& param, const Problem& problem) {
  std::vector<ChainValue> values = values_of(param, problem);
  const size_t nr_inputs = problem.inputs.size();
  Kernel kernel;
  std::vector<Kernel> parts;
  for (const auto& [function, operands] : param.steps) {
    ChainValue& result = values[nr_inputs + parts.size()];
    keep(result, kernel);
    Problem part{.outputs = {result.layout}};
    for (const size_t k : operands) part.inputs.push_back(values[k].layout);
    parts.push_back(make_kernel<Elemwise>(function, part, {.reference_only = true}));
    kernel.flops += parts.back().flops;
  }
  kernel.run = [=](const KernelArgs& args) {
    const auto address = [&](size_t k) {
      return address_of(values[k].home, values[k].place, args);
    };
    for (size_t i = 0; i < parts.size(); ++i) {
      std::array<const void*, 3> inputs{};
      std::ranges::transform(param.steps[i].operands, inputs.begin(), address);
      void* output = address(nr_inputs + i);
      parts[i].run({inputs.data(), &output});
    }
  };
  return kernel;
}

// The steps by the shape of their results. No operand is larger than its step's result, so small
// shapes can go first, and what is broadcast is still computed only once.
std::vector<std::vector<size_t>> stages_of(std::span<const ChainValue> results) {
  const auto fits = [&](size_t a, size_t b) {
    const auto significant = [&](size_t step) {
      const TensorShape& shape = results[step].layout;
      const auto is_long = [](int64_t size) { return size != 1; };
      return std::span(std::ranges::find_if(shape, is_long), shape.end());
    };
    return std::ranges::equal(significant(a), significant(b));
  };
  std::vector<size_t> order(results.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t step) {
    return std::pair(results[step].layout.total_nr_elems(), step);
  });
  std::vector<std::vector<size_t>> stages;
  for (const size_t step : order) {
    const auto stage =
        std::ranges::find_if(stages, [&](const auto& members) { return fits(members[0], step); });
    (stage != stages.end() ? *stage : stages.emplace_back()).push_back(step);
  }
  return stages;
}

// The inputs of output 0's type and size that no step reads once a tile of it has been written.
std::vector<size_t> overwritable_inputs(const ElemwiseChain::Param& param, const Problem& problem,
                                        const std::vector<std::vector<size_t>>& stages) {
  std::vector<size_t> inputs;
  const TensorLayout& output = problem.outputs[0];
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    const TensorLayout& input = problem.inputs[i];
    if (input.dtype == output.dtype && input.bytes() == output.bytes()) inputs.push_back(i);
  }
  bool is_written = false;
  for (const std::vector<size_t>& members : stages) {
    for (const size_t step : members) {
      for (const size_t operand : param.steps[step].operands) {
        if (is_written) std::erase(inputs, operand);
      }
      is_written = is_written || step == param.outputs[0];
    }
  }
  return inputs;
}

Kernel bind_tiled_chain(const ElemwiseChain::Param& param, const Problem& problem) {
  std::vector<ChainValue> values = values_of(param, problem);
  const size_t nr_inputs = problem.inputs.size();
  const auto members = stages_of(std::span(values).subspan(nr_inputs));
  Kernel kernel{.overwritable_inputs = overwritable_inputs(param, problem, members)};
  for (size_t i = 0; i < param.steps.size(); ++i) {
    const size_t count = values[nr_inputs + i].layout.total_nr_elems();
    kernel.flops += static_cast<double>(count);
    for (const size_t operand : param.steps[i].operands) {
      if (values[operand].layout.total_nr_elems() != count) keep(values[operand], kernel);
    }
  }
  const size_t scratch = kernel.workspace_bytes;
  std::vector<ChainStage> stages;
  for (const std::vector<size_t>& steps : members) {
    const ChainStage& stage = stages.emplace_back(param, steps, values, problem.threads);
    kernel.workspace_bytes = std::max(kernel.workspace_bytes, scratch + stage.scratch_bytes());
    kernel.held_bytes += stage.held_bytes();
  }
  // Nearly all have one stage, which then lies in the closure itself.
  if (stages.size() == 1) {
    kernel.run = [scratch, stage = std::move(stages[0])](const KernelArgs& args) {
      stage(args, args.workspace + scratch);
    };
    return kernel;
  }
  kernel.run = [scratch, stages = std::move(stages)](const KernelArgs& args) {
    for (const ChainStage& stage : stages) stage(args, args.workspace + scratch);
  };
  return kernel;
}

// A step's last operand has the type that it computes in.
Priority tiled_priority(const ElemwiseChain::Param& param, const Problem& problem) {
  const size_t nr_inputs = problem.inputs.size();
  const auto is_fast = [&](const ElemwiseChain::Step& step) {
    const size_t last = step.operands.back();
    const bool is_float = last < nr_inputs
                              ? problem.inputs[last].dtype == DType::Float32
                              : !info(param.steps[last - nr_inputs].function.mode).returns_bool;
    return is_float && ElemwiseChain::is_fast(step.function.mode);
  };
  return priority_if(std::ranges::all_of(param.steps, is_fast), Priority::Normal);
}

}  // namespace

bool ElemwiseChain::is_fast(Elemwise::Mode mode) {
  return simd::elemwise_function(mode) != nullptr;
}

std::span<const Algorithm<ElemwiseChain::Param>> ElemwiseChain::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"tiled", tiled_priority, bind_tiled_chain},
  };
  return list;
}

}  // namespace graft::dnn
