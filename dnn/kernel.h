// The interface between operations and whoever runs them.
//
// An operation, such as `dnn::Add`, is a struct with a `Param` and a list of algorithms. The first
// is the plain reference and the others are fast. Binding an algorithm to a `Problem` gives a
// `Kernel`, which has made every decision already and only computes:
//
//   const Kernel kernel = make_kernel<Add>({.m = 3}, {.inputs = {l, l}, .outputs = {l}});
//   kernel.run({.inputs = inputs, .outputs = outputs, .workspace = workspace});
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graft/dnn/layout.h"

namespace graft::dnn {

/// Workspaces and packed weights start on this boundary. Tensors promise only element alignment.
inline constexpr size_t memory_alignment = 64;

/// `bytes`, rounded up to that boundary.
constexpr size_t align_up(size_t bytes) {
  return (bytes + memory_alignment - 1) / memory_alignment * memory_alignment;
}

/// What a kernel is bound to. The caller has checked that the shapes suit the operation. Layouts
/// are contiguous unless the operation says that it takes strides.
struct Problem {
  std::vector<TensorLayout> inputs;
  std::vector<TensorLayout> outputs;
  int threads = 1;
  /// The inputs that keep their values between runs, so that packing them is paid once.
  std::vector<size_t> lasting_inputs;

  bool is_lasting(size_t input) const;
  /// True if every input and output has this type.
  bool has_only(DType dtype) const;
};

/// The memory of one run, in the order of the `Problem`. An empty tensor's address may be null.
struct KernelArgs {
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
  /// `Kernel::workspace_bytes` of scratch memory with arbitrary content.
  std::byte* workspace = nullptr;
  /// `Kernel::state_bytes` that belong to the running context: zero at first, and kept between
  /// runs.
  std::byte* state = nullptr;
  /// The elements from one row of input 0, and of output 0, to the next; or 0 if rows follow each
  /// other without a gap. They are 0 unless the kernel declares `input_row` or `output_row`.
  int64_t input_pitch = 0;
  int64_t output_pitch = 0;

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(size_t index) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// A kernel's request to receive an input in a format of its own. The caller owns the packed copy,
/// and makes it once for a lasting input and before each run for any other.
struct Packing {
  size_t input = 0;
  /// Equal strings promise equal bytes from the same source, so kernels share the copy. Leave out
  /// whatever does not affect the bytes, above all the sizes of activations.
  std::string format;
  size_t bytes = 0;
  std::function<void(const void* source, void* packed)> pack;
};

/// An algorithm bound to one problem. `run` changes nothing in the kernel, allocates nothing, and
/// may be called from several threads at once. It throws only on bad data, such as a bad index.
struct Kernel {
  std::function<void(const KernelArgs&)> run;
  size_t workspace_bytes = 0;
  size_t state_bytes = 0;
  std::vector<Packing> packings;
  /// The inputs whose memory output 0 may share, where they have its size in bytes.
  std::vector<size_t> overwritable_inputs;
  /// Floating-point operations of the direct method, with a multiply-add as two.
  double flops = 0;
  /// True if `flops` are operations on 8-bit integers.
  bool is_int8 = false;
  /// Unless 0, the kernel sees input 0 (output 0) as rows of this many elements, such as the
  /// channels of NHWC, and honours `KernelArgs::input_pitch` (`output_pitch`). It then touches
  /// nothing between the rows, so the tensor may be a part of a concatenation or of a split.
  /// Whoever wraps `run` in more work on that operand resets this.
  int64_t input_row = 0;
  int64_t output_row = 0;
  /// The memory that `run` keeps alive, such as tables and generated code. Bounds the plan cache.
  size_t held_bytes = 0;
  /// Filled in by `make_kernel`.
  std::string_view algorithm;
};

/// An algorithm's claim on a problem; the highest wins.
enum class Priority : uint8_t {
  NotApplicable,
  Reference,
  /// Correct and selectable, but usually beaten.
  Low,
  Normal,
  /// Beats the general algorithms on this problem.
  High,
  Highest,
};

/// One way to compute an operation.
template <class Param>
struct Algorithm {
  std::string_view name;
  /// Cheap, and depends on nothing but its arguments and the processor. Only the reference is asked
  /// about a problem with an empty tensor, and nothing is bound where every output is empty.
  Priority (*priority)(const Param&, const Problem&);
  Kernel (*bind)(const Param&, const Problem&);
};

class Operation;

/// Overrides the choice by priority.
struct AlgorithmPolicy {
  bool reference_only = false;
  /// Algorithms to use wherever they apply, best first: "onednn", or "Convolution/onednn".
  std::vector<std::string> preferred;
  /// Names one of the applicable algorithms, where none is preferred and several fast ones apply.
  std::function<std::string_view(const Operation&, const Problem&)> choose;
};

/// An operation with its parameters, with the types erased.
class Operation {
 public:
  template <class Op>
  static Operation of(const typename Op::Param& param) {
    Operation result;
    result.name_ = Op::name;
    for (const auto& algorithm : Op::algorithms()) result.algorithms_.push_back(algorithm.name);
    result.priority_ = [param](size_t i, const Problem& problem) {
      return Op::algorithms()[i].priority(param, problem);
    };
    result.bind_ = [param](size_t i, const Problem& problem) {
      return Op::algorithms()[i].bind(param, problem);
    };
    return result;
  }

  std::string_view name() const { return name_; }

  /// The algorithms that apply to `problem`, best first. The reference is last.
  std::vector<std::string_view> applicable(const Problem& problem) const;

  /// Binds the algorithm that `policy` and the priorities choose, and throws if none applies. Where
  /// not even the reference takes 16-bit floats, the kernel converts to float32 and back.
  Kernel bind(const Problem& problem, const AlgorithmPolicy& policy = {}) const;

 private:
  std::vector<size_t> ranked(const Problem& problem) const;
  bool needs_widening(const Problem& problem) const;

  std::string_view name_;
  std::vector<std::string_view> algorithms_;
  std::function<Priority(size_t, const Problem&)> priority_;
  std::function<Kernel(size_t, const Problem&)> bind_;
};

/// Binds the best algorithm of `Op`, as `Operation::bind` does.
template <class Op>
Kernel make_kernel(const typename Op::Param& param, const Problem& problem,
                   const AlgorithmPolicy& policy = {}) {
  return Operation::of<Op>(param).bind(problem, policy);
}

}  // namespace graft::dnn
