#include "graft/dnn/softmax.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using dnn::Softmax;
using dnn::SoftmaxTransposeReshape2d;

TEST(SoftmaxKernel, NormalizesTheLogarithmsOfWeightsAlongEitherAxis) {
  const auto x = HostTensorND::of<float>({2, 2}, {0, std::log(3.0F), std::log(4.0F), 0});
  KernelChecker::of<Softmax>({.axis = -1})
      .run_known({x}, {HostTensorND::of<float>({2, 2}, {0.25, 0.75, 0.8, 0.2})});
  KernelChecker::of<Softmax>({.axis = 0})
      .run_known({x.astype(DType::Float64)},
                 {HostTensorND::of<double>({2, 2}, {0.2, 0.75, 0.8, 0.25})});
}

TEST(SoftmaxKernel, IsStableAtTenThousand) {
  const auto x = HostTensorND::of<float>({2, 3}, {1e4, -1e4, 1e4, -1e4, -1e4, -1e4});
  const float third = 1.0F / 3;
  KernelChecker::of<Softmax>()
      .set_tolerance({.mixed = 1e-6})
      .run_known({x}, {HostTensorND::of<float>({2, 3}, {0.5, 0, 0.5, third, third, third})});
  const float ln2 = std::log(2.0F);
  const float ln3 = std::log(3.0F);
  // oneDNN's logarithm is good to about 2e-6.
  KernelChecker::of<Softmax>({.log = true})
      .set_tolerance({.mixed = 1e-5})
      .run_known({x},
                 {HostTensorND::of<float>({2, 3}, {-ln2, -2e4F - ln2, -ln2, -ln3, -ln3, -ln3})});
}

TEST(SoftmaxKernel, FastAlgorithmsAgreeOnEveryAxis) {
  const std::vector<TensorShape> shapes = {{1},      {1000},  {301, 2},  {133, 3},    {37, 7},
                                           {18, 15}, {5, 16}, {7, 2003}, {3, 5, 131}, {2, 3, 1, 9}};
  for (const TensorShape& shape : shapes) {
    for (int axis = 0; axis < shape.ndim; ++axis) {
      for (const bool logarithm : {false, true}) {
        KernelChecker::of<Softmax>({axis, logarithm})
            .set_generator(0,
                           [](HostTensorND& x, Random& random) { random.fill_normal(x, 1e4, 9); })
            .expect_algorithms({"onednn", "simd"})
            .run({shape}, {shape});
      }
    }
  }
}

TEST(SoftmaxKernel, ShortRowsAreSharedBetweenThreads) {
  const TensorShape shape{4420, 2};
  KernelChecker::of<Softmax>().expect_algorithms({"simd"}).run({shape}, {shape});
}

TEST(SoftmaxTransposeReshape2dKernel, PutsEachPixelsChannelsSideBySide) {
  // The logarithms of two images with two channels and two pixels.
  std::vector<float> x = {1, 1, 3, 4, 9, 1, 1, 1};
  for (float& value : x) value = std::log(value);
  KernelChecker::of<SoftmaxTransposeReshape2d>().run_known(
      {HostTensorND::of<float>({2, 2, 2, 1}, x)},
      {HostTensorND::of<float>({2, 4}, {0.25, 0.75, 0.2, 0.8, 0.9, 0.1, 0.5, 0.5})});
}

TEST(SoftmaxTransposeReshape2dKernel, FastAlgorithmsAgreeForEveryBatchHeightAndWidth) {
  auto checker = KernelChecker::of<SoftmaxTransposeReshape2d>();
  checker.expect_algorithms({"eigen", "simd"});
  std::vector<TensorShape> shapes = {{1, 1001, 1, 1}, {20, 3, 1, 1}, {2, 2, 47, 53}, {3, 1, 4, 5}};
  Random random(1);
  while (shapes.size() < 20) {
    shapes.emplace_back(random.integer(1, 3), random.integer(2, 21), random.integer(1, 15),
                        random.integer(1, 15));
  }
  for (const TensorShape& x : shapes) checker.run({x}, {TensorShape{x[0], x.product(1, 4)}});
}

}  // namespace
}  // namespace graft
