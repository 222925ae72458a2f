// Pooling by fixed windows, and by the adaptive ones that give a fixed size.
#include <algorithm>

#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"
#include "graft/serialization/paddle/ops/window.h"

namespace graft::serialization::paddle {
namespace {

using dnn::Padding;
using opr::Pooling;
using Sizes = std::vector<int64_t>;

Pooling::Param param_of(const Window& window, const Sizes& kernel, Pooling::Mode mode) {
  return {.mode = mode,
          .format = window.format,
          .window = kernel,
          .strides = window.strides,
          .padding = window.padding,
          .pads = window.padding == Padding::EXPLICIT ? window.pads : Sizes()};
}

// Paddle's `ceil_mode` keeps every window that more padding at the end would give.
void round_up(Node& node, Window& window, const Sizes& kernel) {
  if (!node.flag("ceil_mode")) return;
  for (int i = 0; i < window.rank; ++i) {
    if (window.padding == Padding::EXPLICIT) {
      window.pads[window.rank + i] += window.strides[i] - 1;
    } else if (kernel[i] < window.strides[i]) {
      node.unsupported("with SAME, ceil_mode and gaps between windows on a size that varies");
    }
  }
}

// The divisor counts padding only as far as the leading pad would reach at either end. So that much
// is made part of the image, and the rest is left out of the count.
SymbolVar inclusive_average(SymbolVar x, Window window, const Sizes& kernel) {
  const int rank = window.rank;
  ComputingGraph& graph = x.graph();
  SymbolVar counted;
  if (window.padding == Padding::SAME) {
    if (std::ranges::max(kernel) > 2) {
      const SymbolVar leading = window.same_totals(x, kernel) / 2;
      counted = size_list(graph, {leading, leading});
      window.padding = Padding::EXPLICIT;
      for (int i = 0; i < rank; ++i)
        window.pads[rank + i] = kernel[i] > 1 && (window.strides[i] > 1 || kernel[i] % 2 == 0);
    }
  } else if (std::equal(window.pads.begin(), window.pads.begin() + rank,
                        window.pads.begin() + rank)) {
    return Pooling::make(x, param_of(window, kernel, Pooling::Mode::Average));
  } else {
    Sizes zeros = window.pads;
    for (int i = 0; i < rank; ++i) zeros[rank + i] = std::min(zeros[i], zeros[rank + i]);
    for (int i = 0; i < 2 * rank; ++i) window.pads[i] -= zeros[i];
    if (std::ranges::max(zeros) > 0) counted = opr::integers(graph, zeros);
  }
  if (counted) x = opr::Pad::make(x, counted, {}, opr::integers(graph, window.spatial_axes()));
  return Pooling::make(x, param_of(window, kernel, Pooling::Mode::AverageExcludePadding));
}

// Window i is [floor(i * size / count), ceil((i + 1) * size / count)). Each is gathered at the
// length of the longest, by repeating its last element.
SymbolVar adapt_axis(SymbolVar x, int axis, int64_t count, Pooling::Mode mode) {
  const SymbolVar size = size_of_axis(x, axis);
  const SymbolVar windows =
      with_trailing_axes(opr::arange(size.make_scalar(static_cast<double>(count))), 1);
  const SymbolVar starts = windows * size / count;
  const SymbolVar ends = ((windows + 1) * size + (count - 1)) / count;
  const SymbolVar places = starts + opr::arange((size - 1) / count + 2);
  const SymbolVar taps = opr::Gather::make(x, opr::min(places, ends - 1), axis);
  if (mode == Pooling::Mode::Max) return opr::reduce_max(taps, {axis + 1});
  const int after = x.type().shape.rank() - 1 - axis;
  const SymbolVar inside =
      opr::where(with_trailing_axes(places < ends, after), taps, x.make_scalar(0));
  const SymbolVar lengths = opr::Cast::make((ends - starts).flatten(), x.dtype());
  return opr::reduce_sum(inside, {axis + 1}) / with_trailing_axes(lengths, after);
}

// The plain windows that cut an image into `counts` equal parts, if there are any.
std::optional<Pooling::Param> even_windows(SymbolVar x, const Window& window, const Sizes& counts,
                                           Pooling::Mode mode) {
  Pooling::Param param{.mode = mode, .format = window.format};
  for (int i = 0; i < window.rank; ++i) {
    const Dim size = x.type().shape[dnn::spatial_axis(window.format, i)];
    if (!size.is_known() || size.value() % counts[i] != 0) return std::nullopt;
    param.window.push_back(size.value() / counts[i]);
  }
  param.strides = param.window;
  return param;
}

SymbolVar adaptive_pool(SymbolVar x, const Window& window, const Sizes& counts,
                        Pooling::Mode mode) {
  if (std::ranges::max(counts) == 1) return opr::global_pooling(x, mode, window.format);
  if (const auto even = even_windows(x, window, counts, mode)) {
    return std::ranges::max(even->window) == 1 ? x : Pooling::make(x, *even);
  }
  for (int i = 0; i < window.rank; ++i)
    x = adapt_axis(x, dnn::spatial_axis(window.format, i), counts[i], mode);
  return x;
}

SymbolVar image_of(Node& node, const Window& window) {
  node.rank(node.input());
  expect_rank(node.input(), window.rank + 2, "the input");
  return node.input();
}

SymbolVar pool(Node& node) {
  Window window(node, spatial_rank(node));
  const Pooling::Mode mode = node.choice<Pooling::Mode>(
      "pooling_type", {{"max", Pooling::Mode::Max}, {"avg", Pooling::Mode::AverageExcludePadding}});
  const SymbolVar x = image_of(node, window);
  if (node.flag("global_pooling")) {
    node.list("ksize");
    return opr::global_pooling(x, mode, window.format);
  }
  const Sizes kernel = per_axis(node, "ksize", window.rank, 1);
  if (node.flag("adaptive")) {
    if (mode == Pooling::Mode::Max) node.unsupported("with an adaptive maximum");
    return adaptive_pool(x, window, kernel, mode);
  }
  window.settle(x.type().shape, kernel);
  round_up(node, window, kernel);
  if (mode != Pooling::Mode::Max && !node.flag("exclusive", true))
    return inclusive_average(x, window, kernel);
  return Pooling::make(x, param_of(window, kernel, mode));
}

// The mask holds each maximum's offset in its own plane.
void max_pool_with_index(Node& node) {
  Window window(node, spatial_rank(node));
  const SymbolVar x = image_of(node, window);
  const bool is_global = node.flag("global_pooling");
  const Sizes kernel = is_global ? Sizes(window.rank, 1) : per_axis(node, "ksize", window.rank, 1);
  std::optional<Pooling::Param> param;
  if (is_global || node.flag("adaptive")) {
    node.set("Out", {adaptive_pool(x, window, kernel, Pooling::Mode::Max)});
    param = even_windows(x, window, kernel, Pooling::Mode::Max);
  } else {
    round_up(node, window, kernel);
    param = param_of(window, kernel, Pooling::Mode::Max);
    node.set("Out", {Pooling::make(x, *param)});
  }
  if (!node.wants("Mask")) return;
  if (!param) node.unsupported("with the mask of uneven windows");
  const SymbolVar plane = sizes_of(x, 2);
  const SymbolVar offsets = opr::arange(opr::reduce_prod(plane)).reshape(plane);
  node.set("Mask", {opr::MaxPoolingGather::make(
                       opr::broadcast_like(opr::Cast::make(offsets, DType::Int32), x), x, *param)});
}

}  // namespace

void add_pooling(ConverterTable& table) {
  table.add("pool2d", pool);
  table.add("pool3d", pool);
  table.entries["max_pool2d_with_index"] = max_pool_with_index;
  table.entries["max_pool3d_with_index"] = max_pool_with_index;
}

}  // namespace graft::serialization::paddle
