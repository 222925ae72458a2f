#include "graft/dnn/matrix_mul_few_rows.h"

#include "graft/dnn/element.h"
#include "graft/dnn/fused_epilogue.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/matrix_mul_geometry.h"

namespace graft::dnn {
namespace {

constexpr int64_t most_rows = 4;

// Reads b once and in place, in slices of this many contiguous rows or columns, each of which
// serves all the rows of a from the cache.
constexpr int64_t slice = 16;

class FewRows {
 public:
  FewRows(const MatrixMul::Param& param, const Problem& problem)
      : g_(param, problem),
        transpose_b_(param.transpose_b),
        epilogue_(param.epilogue),
        threads_(threads_for(problem.threads, g_.batch() * g_.n * g_.k / 2)),
        column_offsets_(strided_offsets(slice, g_.b.column)) {}

  Kernel kernel() const {
    return {
        .run = *this, .overwritable_inputs = epilogue_.overwritable_inputs(), .flops = g_.flops()};
  }

  void operator()(const KernelArgs& args) const {
    const int64_t lines = divide_up(g_.n, line_floats);
    parallel_ranges(threads_, g_.batch() * lines, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t product = begin / lines; product * lines < end; ++product) {
        const int64_t first = product * lines;
        multiply(args, product,
                 {std::max<int64_t>(begin - first, 0) * line_floats,
                  std::min((end - first) * line_floats, g_.n)});
      }
    });
  }

 private:
  void multiply(const KernelArgs& args, int64_t product, IndexRange columns) const {
    const float* a = args.input<float>(0) + offset_of(g_.a_batch, product);
    const float* b =
        args.input<float>(1) + offset_of(g_.b_batch, product) + columns.begin * g_.b.column;
    const simd::Destination c = epilogue_.destination(args, g_.n).at(product * g_.m, columns.begin);
    for (int64_t row = 0; row < g_.m; ++row) start(c.at(row, 0), columns.size());
    const int64_t length = transpose_b_ ? columns.size() : g_.k;
    for (int64_t i = 0; i < length; i += slice) {
      const int64_t count = std::min(slice, length - i);
      for (int64_t row = 0; row < g_.m; ++row) {
        float* sums = c.data + row * g_.n;
        if (transpose_b_) {
          kernel_.dot_rows(
              {b + i * g_.b.column, std::span(column_offsets_).first(count), one_run, g_.k},
              a + row * g_.a.row, {.data = sums + i, .stride = 1, .addend = sums + i});
        } else {
          kernel_.add_rows(a + row * g_.a.row + i * g_.a.column, g_.a.column, b + i * g_.b.row,
                           g_.b.row, count, std::span(sums, columns.size()));
        }
      }
    }
    epilogue_.activate(c, g_.m, columns.size());
  }

  static void start(const simd::Destination& c, int64_t columns) {
    for (int64_t i = 0; i < columns; ++i) {
      c.data[i] = (c.bias != nullptr ? c.bias[i] : 0) + (c.addend != nullptr ? c.addend[i] : 0);
    }
  }

  MatrixMulGeometry g_;
  bool transpose_b_;
  FusedEpilogue epilogue_;
  int threads_;
  std::vector<int64_t> column_offsets_;
  simd::MatrixVectorKernel kernel_ = simd::matrix_vector_kernel();
};

}  // namespace

Priority few_rows_priority(const MatrixMul::Param& param, const Problem& problem) {
  if (!problem.has_only(DType::Float32)) return Priority::NotApplicable;
  const MatrixMulGeometry g(param, problem);
  if (g.m > most_rows || (param.transpose_b && g.a.column != 1)) return Priority::NotApplicable;
  const bool is_prepacked = problem.is_lasting(1) && g.batch() == 1;
  return is_prepacked ? Priority::Low : Priority::High;
}

Kernel bind_few_rows(const MatrixMul::Param& param, const Problem& problem) {
  return FewRows(param, problem).kernel();
}

}  // namespace graft::dnn
