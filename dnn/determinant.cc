#include "graft/dnn/determinant.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/real_kernel.h"

namespace graft::dnn {
namespace {

// Overwrites the matrix.
double eliminate(double* a, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n; ++k) {
    double* row = a + k * n;
    double* best = row;
    for (double* other = row + n; other < a + n * n; other += n) {
      if (std::abs(other[k]) > std::abs(best[k]) || std::isnan(other[k])) best = other;
    }
    if (best != row) std::swap_ranges(row, row + n, best);
    product *= best == row ? row[k] : -row[k];
    for (double* other = row + n; row[k] != 0 && other < a + n * n; other += n) {
      const double factor = other[k] / row[k];
      for (int64_t i = k + 1; i < n; ++i) other[i] -= factor * row[i];
    }
  }
  return product;
}

Kernel bind_reference(const Determinant::Param& /*param*/, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  const int64_t n = x[x.ndim - 1];
  return visit_real_type(x.dtype, [&]<class T>() {
    const auto run = [n, count = x.product(0, x.ndim - 2)](const KernelArgs& args) {
      auto* matrix = reinterpret_cast<double*>(args.workspace);
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(args.input<T>(0) + i * n * n, n * n, matrix);
        args.output<T>(0)[i] = static_cast<T>(eliminate(matrix, n));
      }
    };
    return Kernel{
        .run = run,
        .workspace_bytes = n * n * sizeof(double),
        .flops = 2.0 / 3 * static_cast<double>(n) * static_cast<double>(x.total_nr_elems())};
  });
}

}  // namespace

std::span<const Algorithm<Determinant::Param>> Determinant::algorithms() {
  static constexpr Algorithm<Param> list[] = {{"reference", reference_on_reals, bind_reference}};
  return list;
}

}  // namespace graft::dnn
