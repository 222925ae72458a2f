#include "graft/dnn/add_update.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

HostTensorND filled(double value) { return HostTensorND::full({35}, value); }

TEST(AddUpdateKernel, EveryAlgorithmAgrees) {
  for (const dnn::AddUpdate::Param& param :
       {dnn::AddUpdate::Param{}, {0.9F, -0.1F, 0.5F}, {0, 2, 0}}) {
    auto checker = KernelChecker::of<dnn::AddUpdate>(param);
    checker.set_tolerance({.mixed = 1e-6}).expect_algorithms({"simd"});
    for (const TensorShape& shape : {TensorShape{}, {3, 37}, {7, 10001}}) {
      checker.run({shape, shape}, {shape});
    }
  }
}

TEST(AddUpdateKernel, WeighsTheOldValueAndTheChange) {
  KernelChecker::of<dnn::AddUpdate>({0.5, -2, 1}).run_known({filled(8), filled(3)}, {filled(-1)});
}

TEST(AddUpdateKernel, AnAlphaOfZeroForgetsEvenNan) {
  KernelChecker::of<dnn::AddUpdate>({.alpha = 0}).run_known({filled(NAN), filled(3)}, {filled(3)});
}

TEST(AddUpdateKernel, TheOutputMayBeEitherInput) {
  const TensorLayout layout(TensorShape{35});
  for (const bool reference_only : {true, false}) {
    const dnn::Kernel kernel = dnn::make_kernel<dnn::AddUpdate>(
        {0.5, -2, 1}, {{layout, layout}, {layout}}, {reference_only});
    for (const size_t shared : {0, 1}) {
      std::array tensors = {filled(8), filled(3)};
      const std::array addresses = {tensors[0].raw_ptr(), tensors[1].raw_ptr()};
      kernel.run({.inputs = addresses.data(), .outputs = &addresses[shared]});
      EXPECT_TRUE(tensors[shared].identical_to(filled(-1)));
    }
  }
}

TEST(AddUpdateKernel, IntegersWrapAndNeedWholeConstants) {
  KernelChecker::of<dnn::AddUpdate>({1, -2, 1})
      .run_known(
          {HostTensorND::of<int32_t>({2}, {INT32_MAX, 5}), HostTensorND::of<int32_t>({2}, {0, 9})},
          {HostTensorND::of<int32_t>({2}, {INT32_MIN, -12})});
  const TensorLayout whole({2}, DType::Int32);
  EXPECT_THROW(dnn::make_kernel<dnn::AddUpdate>({.beta = 0.5}, {{whole, whole}, {whole}}), Error);
}

}  // namespace
}  // namespace graft
