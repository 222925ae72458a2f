#include "graft/opr/loop_kernel.h"

#include <algorithm>
#include <cstring>

#include "graft/graph/context.h"

namespace graft::opr {
namespace {

// The elements of tensors, one after the other. A pile either stacks them or joins them.
class Pile {
 public:
  // Along a new first axis.
  void stack(const HostTensorND& tensor) {
    if (count_ == 0) first_ = tensor.layout();
    GRAFT_CHECK(tensor.layout() == first_, "expected each iteration to give ", first_,
                " as the first did, got ", tensor.layout());
    add(tensor);
  }

  // `if_empty` is what an element would have been.
  HostTensorND stacked(const std::function<TensorLayout()>& if_empty) {
    if (count_ == 0) first_ = if_empty();
    TensorShape shape{count_};
    for (const int64_t size : first_) shape.push_back(size);
    return memory_.resize(shape, first_.dtype);
  }

  // Along their first axis.
  void join(const HostTensorND& tensor) {
    if (count_ == 0) first_ = tensor.layout();
    const TensorShape& shape = tensor.shape();
    GRAFT_CHECK(shape.ndim > 0 && shape.ndim == first_.ndim &&
                    std::equal(shape.begin() + 1, shape.end(), first_.begin() + 1),
                "expected parts that differ only on axis 0, got ", first_.shape(), " and ", shape);
    GRAFT_CHECK(shape[0] <= INT64_MAX - length_, "the parts are too long to be joined");
    length_ += shape[0];
    add(tensor);
  }

  HostTensorND joined() {
    TensorShape shape = first_.shape();
    shape[0] = length_;
    return memory_.resize(shape, first_.dtype);
  }

 private:
  void add(const HostTensorND& tensor) {
    ++count_;
    if (tensor.empty()) return;
    if (used_ + tensor.bytes() > memory_.capacity()) {
      HostTensorND larger({2 * used_ + tensor.bytes()}, DType::Uint8);
      if (used_ > 0) std::memcpy(larger.raw_ptr(), memory_.raw_ptr(), used_);
      memory_ = larger;
    }
    std::memcpy(static_cast<std::byte*>(memory_.raw_ptr()) + used_, tensor.raw_ptr(),
                tensor.bytes());
    used_ += tensor.bytes();
  }

  TensorLayout first_;
  size_t count_ = 0;
  int64_t length_ = 0;
  size_t used_ = 0;
  HostTensorND memory_;
};

// What the first iteration would have given. Sizes that only running it could tell are 0.
TensorLayout expected_output(Context& body, size_t output) {
  const TensorType& declared = body.executable()->network().outputs[output].var.type();
  TensorShape shape;
  for (int i = 0; declared.shape.has_rank() && i < declared.shape.rank(); ++i) {
    shape.push_back(declared.shape[i].is_known() ? declared.shape[i].value() : 0);
  }
  const TensorLayout fallback(shape, declared.dtype);
  try {
    return body.output_layout(output).value_or(fallback);
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    // A body that never runs need not suit its inputs.
    return fallback;
  }
}

void run_loop(const DynamicKernel::Args& args, size_t nr_carried,
              const std::vector<int64_t>& appended) {
  const auto is_appended = [&](size_t i) {
    return std::ranges::binary_search(appended, static_cast<int64_t>(i));
  };
  Context& body = args.subgraphs[0];
  int64_t iteration = 0;
  release(args.outputs);
  body.set_input(0, HostTensorND::borrow(std::span(&iteration, 1), {}));
  for (size_t i = 2; i < args.inputs.size(); ++i) body.set_input(i - 1, args.inputs[i]);
  for (size_t i = 0; i < nr_carried; ++i) {
    if (!is_appended(i)) body.feed_back(i + 1, i + 1);
  }

  // By output. A loop that only carries allocates nothing.
  std::vector<Pile> piles(
      appended.empty() && nr_carried == args.outputs.size() ? 0 : args.outputs.size());
  for (const int64_t i : appended) piles[i].join(args.inputs[i + 2]);
  const int64_t count = *args.inputs[0].ptr<int64_t>();
  for (bool goes_on = *args.inputs[1].ptr<bool>(); goes_on && iteration < count; ++iteration) {
    body.run();
    const HostTensorND& condition = body.output(0);
    GRAFT_CHECK(condition.size() == 1, "expected the body's condition to be one bool, got ",
                condition.layout());
    goes_on = *condition.ptr<bool>();
    for (const int64_t i : appended) piles[i].join(body.output(i + 1));
    for (size_t i = nr_carried; i < piles.size(); ++i) piles[i].stack(body.output(i + 1));
  }
  for (size_t i = 0; i < args.outputs.size(); ++i) {
    if (i >= nr_carried) {
      args.outputs[i] = piles[i].stacked([&] { return expected_output(body, i + 1); });
    } else if (is_appended(i)) {
      args.outputs[i] = piles[i].joined();
    } else {
      args.outputs[i] = iteration > 0 ? body.output(i + 1) : args.inputs[i + 2].clone();
    }
  }
}

}  // namespace

DynamicKernel loop_kernel(size_t nr_carried, const std::vector<int64_t>& appended) {
  return {[=](const DynamicKernel::Args& args) { run_loop(args, nr_carried, appended); }};
}

void release(std::span<HostTensorND> outputs) {
  for (HostTensorND& output : outputs) output = HostTensorND(output.dtype());
}

}  // namespace graft::opr
