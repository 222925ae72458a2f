#include "graft/dnn/tied_gather.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/error.h"
#include "graft/dnn/gather.h"
#include "graft/dnn/matrix_mul_gemm.h"
#include "graft/dnn/paired_gemm.h"

namespace graft::dnn {
namespace {

// `unpack(packed, row, to)` writes one row of the table.
template <class Unpack>
Kernel unpacking(const Problem& problem, Packing packing, Unpack unpack) {
  const int64_t rows = problem.inputs[0][0];
  const int64_t depth = problem.inputs[0][1];
  const auto count = static_cast<int64_t>(problem.inputs[1].total_nr_elems());
  const bool is_wide = problem.inputs[1].dtype == DType::Int64;
  // Each element is in a cache line of its own.
  const int threads = threads_for(problem.threads, count * depth * line_floats);
  const auto run = [=](const KernelArgs& args) {
    parallel_ranges(threads, count, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = is_wide ? args.input<int64_t>(1)[i] : args.input<int32_t>(1)[i];
        GRAFT_CHECK(row >= -rows && row < rows, "index ", row,
                    " is out of range for an axis of size ", rows);
        unpack(args.input<float>(0), row < 0 ? row + rows : row, args.output<float>(0) + i * depth);
      }
    });
  };
  packing.input = 0;
  return {.run = run, .packings = {std::move(packing)}};
}

Kernel bind_reference(const TiedGather::Param& /*param*/, const Problem& problem) {
  return make_kernel<Gather>({}, problem);
}

Kernel bind_packed_rows(const TiedGather::Param& /*param*/, const Problem& problem) {
  const int64_t depth = problem.inputs[0][1];
  const Gemm gemm(problem.inputs[0][0], 1, depth);
  const auto unpack = [gemm, depth](const float* packed, int64_t row, float* to) {
    const Panel& panel = *--std::ranges::upper_bound(gemm.panels(), row, {}, &Panel::first_column);
    const float* from = packed + panel.position * depth + (row - panel.first_column);
    for (int64_t k = 0; k < depth; ++k) to[k] = from[k * panel.width];
  };
  return unpacking(problem, matrix_packing(gemm, depth, {1, depth}, problem.threads), unpack);
}

Kernel bind_paired(const TiedGather::Param& /*param*/, const Problem& problem) {
  const int64_t rows = problem.inputs[0][0];
  const int64_t depth = problem.inputs[0][1];
  const PairedGemm gemm(depth, rows);
  return unpacking(
      problem, gemm.packing(0, {nullptr, {rows, depth}, {depth, 1}}, problem.threads),
      [gemm](const float* packed, int64_t row, float* to) { gemm.unpack_column(packed, row, to); });
}

Priority packed_rows_priority(const TiedGather::Param& /*param*/, const Problem& problem) {
  return gives_float32(problem) && problem.is_lasting(0) ? Priority::Normal
                                                         : Priority::NotApplicable;
}

Priority paired_priority(const TiedGather::Param& param, const Problem& problem) {
  if (packed_rows_priority(param, problem) == Priority::NotApplicable)
    return Priority::NotApplicable;
  return PairedGemm::pays(problem.inputs[0][1], problem.inputs[0][0]) ? Priority::High
                                                                      : Priority::Low;
}

}  // namespace

// They have the names and the priorities of `MatrixMul`'s.
std::span<const Algorithm<TiedGather::Param>> TiedGather::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"gemm", packed_rows_priority, bind_packed_rows},
      {"paired", paired_priority, bind_paired},
  };
  return list;
}

}  // namespace graft::dnn
