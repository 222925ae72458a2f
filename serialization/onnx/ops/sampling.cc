// The operators that read images, or write them, at computed places.
#include "graft/opr/sampling.h"

#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"
#include "graft/serialization/onnx/ops/sliding_windows.h"

namespace graft::serialization::onnx {
namespace {

using dnn::RegionMode;
using opr::Cast;
using opr::ScatterElements;
using opr::Transpose;

int list_length(const OnnxNode& node, SymbolVar list) {
  const Dim length = list.type().shape.with_rank(1, "a list of sizes")[0];
  if (!length.is_known()) node.unsupported("with a number of axes that varies");
  return static_cast<int>(std::min<int64_t>(length.value(), max_rank));
}

SymbolVar grid_sample(OnnxNode& node) {
  using Mode = dnn::GridInterpolation;
  using Padding = dnn::GridPadding;
  const opr::GridSample::Param param{
      node.choice<Mode>("mode", {{"linear", Mode::Linear},
                                 {"bilinear", Mode::Linear},
                                 {"nearest", Mode::Nearest},
                                 {"cubic", Mode::Cubic},
                                 {"bicubic", Mode::Cubic}}),
      node.choice<Padding>("padding_mode", {{"zeros", Padding::Zeros},
                                            {"border", Padding::Border},
                                            {"reflection", Padding::Reflection}}),
      node.flag("align_corners")};
  const SymbolVar x = node.input(0);
  const SymbolVar real = is_floating(x.dtype()) ? widened(x) : Cast::make(x, DType::Float64);
  return Cast::make(opr::GridSample::make(real, Cast::make(node.input(1), real.dtype()), param),
                    x.dtype());
}

SymbolVar affine_grid(OnnxNode& node) {
  const bool align_corners = node.flag("align_corners");
  const SymbolVar theta = widened(node.input(0));
  const int rank = list_length(node, node.input(1)) - 2;
  GRAFT_CHECK(rank >= 1 && !differ(theta.type().shape, {Dim(), rank, rank + 1}),
              "expected a theta of shape [?, ", rank, ", ", rank + 1, "], got ", theta.type());
  const auto column = [&](int i) {
    return opr::Unsqueeze::make(opr::Gather::make(theta, node.input(1).make_scalar(i), 2),
                                axis_range(1, rank + 1));
  };
  SymbolVar grid = column(rank);
  for (int i = 0; i < rank; ++i) {
    const SymbolVar size = Cast::make(element_at(node.input(1), rank + 1 - i), theta.dtype());
    const SymbolVar places =
        (2 * opr::arange(size) - (size - 1)) / (align_corners ? opr::max(size - 1, 1) : size);
    grid = grid + with_trailing_axes(places, i + 1) * column(i);
  }
  return Cast::make(grid, node.input(0).dtype());
}

SymbolVar roi_align(OnnxNode& node) {
  constexpr std::string_view placement = "coordinate_transformation_mode";
  const opr::RegionPooling::Param param{
      node.choice<RegionMode>("mode",
                              {{"avg", RegionMode::Average}, {"max", RegionMode::LargestTerm}}),
      node.integer("output_height", 1),
      node.integer("output_width", 1),
      node.real("spatial_scale", 1),
      node.integer("sampling_ratio", 0),
      (node.opset() >= 16 || node.has(placement)) &&
          node.choice<bool>(placement, {{"half_pixel", true}, {"output_half_pixel", false}})};
  return opr::RegionPooling::make(node.input(0), node.input(1),
                                  Cast::make(node.input(2), DType::Int64), param);
}

SymbolVar max_roi_pool(OnnxNode& node) {
  const std::vector<int64_t> size = node.integers("pooled_shape");
  const float scale = node.real("spatial_scale", 1);
  GRAFT_CHECK(size.size() == 2, "expected a pooled_shape of two sizes, got ", size);
  const SymbolVarArray parts = opr::Split::make(node.input(1), 1, {1, 4});
  return opr::RegionPooling::make(node.input(0), parts[1],
                                  Cast::make(parts[0].flatten(), DType::Int64),
                                  {RegionMode::LargestPixel, size[0], size[1], scale});
}

// By the test data, the indices count in the shape that the window implies, and an "output_shape"
// extends that at the end.
SymbolVar max_unpool(OnnxNode& node) {
  const std::vector<int64_t> kernel = node.integers("kernel_shape");
  const std::vector<int64_t> strides = node.integers("strides");
  const std::vector<int64_t> pads = node.integers("pads");
  const int rank = static_cast<int>(kernel.size());
  const SymbolVar x = node.input(0);
  expect_rank(x, rank + 2, "the input");
  std::vector<SizePart> sizes = {sizes_of(x, 0, 2)};
  for (int i = 0; i < rank; ++i) {
    const dnn::WindowAxis axis = dnn::window_axis(i, rank, kernel[i], strides, {}, pads);
    sizes.emplace_back((size_of_axis(x, 2 + i) - 1) * axis.stride + kernel[i] - axis.pad_begin -
                       axis.pad_end);
  }
  const SymbolVar shape = size_list(node.graph(), sizes);
  const SymbolVar zeros = x.make_scalar(0).broadcast(shape).flatten();
  const SymbolVar y =
      ScatterElements::make(zeros, node.input(1).flatten(), x.flatten()).reshape(shape);
  const SymbolVar wanted = node.optional_input(2);
  return wanted ? opr::Pad::make(y, size_list(node.graph(), {shape * 0, wanted - shape})) : y;
}

SymbolVar col2im(OnnxNode& node) {
  const SymbolVar x = node.input(0);
  const int rank = list_length(node, node.input(1));
  const SlidingWindows windows(node, rank, node.input(1), node.input(2));
  const SymbolVar offsets = Transpose::make(windows.offsets(), {1, 0});
  const SymbolVar planes =
      size_list(node.graph(), {size_of_axis(x, 0), size_of_axis(x, 1) / size_of_axis(offsets, 0)});
  const SymbolVar zeros = x.make_scalar(0).broadcast(
      size_list(node.graph(), {planes, opr::reduce_prod(windows.padded(), {0}, true)}));
  const SymbolVar sums = ScatterElements::make(zeros, offsets.flatten(),
                                               reshape_to(x, {planes, size_product(offsets, 0)}),
                                               {2, ScatterElements::Mode::Add});
  return opr::Pad::make(reshape_to(sums, {planes, windows.padded()}), 0 - windows.pads(), {},
                        opr::integers(node.graph(), axis_range(2, rank + 2)));
}

// The grid [image and offset group, tap and window, 1..., coordinate] of a deformed convolution.
// It is float64, since a float32 between -1 and 1 would miss a pixel's centre.
SymbolVar deformed_grid(SymbolVar x, SymbolVar shifts, const SlidingWindows& windows, int rank) {
  SymbolVarArray coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const SymbolVar regular =
        Transpose::make(windows.places(axis), {1, 0}) - element_at(windows.pads(), axis);
    const SymbolVar places =
        Cast::make(opr::Gather::make(shifts, regular.make_scalar(axis), 2), DType::Float64) +
        Cast::make(regular, DType::Float64);
    const SymbolVar relative =
        (2 * places + 1) / Cast::make(size_of_axis(x, 2 + axis), DType::Float64) - 1;
    coordinates.push_back(with_trailing_axes(as_matrix(relative, 1), rank));
  }
  return opr::Concat::make(coordinates, -1);
}

SymbolVar deformed_convolution(OnnxNode& node) {
  const int64_t groups = node.integer("group", 1);
  const int64_t offset_groups = node.integer("offset_group", 1);
  GRAFT_CHECK(groups >= 1 && offset_groups >= 1, "expected at least one group, got ", groups,
              " and ", offset_groups);
  filter_shape(node, node.input(1));
  const SymbolVar x = widened(node.input(0));
  const SymbolVar filter = widened(node.input(1));
  const int rank = required_rank(node, filter) - 2;
  const SlidingWindows windows(node, rank, sizes_of(x, 2), sizes_of(filter, 2));
  const SymbolVar images = size_of_axis(x, 0) * offset_groups;
  const SymbolVar channels = size_of_axis(x, 1) / offset_groups;
  const SymbolVar taps = size_product(filter, 2);
  const SymbolVar count = opr::reduce_prod(windows.counts(), {0}, true);
  const SymbolVar grid = deformed_grid(
      x, reshape_to(widened(node.input(2)), {images, taps, rank, count}), windows, rank);
  const SymbolVar groups_of_x = reshape_to(x, {images, channels, sizes_of(x, 2)});
  const SymbolVar samples = opr::GridSample::make(Cast::make(groups_of_x, DType::Float64), grid);
  SymbolVar columns = reshape_to(Cast::make(samples, x.dtype()), {images, channels, taps, count});
  if (const SymbolVar mask = node.optional_input(4))
    columns = columns * reshape_to(widened(mask), {images, 1, taps, count});
  const SymbolVar depth = size_product(filter, 1);
  const SymbolVar products =
      opr::MatrixMul::make(reshape_to(filter, {groups, size_of_axis(filter, 0) / groups, depth}),
                           reshape_to(columns, {size_of_axis(x, 0), groups, depth, count}));
  SymbolVar y =
      reshape_to(products, {size_of_axis(x, 0), size_of_axis(filter, 0), windows.counts()});
  if (const SymbolVar bias = node.optional_input(3))
    y = y + with_trailing_axes(widened(bias), rank);
  return Cast::make(y, node.input(0).dtype());
}

}  // namespace

void add_sampling(ConverterTable& table) {
  table.add("AffineGrid", affine_grid);
  table.add("Col2Im", col2im);
  table.add("DeformConv", deformed_convolution);
  table.add("GridSample", grid_sample);
  table.add("MaxRoiPool", max_roi_pool);
  table.add("MaxUnpool", max_unpool);
  table.add("RoiAlign", roi_align);
}

}  // namespace graft::serialization::onnx
