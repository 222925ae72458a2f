#include "graft/dnn/widening.h"

#include "graft/dnn/cast.h"

namespace graft::dnn {
namespace {

struct Conversion {
  size_t operand;  // Inputs count first, then outputs.
  size_t offset;   // Of the float32 copy, in the workspace.
  Kernel cast;

  void run(const void* source, void* target) const { cast.run({&source, &target}); }
};

}  // namespace

Problem widened(const Problem& problem) {
  Problem wide = problem;
  for (auto* layouts : {&wide.inputs, &wide.outputs}) {
    for (TensorLayout& layout : *layouts) {
      if (is_half(layout.dtype)) layout = TensorLayout(layout.shape(), DType::Float32);
    }
  }
  wide.lasting_inputs.clear();
  return wide;
}

Kernel with_conversions(Kernel wide, const Problem& problem) {
  const size_t nr_inputs = problem.inputs.size();
  const size_t nr_outputs = problem.outputs.size();
  Kernel kernel = with_inline_packing(std::move(wide), nr_inputs);
  const size_t table_offset = align_up(kernel.workspace_bytes);
  kernel.workspace_bytes = table_offset + align_up((nr_inputs + nr_outputs) * sizeof(void*));
  kernel.overwritable_inputs.clear();

  std::vector<Conversion> before;
  std::vector<Conversion> after;
  for (size_t i = 0; i < nr_inputs + nr_outputs; ++i) {
    const bool is_input = i < nr_inputs;
    const TensorLayout& narrow = is_input ? problem.inputs[i] : problem.outputs[i - nr_inputs];
    if (!is_half(narrow.dtype)) continue;
    const TensorLayout copy(narrow.shape(), DType::Float32);
    const Problem cast{{is_input ? narrow : copy}, {is_input ? copy : narrow}, problem.threads};
    (is_input ? before : after).push_back({i, kernel.workspace_bytes, make_kernel<Cast>({}, cast)});
    kernel.workspace_bytes += align_up(copy.bytes());
  }

  kernel.run = [=, run = std::move(kernel.run)](const KernelArgs& args) {
    auto* table = reinterpret_cast<void**>(args.workspace + table_offset);
    for (size_t i = 0; i < nr_inputs; ++i) table[i] = const_cast<void*>(args.inputs[i]);
    for (size_t i = 0; i < nr_outputs; ++i) table[nr_inputs + i] = args.outputs[i];
    for (const Conversion& input : before) {
      table[input.operand] = args.workspace + input.offset;
      input.run(args.inputs[input.operand], table[input.operand]);
    }
    for (const Conversion& output : after) table[output.operand] = args.workspace + output.offset;
    run({table, table + nr_inputs, args.workspace, args.state});
    for (const Conversion& output : after) {
      output.run(table[output.operand], args.outputs[output.operand - nr_inputs]);
    }
  };
  return kernel;
}

}  // namespace graft::dnn
