#include "graft/dnn/matrix_mul.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/element.h"
#include "graft/dnn/matrix_mul_few_rows.h"
#include "graft/dnn/matrix_mul_gemm.h"
#include "graft/dnn/matrix_mul_geometry.h"
#include "graft/dnn/matrix_mul_paired.h"
#include "graft/dnn/onednn/matrix_mul.h"
#include "graft/dnn/reference_product.h"

namespace graft::dnn {
namespace {

template <class T>
Kernel reference(const MatrixMul::Param& param, const Problem& problem) {
  const MatrixMulGeometry g(param, problem);
  const auto compute = [g, epilogue = param.epilogue](const KernelArgs& args, int64_t row,
                                                      std::span<ReferenceSum<T>> sums, T*) {
    if (g.k > 0) {
      const T* a = args.input<T>(0) + offset_of(g.a_batch, row / g.m) + row % g.m * g.a.row;
      const T* b = args.input<T>(1) + offset_of(g.b_batch, row / g.m);
      add_product<ReferenceSum<T>, T>(sums, {a, g.k, g.a.column}, {b, g.b.row, g.b.column});
    }
    for (int64_t j = 0; j < g.n; ++j) store_result<T>(epilogue, args, sums[j], j, row * g.n + j);
  };
  return row_by_row<T>(problem, g.flops(), g.batch() * g.m, g.n, 0, compute);
}

Kernel bind_reference(const MatrixMul::Param& param, const Problem& problem) {
  if (problem.has_only(DType::Float32)) return reference<float>(param, problem);
  if (problem.has_only(DType::Float64)) return reference<double>(param, problem);
  // Wrapping arithmetic gives the same bits with and without a sign.
  return size_of(problem.outputs[0].dtype) == 4 ? reference<uint32_t>(param, problem)
                                                : reference<uint64_t>(param, problem);
}

Priority reference_priority(const MatrixMul::Param& param, const Problem& problem) {
  const DType dtype = problem.outputs[0].dtype;
  const bool is_linear = param.epilogue.activation == Activation::Identity;
  const bool applies =
      problem.has_only(dtype) && size_of(dtype) >= 4 && (is_floating(dtype) || is_linear);
  return priority_if(applies, Priority::Reference);
}

}  // namespace

std::span<const Algorithm<MatrixMul::Param>> MatrixMul::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference},
      {"onednn", on_float32<Priority::Low>, onednn::bind_matrix_mul},
      {"gemm", on_float32<Priority::Normal>, bind_gemm_matrix_mul},
      {"few_rows", few_rows_priority, bind_few_rows},
      {"paired", paired_priority, bind_paired},
  };
  return list;
}

}  // namespace graft::dnn
