#include "graft/dnn/cast.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/test/kernel_checker.h"
#include "test/dnn/random_layout.h"

namespace graft {
namespace {

KernelChecker exact_cast() { return KernelChecker::of<dnn::Cast>().set_tolerance({}); }

TEST(CastKernel, FloatsTruncateAndSaturate) {
  const HostTensorND x = list({-0.2F, 1.9F, -1.9F, 300, -300, 3e9F, -3e9F, INFINITY, NAN, 0});
  exact_cast()
      .run_known({x}, {list<int8_t>({0, 1, -1, 127, -128, 127, -128, 127, 0, 0})})
      .run_known({x}, {list<uint8_t>({0, 1, 0, 255, 0, 255, 0, 255, 0, 0})})
      .run_known({x}, {list<int32_t>({0, 1, -1, 300, -300, INT32_MAX, INT32_MIN, INT32_MAX, 0, 0})})
      .run_known({x},
                 {list<int64_t>({0, 1, -1, 300, -300, 3000000000, -3000000000, INT64_MAX, 0, 0})})
      .run_known({x}, {list<bool>({true, true, true, true, true, true, true, true, true, false})});
}

TEST(CastKernel, IntegersWrap) {
  exact_cast()
      .run_known({list<int32_t>({257, -1, 256})}, {list<uint8_t>({1, 255, 0})})
      .run_known({list<int32_t>({257, -1, 256})}, {list<bool>({true, true, true})});
}

TEST(CastKernel, EveryPairOfTypesAgreesWithTheReference) {
  for (const DType from : all_dtypes()) {
    for (const DType to : all_dtypes()) {
      exact_cast().expect_algorithms({"contiguous"}).run({{{37}, from}}, {{{37}, to}});
    }
  }
  exact_cast().run({{{50001}, DType::Uint8}}, {{{50001}, DType::Float32}});
}

TEST(CastKernel, HalvesRoundToNearestEvenAtEveryBoundary) {
  auto checker = exact_cast();
  checker.set_generator(0, [](HostTensorND& tensor, Random& /*random*/) {
    auto* bits = static_cast<uint32_t*>(tensor.raw_ptr());
    // From 2^-27 to 2^17: on, just below and just above the ties of both formats.
    for (uint32_t i = 0; i < tensor.size(); ++i) {
      bits[i] = ((100U << 23) + (i / 3 << 12) + i % 3 - 1) | (i % 7 == 0 ? 1U << 31 : 0);
    }
  });
  const TensorShape shape{3 * 44 << 11};
  checker.run({shape}, {{shape, DType::Float16}}).run({shape}, {{shape, DType::BFloat16}});
  const HostTensorND special = list({NAN, std::bit_cast<float>(0x7fffffffU), INFINITY, -INFINITY});
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    exact_cast().run_known({special},
                           {list<double>({NAN, NAN, INFINITY, -INFINITY}).astype(dtype)});
  }
}

TEST(CastKernel, EveryFloat16WidensExactly) {
  auto checker = exact_cast();
  checker.set_generator(0, [](HostTensorND& tensor, Random& /*random*/) {
    std::iota(static_cast<uint16_t*>(tensor.raw_ptr()),
              static_cast<uint16_t*>(tensor.raw_ptr()) + 65536, 0);
  });
  checker.run({{{65536}, DType::Float16}}, {{{65536}, DType::Float32}});
}

}  // namespace
}  // namespace graft
