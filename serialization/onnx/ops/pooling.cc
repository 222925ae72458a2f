// Pooling by windows and over whole images.
#include "graft/opr/pooling.h"

#include <algorithm>

#include "graft/dnn/window.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/reduce.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"
#include "graft/serialization/onnx/ops/window.h"

namespace graft::serialization::onnx {
namespace {

using opr::Pooling;

Pooling::Param read_param(OnnxNode& node, Pooling::Mode mode) {
  Pooling::Param param{
      .mode = mode, .window = node.integers("kernel_shape"), .ceil_mode = node.flag("ceil_mode")};
  read_window(node, param);
  GRAFT_CHECK(!param.window.empty(), "expected the attribute 'kernel_shape', got none");
  return param;
}

// Each element's offset in `x`, or in `x` with its spatial axes reversed.
SymbolVar offsets(const OnnxNode& node, SymbolVar x, bool column_major) {
  const SymbolVar all = opr::arange(size_product(x, 0));
  if (!column_major) return all.reshape(x.symshape());
  std::vector<int64_t> order = axis_range(0, required_rank(node, x));
  std::reverse(order.begin() + 2, order.end());
  return opr::Transpose::make(all.reshape(opr::Transpose::make(x, order).symshape()), order);
}

SymbolVarArray max_pool(OnnxNode& node) {
  const bool column_major = node.flag("storage_order");
  const Pooling::Param param = read_param(node, Pooling::Mode::Max);
  const SymbolVar x = node.input(0);
  const SymbolVar y = Pooling::make(x, param);
  if (!node.wants_output(1)) return {y};
  return {y, opr::MaxPoolingGather::make(offsets(node, x, column_major), x, param)};
}

SymbolVar average_pool(OnnxNode& node) {
  const Pooling::Mode mode = node.flag("count_include_pad") ? Pooling::Mode::Average
                                                            : Pooling::Mode::AverageExcludePadding;
  return Pooling::make(node.input(0), read_param(node, mode));
}

// With `ceil_mode`, a last window may hang over the padding and would be averaged over fewer
// elements. More padding gives the same windows, all whole.
void pad_to_whole_windows(const OnnxNode& node, const Shape& input, Pooling::Param& param) {
  const int rank = static_cast<int>(param.window.size());
  const Shape shape = input.with_rank(rank + 2, "the input");
  std::vector<int64_t> pads(2 * rank);
  for (int i = 0; i < rank; ++i) {
    const Dim& size = shape[2 + i];
    if (!size.is_known()) node.unsupported("with ceil_mode on a size that varies");
    const dnn::WindowAxis axis = param.axis(i);
    const int64_t reach = (param.output_size(i, size.value()) - 1) * axis.stride + axis.extent();
    pads[i] = axis.pad_begin;
    pads[rank + i] = std::max<int64_t>(reach - axis.pad_begin - size.value(), 0);
  }
  param.pads = pads;
  param.ceil_mode = false;
}

SymbolVar lp_pool(OnnxNode& node) {
  const double p = node.real("p", 2);
  Pooling::Param param = read_param(node, Pooling::Mode::Average);
  const SymbolVar x = node.input(0);
  if (param.ceil_mode && param.padding == dnn::Padding::EXPLICIT) {
    pad_to_whole_windows(node, x.type().shape, param);
  }
  double count = 1;
  for (const int64_t size : param.window) count *= static_cast<double>(size);
  const SymbolVar sum = Pooling::make(opr::pow(opr::abs(widened(x)), p), param) * count;
  return opr::Cast::make(opr::pow(sum, 1 / p), x.dtype());
}

SymbolVar global_lp_pool(OnnxNode& node) {
  const double p = node.real("p", 2);
  const SymbolVar x = node.input(0);
  const int rank = required_rank(node, x);
  GRAFT_CHECK(rank >= 3, "expected an input of rank 3 or more, got ", x.type());
  const SymbolVar sum =
      opr::reduce_sum(opr::pow(opr::abs(widened(x)), p), axis_range(2, rank), true);
  return opr::Cast::make(opr::pow(sum, 1 / p), x.dtype());
}

}  // namespace

void add_pooling(ConverterTable& table) {
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add("MaxPool", max_pool);
  table.add("GlobalAveragePool", [](OnnxNode& node) {
    return opr::global_pooling(node.input(0), Pooling::Mode::Average);
  });
  table.add("GlobalLpPool", global_lp_pool);
  table.add("GlobalMaxPool",
            [](OnnxNode& node) { return opr::global_pooling(node.input(0), Pooling::Mode::Max); });
}

}  // namespace graft::serialization::onnx
