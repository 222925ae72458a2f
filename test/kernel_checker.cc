#include "graft/test/kernel_checker.h"

#include <algorithm>

#include "graft/dnn/float_mode.h"
#include "graft/dnn/processor.h"
#include "graft/dnn/text.h"
#include "graft/dnn/thread_pool.h"
#include "graft/dnn/widening.h"
#include "graft/test/failure.h"
#include "graft/test/guarded_buffer.h"

namespace graft {
namespace {

using Tensors = std::vector<HostTensorND>;

// What the checker is doing, for its complaints.
thread_local std::string activity;

class Trace {
 public:
  explicit Trace(const std::string& step) : length_(activity.size()) { activity += step + ": "; }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { activity.resize(length_); }

 private:
  size_t length_;
};

template <class... Pieces>
void expect_that(bool condition, const Pieces&... complaint) {
  if (!condition) detail::report_failure(cat(activity, complaint...));
}

Tolerance default_tolerance(DType dtype) {
  return {.relative = dnn::half_epsilon(dtype), .of_largest = 1e-4};
}

// Puts a gap after each `row` elements, unless that is 0, and gives the pitch.
int64_t add_gaps(TensorLayout& layout, int64_t row) {
  constexpr int64_t gap = 5;
  if (row == 0) return 0;
  const auto rows = static_cast<int64_t>(layout.total_nr_elems()) / row;
  layout = TensorLayout({rows, row}, layout.dtype);
  return layout.stride[0] = row + gap;
}

// Runs a kernel once. With `overwritten`, output 0 takes that input's memory. The layouts of
// `problem` are those in memory, and `args` brings the pitches.
Tensors execute(const dnn::Kernel& kernel, const dnn::Problem& problem, const Tensors& inputs,
                std::optional<size_t> overwritten = {}, dnn::KernelArgs args = {}) {
  const dnn::KernelFloatMode float_mode;
  std::vector<GuardedBuffer> buffers;
  std::vector<const void*> input_data;
  std::vector<void*> output_data;
  for (size_t i = 0; i < inputs.size(); ++i) {
    buffers.emplace_back(problem.inputs[i], true).store(inputs[i]);
    input_data.push_back(buffers.back().data());
  }
  Tensors stored;  // Differs from `inputs` where a zero stride makes elements share memory.
  for (const GuardedBuffer& buffer : buffers) stored.push_back(buffer.load());
  for (const TensorLayout& layout : problem.outputs) {
    const bool in_place = overwritten && output_data.empty();
    buffers.push_back(in_place ? buffers[*overwritten] : GuardedBuffer(layout, true));
    output_data.push_back(buffers.back().data());
  }
  for (const dnn::Packing& packing : kernel.packings) {
    buffers.push_back(GuardedBuffer::of_bytes(packing.bytes));
    packing.pack(buffers[packing.input].data(), buffers.back().data());
    input_data[packing.input] = buffers.back().data();
  }
  std::byte* workspace =
      buffers.emplace_back(GuardedBuffer::of_bytes(kernel.workspace_bytes)).data();
  std::byte* state = buffers.emplace_back(GuardedBuffer::of_bytes(kernel.state_bytes)).data();
  std::fill_n(state, kernel.state_bytes, std::byte{0});

  kernel.run({input_data.data(), output_data.data(), workspace, state, args.input_pitch,
              args.output_pitch});

  for (size_t i = 0; i < buffers.size(); ++i) {
    expect_that(buffers[i].guards_intact(), "wrote outside buffer ", i,
                " (inputs, outputs, packed copies, workspace, state)");
    if (i < inputs.size() && i != overwritten) {
      expect_that(buffers[i].load().identical_to(stored[i]), "changed input ", i);
    }
  }
  Tensors outputs;
  for (size_t i = 0; i < problem.outputs.size(); ++i) {
    HostTensorND bytes = buffers[inputs.size() + i].load();
    outputs.push_back(bytes.resize(problem.outputs[i].shape(), problem.outputs[i].dtype));
  }
  return outputs;
}

// Runs it with a pitch on each operand that takes one.
Tensors execute_with_gaps(const dnn::Kernel& kernel, const dnn::Problem& problem, Tensors inputs) {
  dnn::Problem spread = problem;
  dnn::KernelArgs args{.output_pitch = add_gaps(spread.outputs[0], kernel.output_row)};
  if (kernel.input_row != 0 && std::ranges::count(kernel.packings, 0, &dnn::Packing::input) == 0) {
    args.input_pitch = add_gaps(spread.inputs[0], kernel.input_row);
    inputs[0] = inputs[0].reshaped(spread.inputs[0]);
  }
  Tensors outputs = execute(kernel, spread, inputs, {}, args);
  outputs[0].resize(problem.outputs[0].shape());
  return outputs;
}

std::vector<TensorLayout> layouts_of(const Tensors& tensors) {
  std::vector<TensorLayout> layouts;
  for (const HostTensorND& tensor : tensors) layouts.push_back(tensor.layout());
  return layouts;
}

}  // namespace

KernelChecker& KernelChecker::set_generator(size_t input, Generator generator) {
  generators_[input] = std::move(generator);
  return *this;
}

KernelChecker& KernelChecker::set_lasting(std::vector<size_t> inputs) {
  lasting_ = std::move(inputs);
  return *this;
}

KernelChecker& KernelChecker::set_tolerance(const Tolerance& tolerance) {
  tolerance_ = tolerance;
  return *this;
}

KernelChecker& KernelChecker::expect_algorithms(std::vector<std::string> names) {
  expected_algorithms_ = std::move(names);
  return *this;
}

KernelChecker& KernelChecker::run(const std::vector<TensorLayout>& inputs,
                                  const std::vector<TensorLayout>& outputs) {
  const Trace trace(cat(operation_.name(), " from ", inputs, " to ", outputs));
  Tensors values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto custom = generators_.find(i);
    const Generator generate = custom != generators_.end() ? custom->second : generators::by_type;
    generate(values.emplace_back(inputs[i].shape(), inputs[i].dtype), random_);
  }
  const dnn::Problem problem{inputs, outputs, 1, lasting_};
  const dnn::Kernel reference = operation_.bind(problem, {.reference_only = true});
  check_algorithms(problem, values, execute(reference, problem, values));
  return *this;
}

