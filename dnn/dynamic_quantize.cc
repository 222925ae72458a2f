#include "graft/dnn/dynamic_quantize.h"

#include <cmath>
#include <numeric>

#include "graft/dnn/claim.h"
#include "graft/dnn/simd/requantize.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

using simd::FloatRange;

FloatRange joined(FloatRange a, FloatRange b) {
  return std::isnan(b.low) ? b : FloatRange{std::min(a.low, b.low), std::max(a.high, b.high)};
}

uint8_t to_byte(float steps, uint8_t zero) {
  uint8_t byte = 0;
  Requantization{.dtype = DType::Uint8, .zero = zero}.store(steps, nullptr, DType::Uint8, &byte, 0);
  return byte;
}

void store_grid(FloatRange range, const KernelArgs& args, int64_t row) {
  const float span = range.high - range.low;
  const float scale = args.output<float>(1)[row] = span == 0 ? 1 : span / 255;
  args.output<uint8_t>(2)[row] = to_byte(-range.low / scale, 0);
}

struct Rows {
  Rows(const DynamicQuantize::Param& param, const TensorShape& x)
      : count(param.per_row ? x.product(0, x.ndim - 1) : 1),
        length(x.product(param.per_row ? x.ndim - 1 : 0, x.ndim)) {}

  int64_t count;
  int64_t length;
};

Kernel bind_reference(const DynamicQuantize::Param& param, const Problem& problem) {
  return {.run = [rows = Rows(param, problem.inputs[0])](const KernelArgs& args) {
    const float* x = args.input<float>(0);
    for (int64_t row = 0; row < rows.count; ++row) {
      const int64_t first = row * rows.length;
      FloatRange range;
      for (int64_t i = first; i < first + rows.length; ++i) range = joined(range, {x[i], x[i]});
      store_grid(range, args, row);
      for (int64_t i = first; i < first + rows.length; ++i) {
        args.output<uint8_t>(0)[i] =
            to_byte(x[i] / args.output<float>(1)[row], args.output<uint8_t>(2)[row]);
      }
    }
  }};
}

Kernel bind_simd(const DynamicQuantize::Param& param, const Problem& problem) {
  const Rows rows(param, problem.inputs[0]);
  const int threads = threads_for(problem.threads, rows.count * rows.length);
  const simd::RequantizeFunctions functions = simd::requantize_functions();
  const auto quantize = [=](const KernelArgs& args, int64_t row, int64_t first, int64_t count) {
    functions.floats({{.dtype = DType::Uint8, .zero = args.output<uint8_t>(2)[row]}, DType::Uint8},
                     args.input<float>(0) + first, args.output<float>(1)[row], count,
                     args.output<uint8_t>(0) + first);
  };
  const auto by_rows = [=](const KernelArgs& args) {
    parallel_ranges(threads, rows.count, [&](int64_t begin, int64_t end, int /*piece*/) {
      for (int64_t row = begin; row < end; ++row) {
        store_grid(functions.range(args.input<float>(0) + row * rows.length, rows.length), args,
                   row);
        quantize(args, row, row * rows.length, rows.length);
      }
    });
  };
  if (rows.count > 1) return {.run = by_rows};
  const auto as_a_whole = [=](const KernelArgs& args) {
    auto* ranges = reinterpret_cast<FloatRange*>(args.workspace);
    parallel_ranges(threads, rows.length, [&](int64_t begin, int64_t end, int piece) {
      ranges[piece] = functions.range(args.input<float>(0) + begin, end - begin);
    });
    store_grid(std::accumulate(ranges, ranges + threads, FloatRange(), joined), args, 0);
    parallel_ranges(threads, rows.length, [&](int64_t begin, int64_t end, int /*piece*/) {
      quantize(args, 0, begin, end - begin);
    });
  };
  return {.run = as_a_whole, .workspace_bytes = threads * sizeof(FloatRange)};
}

}  // namespace

std::span<const Algorithm<DynamicQuantize::Param>> DynamicQuantize::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"simd", claim<Priority::Normal>, bind_simd},
  };
  return list;
}

}  // namespace graft::dnn
