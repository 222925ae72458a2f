// The operators that rearrange, repeat, cut or pad.
#include <algorithm>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using opr::Transpose;

SymbolVar transpose(OnnxNode& node) {
  std::vector<int64_t> order = node.integers("perm");
  if (order.empty()) {
    order = axis_range(0, required_rank(node, node.input(0)));
    std::ranges::reverse(order);
  }
  return Transpose::make(node.input(0), order);
}

SymbolVar concat(OnnxNode& node) {
  const int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis");
  return opr::Concat::make(node.inputs(), axis);
}

SymbolVarArray split_tensor(OnnxNode& node) {
  const auto count = static_cast<int64_t>(node.nr_outputs());
  const opr::Split::Param param{node.integer("axis", 0), count};
  const int64_t declared = node.integer("num_outputs", count);
  GRAFT_CHECK(declared == count, "expected ", declared, " outputs by num_outputs, got ", count);
  const SymbolVar x = node.input(0);
  // At opset 1 the sizes had the type of the data.
  if (const SymbolVar sizes = integer_list(node, "split", 1); !is_absent(sizes)) {
    return opr::Split::make(x, opr::Cast::make(sizes, DType::Int64), param);
  }
  SymbolVarArray parts = opr::Split::make(x, {}, param);
  GRAFT_CHECK(node.opset() >= 18 || !differ(parts.front().type().shape, parts.back().type().shape),
              "expected an axis that divides into ", count, " equal parts, got ", x.type().shape);
  return parts;
}

SymbolVar slice(OnnxNode& node) {
  const SymbolVar starts = integer_list(node, "starts", 1);
  const SymbolVar ends = integer_list(node, "ends", 2);
  GRAFT_CHECK(starts && ends, "expected the starts and the ends, as attributes or as inputs");
  return opr::Slice::make(node.input(0), starts, ends, integer_list(node, "axes", 3),
                          node.optional_input(4));
}

SymbolVar pad(OnnxNode& node) {
  using Mode = opr::Pad::Mode;
  const auto mode = node.choice<Mode>("mode", {{"constant", Mode::Constant},
                                               {"reflect", Mode::Reflect},
                                               {"edge", Mode::Edge},
                                               {"wrap", Mode::Wrap}});
  const SymbolVar x = node.input(0);
  const SymbolVar pads =
      integer_list(node, node.opset() < 2 && node.has("paddings") ? "paddings" : "pads", 1);
  GRAFT_CHECK(pads, "expected the pads as an attribute or as input 1, got neither");
  const SymbolVar value =
      node.has("value") ? x.make_scalar(node.real("value")) : node.optional_input(2);
  return opr::Pad::make(x, pads, is_absent(value) ? SymbolVar() : value, node.optional_input(3),
                        {mode});
}

// Division truncates, so the odd element is cut from, or added to, the end.
SymbolVar center_crop_pad(OnnxNode& node) {
  const SymbolVar axes =
      node.has("axes") ? opr::integers(node.graph(), node.integers("axes")) : SymbolVar();
  const SymbolVar x = node.input(0);
  const SymbolVar sizes = axes ? opr::Gather::make(x.symshape(), axes) : x.symshape();
  const SymbolVar growth = opr::Cast::make(node.input(1), DType::Int64) - sizes;
  return opr::Pad::make(x, size_list(node.graph(), {growth / 2, growth - growth / 2}), {}, axes);
}

SymbolVar tile(OnnxNode& node) {
  SymbolVar x = node.input(0);
  const int rank = required_rank(node, x);
  const SymbolVar counts = opr::Cast::make(node.input(1), DType::Int64);
  if (node.opset() < 6 && node.optional_input(2)) {
    const SymbolVar axis = opr::Cast::make(node.input(2), DType::Int32);
    const auto index = static_cast<int64_t>(required_number(node, axis, "the axis"));
    return repeat_axis(x, normalize_axis(index, rank), rank, counts.reshape(TensorShape{1}));
  }
  GRAFT_CHECK(!differ(counts.type().shape, {rank}), "expected ", rank, " repeats for ",
              x.type().shape, ", got ", counts.type());
  const SymbolVar all = counts.type().shape.is_known() ? counts : counts.reshape(TensorShape{rank});
  for (int axis = rank - 1; axis >= 0; --axis) {
    const SymbolVar count = opr::Slice::make(all, {{.start = axis, .end = axis + 1}});
    const std::optional<HostTensorND> known = known_value(count);
    if (!known || known->to_vector<int64_t>()[0] != 1) x = repeat_axis(x, axis, rank, count);
  }
  return x;
}

// An image's sizes and the size of its blocks, each as a list of one number.
struct Blocks {
  explicit Blocks(OnnxNode& node) : x(node.input(0)) {
    const int64_t size = node.integer("blocksize");
    GRAFT_CHECK(size >= 1 && size <= INT32_MAX, "expected a positive blocksize, got ", size);
    expect_rank(x, 4, "the input");
    block = opr::integers(node.graph(), {size});
    n = size_of_axis(x, 0);
    c = size_of_axis(x, 1);
    h = size_of_axis(x, 2);
    w = size_of_axis(x, 3);
  }

  SymbolVar x, block, n, c, h, w;
};

SymbolVar depth_to_space(OnnxNode& node) {
  const bool blocks_first = node.choice<bool>("mode", {{"DCR", true}, {"CRD", false}});
  const auto [x, block, n, c, h, w] = Blocks(node);
  const SymbolVar depth = c / (block * block);
  const SymbolVar moved =
      blocks_first
          ? Transpose::make(reshape_to(x, {n, block, block, depth, h, w}), {0, 3, 4, 1, 5, 2})
          : Transpose::make(reshape_to(x, {n, depth, block, block, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape_to(moved, {n, depth, h * block, w * block});
}

SymbolVar space_to_depth(OnnxNode& node) {
  const auto [x, block, n, c, h, w] = Blocks(node);
  const SymbolVar cut = reshape_to(x, {n, c, h / block, block, w / block, block});
  return reshape_to(Transpose::make(cut, {0, 3, 5, 1, 2, 4}),
                    {n, c * block * block, h / block, w / block});
}

}  // namespace

void add_movement(ConverterTable& table) {
  table.add("CenterCropPad", center_crop_pad);
  table.add("Concat", concat);
  table.add("DepthToSpace", depth_to_space);
  table.add("Expand", [](OnnxNode& node) { return node.input(0).broadcast(node.input(1)); });
  table.add("Gather", [](OnnxNode& node) {
    return opr::Gather::make(node.input(0), node.input(1), node.integer("axis", 0));
  });
  table.add("Pad", pad);
  table.add("Slice", slice);
  table.add("SpaceToDepth", space_to_depth);
  table.add("Split", split_tensor);
  table.add("Tile", tile);
  table.add("Transpose", transpose);
}

}  // namespace graft::serialization::onnx