KernelChecker& KernelChecker::run_known(const Tensors& inputs, const Tensors& expected) {
  const dnn::Problem problem{layouts_of(inputs), layouts_of(expected), 1, lasting_};
  const Trace trace(cat(operation_.name(), " from ", problem.inputs, " to ", problem.outputs));
  check_algorithms(problem, inputs, expected);
  return *this;
}

void KernelChecker::check_algorithms(dnn::Problem problem, const Tensors& inputs,
                                     const Tensors& expected) const {
  const std::vector<std::string_view> natively = operation_.applicable(problem);
  for (const std::string& name : expected_algorithms_) {
    expect_that(std::ranges::count(natively, name) > 0, name, " does not apply");
  }
  const std::vector<dnn::InstructionSet> sets = dnn::supported_instruction_sets();
  for (const dnn::InstructionSet set : sets) {
    const dnn::InstructionSetCap cap(set);
    for (const int threads : {1, 3}) {
      problem.threads = threads;
      const std::vector<std::string_view> names = operation_.applicable(problem);
      for (const std::string_view name : names) {
        const bool is_reference = name == names.back();
        if (is_reference && (set != sets.back() || threads == 1)) continue;  // Slow, and the same.
        const Trace trace(cat("algorithm ", name, " on ", set, " with ", threads, " threads"));
        const dnn::Kernel kernel = operation_.bind(problem, {.preferred = {std::string(name)}});
        check_kernel(kernel, problem, inputs, expected);
      }
    }
  }
}

void KernelChecker::check_kernel(const dnn::Kernel& kernel, const dnn::Problem& problem,
                                 const Tensors& inputs, const Tensors& expected) const {
  const Tensors actual = execute(kernel, problem, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tolerance tolerance = tolerance_.value_or(default_tolerance(expected[i].dtype()));
    const auto mismatch = compare(expected[i], actual[i], tolerance).mismatch;
    expect_that(!mismatch, "output ", i, ": ", mismatch.value_or(""));
  }
  const auto expect_same_bits = [&](const Tensors& again, const std::string& how) {
    for (size_t i = 0; i < actual.size(); ++i) {
      expect_that(again[i].identical_to(actual[i]), "output ", i, " differs ", how);
    }
  };
  if (problem.threads > 1) expect_same_bits(execute(kernel, problem, inputs), "on a second run");
  if (kernel.input_row != 0 || kernel.output_row != 0) {
    expect_same_bits(execute_with_gaps(kernel, problem, inputs), "with a pitch");
  }
  for (const size_t input : kernel.overwritable_inputs) {
    const TensorLayout& from = problem.inputs[input];
    const TensorLayout& to = problem.outputs[0];
    if (from.bytes() == to.bytes() && from.is_contiguous() && to.is_contiguous()) {
      expect_same_bits(execute(kernel, problem, inputs, input), cat("in place of input ", input));
    }
  }
}

}  // namespace graft
