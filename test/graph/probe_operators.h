// Small operators that show what the planner and the contexts do.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>

#include "graft/graph/function.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"

namespace graft::probe {

using Floats = std::vector<float>;

inline HostTensorND floats(const Floats& values) {
  return HostTensorND::of<float>({values.size()}, values);
}

inline SymbolVar vector_input(ComputingGraph& graph, const std::string& name) {
  return opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {Dim()}}, name);
}

inline Context context_of(const SymbolVarArray& outputs, const CompileOptions& options = {}) {
  return Context(Executable::make(Network::of(outputs), options));
}

inline Floats run_on(Context& context, const Floats& input) {
  context.set_input(0, floats(input));
  context.run();
  return context.output(0).to_vector<float>();
}

inline auto throws(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

template <class Op>
SymbolVar apply(const SymbolVarArray& inputs, const OperatorNodeConfig& config = {}) {
  return insert_node(std::make_shared<Op>(), inputs, config).output();
}

/// The positive elements of a vector.
struct Positives final : OperatorOf<Positives> {
  static constexpr Signature signature{"Positives", "x", ""};
  Traits traits() const override { return {.dynamic_shapes = true}; }
  std::vector<TensorType> infer(const Inference& /*inputs*/) const override {
    return {{DType::Float32, {Dim()}}};
  }
  Implementation bind(const Binder& /*binder*/) const override {
    return DynamicKernel{[](const DynamicKernel::Args& args) {
      const std::span x(args.inputs[0].ptr<float>(), args.inputs[0].size());
      const auto is_positive = [](float value) { return value > 0; };
      args.outputs[0].resize({std::ranges::count_if(x, is_positive)});
      std::ranges::copy_if(x, args.outputs[0].ptr<float>(), is_positive);
    }};
  }
};

/// The sum of the first elements of all inputs so far. Throws on a negative one.
struct RunningSum final : OperatorOf<RunningSum> {
  static constexpr Signature signature{"RunningSum", "x", ""};
  Traits traits() const override { return {.stateful = true}; }
  std::vector<TensorType> infer(const Inference& /*inputs*/) const override {
    return {{DType::Float32, {1}}};
  }
  Implementation bind(const Binder& /*binder*/) const override {
    const auto run = [](const dnn::KernelArgs& args) {
      if (*args.input<float>(0) < 0) throw std::runtime_error("a negative term");
      *args.output<float>(0) = *reinterpret_cast<float*>(args.state) += *args.input<float>(0);
    };
    return dnn::Kernel{.run = run, .state_bytes = sizeof(float)};
  }
};

/// x + 2 w[0], where packing does the doubling.
struct AddPacked final : OperatorOf<AddPacked> {
  static constexpr Signature signature{"AddPacked", "x, w", ""};
  static inline std::atomic<int> nr_packings = 0;

  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& binder) const override {
    const auto run = [count = binder.output().total_nr_elems()](const dnn::KernelArgs& args) {
      for (size_t i = 0; i < count; ++i) {
        args.output<float>(0)[i] = args.input<float>(0)[i] + *args.input<float>(1);
      }
    };
    const auto pack = [](const void* source, void* packed) {
      ++nr_packings;
      *static_cast<float*>(packed) = 2 * *static_cast<const float*>(source);
    };
    return dnn::Kernel{.run = run, .packings = {{1, "doubled", sizeof(float), pack}}};
  }
};

/// A faulty copy, which forgets the last element.
struct Forgetful final : OperatorOf<Forgetful> {
  static constexpr Signature signature{"Forgetful", "x", ""};
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& binder) const override {
    return dnn::Kernel{.run = [count = binder.output().total_nr_elems()](const auto& args) {
      std::copy_n(args.template input<float>(0), count - 1, args.template output<float>(0));
    }};
  }
};

}  // namespace graft::probe
