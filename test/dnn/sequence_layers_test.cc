// The fast kernels of layer normalization, recurrences and integer products.
#include <gtest/gtest.h>

#include "graft/dnn/layer_norm.h"
#include "graft/dnn/recurrence.h"
#include "graft/test/kernel_checker.h"

namespace graft::dnn {
namespace {

TEST(LayerNormKernel, AgreesWithTheReferenceAroundALargeMean) {
  for (const bool centred : {true, false}) {
    auto checker = KernelChecker::of<LayerNorm>({.centred = centred});
    checker.expect_algorithms({"simd"}).set_generator(0, generators::normal(100, 1));
    for (const int size : {7, 33, 384, 5003}) {
      const TensorShape x{9, size};
      const TensorShape row{size};
      checker.run({x}, {x}).run({x, row}, {x}).run({x, row, row}, {x});
    }
  }
}

TEST(LayerNormKernel, AgreesWithTheReferenceOnConstantRows) {
  auto checker = KernelChecker::of<LayerNorm>({.centred = true});
  checker.expect_algorithms({"simd"}).set_generator(0, generators::uniform(123.456, 123.456));
  for (const int size : {33, 384, 5003})
    checker.run({TensorShape{2, size}}, {TensorShape{2, size}});
}

TEST(RecurrenceKernel, AgreesWithTheReferenceOnRaggedSizes) {
  for (const Cell cell : {Cell::Simple, Cell::Gru, Cell::GruLinearBeforeReset, Cell::Lstm}) {
    const Recurrence::Param param{cell};
    auto checker = KernelChecker::of<Recurrence>(param);
    checker.expect_algorithms({"gemm"})
        .set_generator(1, generators::normal(0, 0.1))
        .set_generator(3, generators::uniform(0, 5));
    for (const auto& [batch, directions, units] : {std::array{1, 1, 1}, {7, 2, 19}, {9, 1, 83}}) {
      const int64_t width = param.nr_gates() * units;
      const TensorShape state{param.is_lstm() ? 2 : 1, directions, batch, units};
      checker.run({TensorShape{5, batch, directions, width}, TensorShape{directions, width, units},
                   state, TensorLayout({batch}, DType::Int64), TensorShape{directions, 3 * units}},
                  {TensorShape{5, directions, batch, units}, state});
    }
  }
}

}  // namespace
}  // namespace graft::dnn
