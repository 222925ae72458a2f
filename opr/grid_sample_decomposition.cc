// The gradients of grid sampling as those of a gather with weights, which can be differentiated
// again. The number of spatial axes, r, need not be known.

#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/body_building.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/sampling.h"
#include "graft/opr/scatter.h"
#include "graft/opr/slice.h"

namespace graft::opr {
namespace {

using dnn::GridInterpolation;
using dnn::GridPadding;
using Mode = Elemwise::Mode;
using Axes = std::vector<int64_t>;

SymbolVar sizes_of(SymbolVar x, int64_t start, int64_t end = INT64_MAX) {
  return Slice::make(x.symshape(), {{.start = start, .end = end}});
}

SymbolVar product_of(SymbolVar sizes) { return reduce_prod(sizes, {0}, true); }

SymbolVar tap_weights(GridInterpolation interpolation, SymbolVar distances) {
  // Unlike `abs`, this has the kernel's slope at 0.
  const SymbolVar x = where(distances < 0, -distances, distances);
  if (interpolation == GridInterpolation::Linear) return 1 - x;
  constexpr double a = -0.75;
  return where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4));
}

// The pixels that stand at `indices`. With zeros for padding, those outside stay outside.
SymbolVar source_pixels(const GridSample::Param& param, SymbolVar indices, SymbolVar sizes) {
  if (param.padding == GridPadding::Zeros) return indices;
  if (param.padding == GridPadding::Border) return min(max(indices, 0), sizes - 1);
  const SymbolVar period = max((param.align_corners ? sizes - 1 : sizes) * 2, 1);
  const SymbolVar places = Elemwise::make({indices, period}, Mode::Mod);
  return where(places < sizes, places, period - places - (param.align_corners ? 0 : 1));
}

SymbolVar by_gathering(const GridSample::Param& param, SymbolVar x, SymbolVar grid) {
  ComputingGraph& graph = x.graph();
  const int reach = std::array{2, 1, 4}[static_cast<int>(param.interpolation)];
  // All of these are [r], in the order of a point's coordinates.
  const SymbolVar sizes = Slice::make(x.symshape(), {{.start = -1, .end = 1, .step = -1}});
  const SymbolVar rank = sizes.symshape();
  const SymbolVar axes = arange(rank);
  const SymbolVar strides =
      reduce_prod(where(axes < Unsqueeze::make(axes, Axes{1}), sizes, sizes.make_scalar(1)), {1});
  const SymbolVar extents = Cast::make(sizes, DType::Float64);

  // For P points with K taps each: [N, P, 1, r], and then [N, P, K, r].
  const SymbolVar nr_points = product_of(sizes_of(grid, 1, -1));
  const SymbolVar nr_taps = pow(reach, rank);
  const SymbolVar points =
      grid.reshape(Concat::make({sizes_of(grid, 0, 1), nr_points, integers(graph, {1}), rank}, 0));
  const SymbolVar places = clip(
      Cast::make(points, DType::Float64) * ((param.align_corners ? extents - 1 : extents) / 2) +
          (extents - 1) / 2,
      -0x1p40, 0x1p40);
  const SymbolVar steps = Elemwise::make(
      {Unsqueeze::make(arange(nr_taps), Axes{1}) / pow(reach, axes), axes.make_scalar(reach)},
      Mode::Mod);
  const SymbolVar nearest = Elemwise::make({places}, reach == 1 ? Mode::Round : Mode::Floor);
  const SymbolVar indices = Cast::make(nearest, DType::Int64) - reach / 4 + steps;

  // A tap outside reads a zero that follows the last pixel.
  const SymbolVar pixels = source_pixels(param, indices, sizes);
  const SymbolVar is_inside =
      reduce_min(Elemwise::make({pixels >= 0, pixels < sizes}, Mode::And), {3});
  const SymbolVar offsets = where(is_inside, reduce_sum(pixels * strides, {3}), product_of(sizes));
  const SymbolVar planes = sizes_of(x, 0, 2);
  const SymbolVar rows =
      Pad::make(x.reshape(Concat::make({planes, product_of(sizes)}, 0)), {0, 0, 0, 0, 0, 1});
  const SymbolVar all_offsets =
      offsets
          .reshape(Concat::make({sizes_of(x, 0, 1), integers(graph, {1}), nr_points * nr_taps}, 0))
          .broadcast(Concat::make({planes, nr_points * nr_taps}, 0));
  SymbolVar terms = GatherElements::make(rows, all_offsets, 2)
                        .reshape(Concat::make({planes, nr_points, nr_taps}, 0));
  if (reach > 1) {
    const SymbolVar weights = reduce_prod(
        tap_weights(param.interpolation, places - Cast::make(indices, DType::Float64)), {3});
    terms = terms * Unsqueeze::make(Cast::make(weights, x.dtype()), Axes{1});
  }
  return reduce_sum(terms, {3}).reshape(Concat::make({planes, sizes_of(grid, 1, -1)}, 0));
}

}  // namespace

SymbolVarArray GridSampleBackward::decompose(const SymbolVarArray& inputs) const {
  const DType dtype = inputs[0].dtype();
  const auto sample = [&](const SymbolVarArray& in) {
    const SymbolVar x = Cast::make(in[0], is_half(dtype) ? DType::Float32 : dtype);
    return SymbolVarArray{Cast::make(by_gathering(param(), x, in[1]), dtype)};
  };
  const SymbolVarArray gradients =
      partial_gradients(sample, {inputs[0], inputs[1]}, std::span(inputs).last(1), {0, 1});
  return {reshape_like(gradients[0], inputs[0]), reshape_like(gradients[1], inputs[1])};
}

}  // namespace graft::opr
