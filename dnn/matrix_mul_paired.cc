#include "graft/dnn/matrix_mul_paired.h"

#include "graft/dnn/matrix_mul_geometry.h"
#include "graft/dnn/paired_gemm.h"

namespace graft::dnn {

// The claim does not depend on the number of rows, or a weight would be packed in two formats.
Priority paired_priority(const MatrixMul::Param& param, const Problem& problem) {
  if (!problem.has_only(DType::Float32) || !problem.is_lasting(1)) return Priority::NotApplicable;
  const MatrixMulGeometry g(param, problem);
  if (g.batch() != 1) return Priority::NotApplicable;
  return PairedGemm::pays(g.k, g.n) ? Priority::High : Priority::Low;
}

Kernel bind_paired(const MatrixMul::Param& param, const Problem& problem) {
  const MatrixMulGeometry g(param, problem);
  const PairedGemm gemm(g.k, g.n);
  const FusedEpilogue epilogue(param.epilogue);
  const GemmShares shares = gemm.shares(problem.threads, g.m);
  const int64_t block = std::min(gemm.block_rows(), shares.most_rows());
  const size_t scratch_bytes = gemm.scratch_bytes(block);
  auto run = [=, offsets = strided_offsets(block, g.a.row), a = g.a, depth = g.k,
              columns = g.n](const KernelArgs& args) {
    shares.run([&](IndexRange share, IndexRange panels, int piece) {
      share.for_each_block(block, [&](IndexRange rows) {
        gemm.multiply({args.input<float>(0) + rows.begin * a.row,
                       std::span(offsets).first(rows.size()), one_run, depth, a.column},
                      args.input<float>(1), panels,
                      epilogue.destination(args, columns).at(rows.begin, 0), epilogue,
                      args.workspace + piece * scratch_bytes);
      });
    });
  };
  return {
      .run = std::move(run),
      .workspace_bytes = shares.count() * scratch_bytes,
      .packings = {gemm.packing(1, {nullptr, {g.n, g.b.column}, {g.k, g.b.row}}, problem.threads)},
      .overwritable_inputs = epilogue.overwritable_inputs(),
      .flops = g.flops()};
}

}  // namespace graft::dnn
