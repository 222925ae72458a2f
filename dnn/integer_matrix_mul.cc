#include "graft/dnn/integer_matrix_mul.h"

#include "graft/dnn/claim.h"
#include "graft/dnn/integer_gemm.h"

namespace graft::dnn {
namespace {

IntegerProduct product_of(const IntegerMatrixMul::Param& param, const Problem& problem) {
  const int64_t m = problem.inputs[0].product(0, problem.inputs[0].ndim - 1);
  const int64_t k = problem.inputs[1][0];
  const int64_t n = problem.inputs[1][1];
  return {{{Format::NHWC, FilterFormat::HWIO}, {1, m, k}, {1, k, n}, {1, m, n}}, param, problem};
}

template <bool UsesDot>
Kernel bind_gemm(const IntegerMatrixMul::Param& param, const Problem& problem) {
  return bind_integer_gemm(product_of(param, problem), UsesDot);
}

}  // namespace

std::span<const Algorithm<IntegerMatrixMul::Param>> IntegerMatrixMul::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>,
       [](const Param& param, const Problem& problem) {
         return product_of(param, problem).reference();
       }},
      {"gemm", claim<Priority::Normal>, bind_gemm<false>},
      {"dot",
       [](const Param&, const Problem&) {
         return has_integer_dot() ? Priority::High : Priority::Low;
       },
       bind_gemm<true>},
  };
  return list;
}

}  // namespace graft::dnn
