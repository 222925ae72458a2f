#pragma once

#include <vector>

#include "graft/dnn/activate.h"
#include "graft/dnn/kernel.h"
#include "graft/dnn/simd/epilogue.h"

namespace graft::dnn {

/// An epilogue as our kernels apply it. They add and clamp in registers; any other activation
/// follows while the results are still in the cache.
class FusedEpilogue {
 public:
  explicit FusedEpilogue(const Epilogue& epilogue) : epilogue_(epilogue) {}

  /// Output 0, as a matrix with `columns` columns.
  simd::Destination destination(const KernelArgs& args, int64_t columns) const {
    simd::Destination result{args.output<float>(0),
                             args.output_pitch != 0 ? args.output_pitch : columns};
    if (epilogue_.has_bias) result.bias = args.input<float>(Epilogue::bias_input());
    if (epilogue_.has_residual) result.addend = args.input<float>(epilogue_.residual_input());
    if (epilogue_.activation == Activation::Relu) result.low = 0;
    if (epilogue_.activation == Activation::Clip) {
      result.low = epilogue_.alpha;
      result.high = epilogue_.beta;
    }
    return result;
  }

  /// True if a `Destination` says it all.
  bool is_complete() const {
    const Activation kind = epilogue_.activation;
    return kind == Activation::Identity || kind == Activation::Relu || kind == Activation::Clip;
  }

  /// The epilogue if its activation is still to be applied after a `Destination`, or null.
  const Epilogue* remainder() const { return is_complete() ? nullptr : &epilogue_; }

  /// Completes the first `rows` and `columns` of `results`, which a kernel has stored.
  void complete(const simd::Destination& results, int64_t rows, int64_t columns) const {
    if (!is_complete()) activate(results, rows, columns);
  }

  /// Applies the activation, whichever it is.
  void activate(const simd::Destination& results, int64_t rows, int64_t columns) const {
    if (columns == results.stride) {
      pass_(epilogue_, nullptr, results.data, rows * columns, 1, 0);
    } else {
      pass_(epilogue_, nullptr, results.data, columns, rows, results.stride);
    }
  }

  /// For `Kernel::output_row`. A destination has one stride for the output and the residual.
  int64_t output_row(int64_t columns) const { return epilogue_.has_residual ? 0 : columns; }

  /// For `Kernel::overwritable_inputs`: each element of the residual is read before it is written.
  std::vector<size_t> overwritable_inputs() const {
    if (!epilogue_.has_residual) return {};
    return {epilogue_.residual_input()};
  }

 private:
  Epilogue epilogue_;
  simd::EpilogueFunction pass_ = simd::epilogue_function();
};

}  // namespace graft::dnn
