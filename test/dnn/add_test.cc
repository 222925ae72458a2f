#include "graft/dnn/add.h"

#include <gtest/gtest.h>

#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

TEST(AddKernel, EveryAlgorithmIsExact) {
  auto checker = KernelChecker::of<dnn::AddForward>({.m = 3});
  checker.set_tolerance({}).expect_algorithms({"eigen", "simd"});
  for (const TensorShape& shape : {TensorShape{}, {1}, {2, 2, 2}, {3, 37}, {7, 10001}}) {
    checker.run({shape, shape}, {shape});
  }
  const TensorLayout doubles({5, 13}, DType::Float64);
  checker.expect_algorithms({"eigen"}).run({doubles, doubles}, {doubles});
}

TEST(AddKernel, AddsTheOperandsBeforeTheConstant) {
  // 3 is lost in a sum with 1e9, so any other order gives 0.
  KernelChecker::of<dnn::Add>({.m = 3}).set_tolerance({}).run_known(
      {HostTensorND::full({35}, 1e9), HostTensorND::full({35}, -1e9)},
      {HostTensorND::full({35}, 3)});
}

TEST(AddKernel, IntegersWrap) {
  KernelChecker::of<dnn::Add>({.m = 1}).run_known(
      {HostTensorND::of<int32_t>({2}, {INT32_MAX, 5}), HostTensorND::of<int32_t>({2}, {0, -9})},
      {HostTensorND::of<int32_t>({2}, {INT32_MIN, -3})});
}

}  // namespace
}  // namespace graft
