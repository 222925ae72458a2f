// The choice among algorithms, and the faults that KernelChecker must find.

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include "graft/dnn/error.h"
#include "graft/dnn/processor.h"
#include "graft/test/kernel_checker.h"

namespace graft {
namespace {

using dnn::Priority;

enum class Fault : uint8_t {
  None,
  WrongValue,
  WrongOnSse2,
  SkipsAnElement,
  WritesPastTheEnd,
  OverrunsTheWorkspace,
  ChangesTheInput,
  UnsafeInPlace,
};

// Reverses float32 elements. The fast algorithm has the fault that the parameter names.
struct Reverse {
  static constexpr std::string_view name = "Reverse";
  using Param = Fault;

  static dnn::Kernel bind(const Fault& fault, const dnn::Problem& problem) {
    const size_t size = problem.outputs[0].total_nr_elems();
    const bool on_sse2 = dnn::current_instruction_set() == dnn::InstructionSet::Sse2;
    dnn::Kernel kernel{.run = [=](const dnn::KernelArgs& args) {
      auto* x = const_cast<float*>(args.input<float>(0));
      auto* y = args.output<float>(0);
      for (size_t i = fault == Fault::SkipsAnElement ? 1 : 0; i < size; ++i) y[i] = x[size - 1 - i];
      if (fault == Fault::WrongValue || (fault == Fault::WrongOnSse2 && on_sse2)) y[2] += 0.01F;
      if (fault == Fault::WritesPastTheEnd) y[size] = 0;
      if (fault == Fault::OverrunsTheWorkspace) args.workspace[0] = {};
      if (fault == Fault::ChangesTheInput) x[0] = 0;
    }};
    if (fault == Fault::UnsafeInPlace) kernel.overwritable_inputs = {0};
    return kernel;
  }

  template <Priority Claim>
  static Priority priority(const Fault& /*fault*/, const dnn::Problem& problem) {
    return problem.has_only(DType::Float32) ? Claim : Priority::NotApplicable;
  }

  static std::span<const dnn::Algorithm<Param>> algorithms() {
    constexpr auto correct = [](const Fault&, const dnn::Problem& p) {
      return bind(Fault::None, p);
    };
    static constexpr dnn::Algorithm<Param> list[] = {
        {"reference", priority<Priority::Reference>, correct},
        {"slow", priority<Priority::Low>, correct},
        {"fast", priority<Priority::Normal>, bind},
    };
    return list;
  }
};

std::string_view chosen(const TensorLayout& layout, const dnn::AlgorithmPolicy& policy = {}) {
  return dnn::make_kernel<Reverse>(Fault::None, {{layout}, {layout}}, policy).algorithm;
}

TEST(AlgorithmChoice, FollowsThePolicyAndThenThePriorities) {
  const TensorShape shape{5};
  EXPECT_EQ(chosen(shape), "fast");
  EXPECT_EQ(chosen(shape, {.reference_only = true}), "reference");
  EXPECT_EQ(chosen(shape, {.preferred = {"absent", "Reverse/slow"}}), "slow");
  EXPECT_EQ(chosen(shape, {.preferred = {"Other/slow"}}), "fast");
  EXPECT_EQ(chosen(TensorShape{0}), "reference");
  EXPECT_THROW(chosen({shape, DType::Int8}), UnsupportedError);
}

TEST(AlgorithmChoice, HalvesRunOnFloat32Kernels) {
  KernelChecker::of<Reverse>().expect_algorithms({"fast"}).run_known(
      {HostTensorND::of<float>({2}, {1, 2}).astype(DType::Float16)},
      {HostTensorND::of<float>({2}, {2, 1}).astype(DType::Float16)});
}

// All that a run of the checker complains of.
std::string complaints(KernelChecker checker) {
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    checker.run({TensorShape{5}}, {TensorShape{5}});
  }
  std::string text;
  for (int i = 0; i < failures.size(); ++i) text += failures.GetTestPartResult(i).message();
  return text;
}

void expect_caught(Fault fault, const char* words) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, complaints(KernelChecker::of<Reverse>(fault)));
}

TEST(KernelChecker, PassesACorrectKernel) {
  EXPECT_EQ(complaints(KernelChecker::of<Reverse>()), "");
}

TEST(KernelChecker, CatchesWrongResults) {
  expect_caught(Fault::WrongValue, "at index [2]");
  expect_caught(Fault::WrongOnSse2, "algorithm fast on SSE2");
  expect_caught(Fault::SkipsAnElement, "at index [0]");
  expect_caught(Fault::UnsafeInPlace, "in place of input 0");
}

TEST(KernelChecker, CatchesStrayWrites) {
  expect_caught(Fault::ChangesTheInput, "changed input 0");
#ifndef __SANITIZE_ADDRESS__  // There, touching a guard ends the program.
  expect_caught(Fault::WritesPastTheEnd, "wrote outside buffer 1");
  expect_caught(Fault::OverrunsTheWorkspace, "wrote outside buffer 2");
#endif
}

TEST(KernelChecker, CatchesAnAlgorithmThatDoesNotApply) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "absent does not apply",
                      complaints(KernelChecker::of<Reverse>().expect_algorithms({"absent"})));
}

}  // namespace
}  // namespace graft
