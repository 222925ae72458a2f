#include "graft/dnn/staging.h"

#include <algorithm>
#include <utility>

#include "graft/dnn/inline_packing.h"

namespace graft::dnn {

Kernel with_staging(Kernel inner, const Problem& problem,
                    const std::vector<StagedOperand>& staged) {
  const size_t nr_inputs = problem.inputs.size();
  const size_t nr_outputs = problem.outputs.size();

  // The caller can still pack the inputs that reach the kernel as they are.
  std::vector<Packing> untouched;
  for (Packing& packing : std::exchange(inner.packings, {})) {
    const bool is_staged = std::ranges::count(staged, packing.input, &StagedOperand::operand) > 0;
    (is_staged ? inner.packings : untouched).push_back(std::move(packing));
  }
  Kernel kernel = with_inline_packing(std::move(inner), nr_inputs);
  kernel.packings = std::move(untouched);
  kernel.overwritable_inputs.clear();
  kernel.input_row = kernel.output_row = 0;

  const size_t table_offset = align_up(kernel.workspace_bytes);
  const size_t first_offset = table_offset + align_up((nr_inputs + nr_outputs) * sizeof(void*));
  kernel.workspace_bytes = first_offset;
  for (const StagedOperand& copy : staged) kernel.workspace_bytes += align_up(copy.bytes);

  kernel.run = [=, run = std::move(kernel.run)](const KernelArgs& args) {
    auto* table = reinterpret_cast<void**>(args.workspace + table_offset);
    for (size_t i = 0; i < nr_inputs; ++i) table[i] = const_cast<void*>(args.inputs[i]);
    std::copy_n(args.outputs, nr_outputs, table + nr_inputs);
    std::byte* next = args.workspace + first_offset;
    for (const auto& [operand, bytes, convert] : staged) {
      table[operand] = std::exchange(next, next + align_up(bytes));
      if (operand < nr_inputs) convert.run({args.inputs + operand, table + operand});
    }
    run({table, table + nr_inputs, args.workspace, args.state});
    for (const auto& [operand, bytes, convert] : staged) {
      if (operand >= nr_inputs) convert.run({table + operand, args.outputs + operand - nr_inputs});
    }
  };
  return kernel;
}

}  // namespace graft::dnn
