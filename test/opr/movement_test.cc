// The operators that move elements without computing with them.
#include "graft/opr/adjoints.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions movement_exemptions = {
    without_gradient("GetVarShape", "gives sizes"),
};

using namespace opr;
using Moving = GraphTest;

TEST(GetVarShape, ListsTheSizes) {
  check<1>([](Vars in) { return GetVarShape::make(in[0]); },
           [](Numbers in) {
             return Array({in[0].shape.ndim},
                          [&](const Index& i) { return static_cast<double>(in[0].shape[i[0]]); });
           })
      .run({{{2, 0, 4}}})
      .run({TensorShape{}})
      .run({TensorShape{5}});
}

TEST(Reshape, TakesAnotherTensorsShape) {
  check<2>([](Vars in) { return in[0].reshape(in[1].symshape()); },
           [](Numbers in) { return in[0].reshaped(in[1].shape); })
      .run({{{2, 6}, {3, 2, 2}}}, twice)
      .run({{{1, 1}, {}}}, twice)
      .run({{{0, 3}, {2, 0}}}, twice);
}

TEST(Reshape, CopiesZerosAndFillsInMinusOne) {
  check<1>([](Vars in) { return Reshape::make(in[0], TensorShape{0, -1}, {.zero_copies = true}); },
           [](Numbers in) {
             const TensorShape& shape = in[0].shape;
             return in[0].reshaped({shape[0], shape.product(1, shape.ndim)});
           })
      .run({{{2, 3, 4}}}, twice)
      .run({TensorShape{3}}, twice)
      .run({{{2, 0, 3}}}, twice);
}

TEST(Squeeze, DropsTheListedAxesOrAllOfSizeOne) {
  check_all<1, 2>(
      [](Vars in) -> SymbolVarArray {
        return {Squeeze::make(in[0], std::vector<int64_t>{-2}), Squeeze::make(in[0], SymbolVar())};
      },
      [](Numbers in) -> Arrays {
        const int64_t last = in[0].shape[2];
        return {in[0].reshaped({1, last}),
                in[0].reshaped(last == 1 ? TensorShape{} : TensorShape{last})};
      })
      .run({{{1, 1, 3}}}, twice)
      .run({{{1, 1, 1}}}, twice)
      .run({{{1, 1, 0}}}, twice);
}

TEST(Unsqueeze, CountsAxesInTheResult) {
  check<1>([](Vars in) { return Unsqueeze::make(in[0], {-1, 0}); },
           [](Numbers in) {
             TensorShape shape = {1};
             for (const int64_t size : in[0].shape) shape.push_back(size);
             shape.push_back(1);
             return in[0].reshaped(shape);
           })
      .run({{{2, 3}}}, twice)
      .run({TensorShape{}}, twice)
      .run({TensorShape{0}}, twice);
}

TEST(Transpose, PermutesAxes) {
  check<1>([](Vars in) { return Transpose::make(in[0], {-1, 0, 1}); },
           [](Numbers in) { return in[0].transposed({2, 0, 1}); })
      .run({{{2, 3, 4}}}, twice)
      .run({{{3, 2, 1}}}, twice)
      .run({{{2, 0, 3}}}, twice);
}

Array joined(Numbers parts, int axis) {
  int64_t total = 0;
  for (const Array& part : parts) total += part.shape[axis];
  return {with(parts[0].shape, axis, total), [&](Index i) {
            size_t part = 0;
            while (i[axis] >= parts[part].shape[axis]) i[axis] -= parts[part++].shape[axis];
            return parts[part][i];
          }};
}

TEST(Concat, JoinsPartsOfAnySize) {
  check<3>([](Vars in) { return Concat::make({in[0], in[1], in[2], in[1]}, -2); },
           [](Numbers in) { return joined({in[0], in[1], in[2], in[1]}, in[0].shape.ndim - 2); })
      .run({{{2, 1, 3}, {2, 2, 3}, {2, 3, 3}}}, twice)
      .run({{{0, 2}, {1, 2}, {2, 2}}}, twice)
      .run({{{3, 2}, {0, 2}, {0, 2}}}, twice)
      .run({{{0, 1, 2}, {0, 2, 2}, {0, 1, 2}}}, twice);
}

// `count` elements of one axis.
Array part_of(const Array& x, int64_t axis, int64_t first, int64_t count, int64_t step = 1) {
  return {with(x.shape, axis, count),
          [&](const Index& i) { return x[with(i, axis, first + i[axis] * step)]; }};
}

TEST(Split, CutsBySizes) {
  check_all<1, 3>([](Vars in) { return Split::make(in[0], 1, {2, -1, 1}); },
                  [](Numbers in) -> Arrays {
                    const int64_t size = in[0].shape[1];
                    return {part_of(in[0], 1, 0, 2), part_of(in[0], 1, 2, size - 3),
                            part_of(in[0], 1, size - 1, 1)};
                  })
      .run({{{2, 6, 2}}}, twice)
      .run({{{1, 5, 3}}}, twice)
      .run({{{2, 3}}}, twice)
      .run({{{0, 4}}}, twice);
}

TEST_F(Moving, AnEvenSplitLeavesLessForTheLastParts) {
  const SymbolVarArray parts = Split::make(input({5}, {1, 2, 3, 4, 5}), {}, {.count = 4});
  EXPECT_TRUE(gives(parts[1], {2}, {3, 4}));
  EXPECT_TRUE(gives(parts[2], {1}, {5}));
  EXPECT_TRUE(gives(parts[3], {0}, {}));
}

// NumPy's x[1:, ::-2].
SymbolVar strided_slice(SymbolVar x) { return Slice::make(x, {{0, 1}, {1, -1, INT64_MIN, -2}}); }

Array strided_part(const Array& x) {
  return part_of(part_of(x, 0, 1, x.shape[0] - 1), 1, x.shape[1] - 1, (x.shape[1] + 1) / 2, -2);
}

TEST(Slice, StepsBackward) {
  check<1>([](Vars in) { return strided_slice(in[0]); },
           [](Numbers in) { return strided_part(in[0]); })
      .run({{{3, 5, 2}}}, twice)
      .run({{{4, 1}}}, twice)
      .run({{{1, 4}}}, twice)
      .run({{{3, 0}}}, twice);
}

TEST(Slice, TakesBoundsFromAnotherShape) {
  check<2>(
      [](Vars in) { return Slice::make(in[0], integers(in[0].graph(), {1}), in[1].symshape()); },
      [](Numbers in) {
        const int64_t end = std::min(in[0].shape[0], in[1].shape[0]);
        return part_of(in[0], 0, 1, std::max<int64_t>(end - 1, 0));
      })
      .run({{{5, 2}, {3}}}, twice)
      .run({{{5, 2}, {9}}}, twice)
      .run({{{4}, {0}}}, twice);
}

TEST_F(Moving, ASliceFollowsBoundsThatAreData) {
  const SymbolVar x = input({5}, {1, 2, 3, 4, 5});
  const auto bound = [&](int32_t value) { return input(HostTensorND::of<int32_t>({1}, {value})); };
  EXPECT_TRUE(gives(Slice::make(x, bound(-4), bound(100), {}, bound(2)), {2}, {2, 4}));
  EXPECT_TRUE(gives(Slice::make(x, bound(100), bound(1), {}, bound(-1)), {3}, {5, 4, 3}));
  EXPECT_TRUE(gives(Slice::make(x, {{0, INT64_MAX, INT64_MIN, INT64_MIN}}), {1}, {5}));
}

TEST(Slice, BackwardIsItsTranspose) {
  check<2>(
      [](Vars in) {
        const SymbolVarArray inputs = strided_slice(in[1]).owner().inputs();
        return SliceBackward::make(in[0], in[1], {inputs.begin() + 1, inputs.end()});
      },
      [](Numbers in) { return adjoint(strided_part, in[1].shape, in[0]); })
      .run({{{2, 3, 2}, {3, 5, 2}}}, twice)
      .run({{{3, 1}, {4, 1}}}, twice)
      .run({{{0, 2}, {1, 4}}}, twice);
}

// Along axis 1 of a tensor of rank 3.
Array gathered(const Array& x, const Array& indices) {
  TensorShape shape = {x.shape[0]};
  for (const int64_t size : indices.shape) shape.push_back(size);
  shape.push_back(x.shape[2]);
  const Array flat({x.shape[0], indices.values.size(), x.shape[2]}, [&](const Index& i) {
    const auto index = static_cast<int64_t>(indices.values[i[1]]);
    return x[with(i, 1, index < 0 ? index + x.shape[1] : index)];
  });
  return flat.reshaped(shape);
}

TEST(Gather, PicksRepeatedAndNegativeIndices) {
  check<2>([](Vars in) { return Gather::make(in[0], in[1], -2); },
           [](Numbers in) { return gathered(in[0], in[1]); })
      .set_input_dtype(1, DType::Int32)
      .set_input_generator(1, generators::uniform(-3, 2))
      .run({{{2, 3, 2}, {2, 3}}}, twice)
      .run({{{1, 4, 3}, {}}}, twice)
      .run({{{2, 3, 1}, {0}}}, twice);
}

TEST(Gather, BackwardIsItsTranspose) {
  check<3>([](Vars in) { return GatherBackward::make(in[0], in[1], in[2], 1); },
           [](Numbers in) {
             return adjoint([&](const Array& x) { return gathered(x, in[1]); }, in[2].shape, in[0]);
           })
      .set_input_dtype(1, DType::Int64)
      .set_input_generator(1, generators::uniform(-3, 2))
      .run({{{2, 2, 3, 2}, {2, 3}, {2, 3, 2}}}, twice)
      .run({{{1, 3}, {}, {1, 4, 3}}}, twice)
      .run({{{2, 0, 1}, {0}, {2, 3, 1}}}, twice);
}

// Where position `i`, which may be outside an axis of `size`, reads from; -1 for the fill value.
int64_t source_of(Pad::Mode mode, int64_t i, int64_t size) {
  if (mode == Pad::Mode::Edge || (mode != Pad::Mode::Constant && size == 1)) {
    return std::clamp<int64_t>(i, 0, size - 1);
  }
  while (i < 0 || i >= size) {
    if (mode == Pad::Mode::Constant) return -1;
    if (mode == Pad::Mode::Wrap) i += i < 0 ? size : -size;
    if (mode == Pad::Mode::Reflect) i = i < 0 ? -i : 2 * (size - 1) - i;
  }
  return i;
}

// Crops the first element of axis 0, and extends the last axis by 3 and by 1.
Array padded(Pad::Mode mode, const Array& x, double fill) {
  const Array cropped = part_of(x, 0, 1, x.shape[0] - 1);
  const int last = x.shape.ndim - 1;
  return {with(cropped.shape, last, x.shape[last] + 4), [&](const Index& i) {
            const int64_t source = source_of(mode, i[last] - 3, x.shape[last]);
            return source < 0 ? fill : cropped[with(i, last, source)];
          }};
}

TEST(Pad, EveryModeAndItsTranspose) {
  const auto pads = [](Vars in) { return integers(in[0].graph(), {3, -1, 1, 0}); };
  const auto axes = [](Vars in) { return integers(in[0].graph(), {-1, 0}); };
  using enum dnn::Pad::Mode;
  for (const Pad::Mode mode : {Constant, Reflect, Edge, Wrap}) {
    SCOPED_TRACE(cat(mode));
    check<2>([&](Vars in) { return Pad::make(in[0], pads(in), in[1], axes(in), {mode}); },
             [&](Numbers in) { return padded(mode, in[0], in[1].values[0]); })
        .run({{{3, 2, 4}, {}}}, twice)
        .run({{{2, 2}, {1}}}, twice)
        .run({{{2, 1}, {}}}, twice)
        .run({{{1, 3}, {}}}, twice);
    const auto linear = [&](const Array& x) { return padded(mode, x, 0); };
    check<2>([&](Vars in) { return PadBackward::make(in[0], in[1], pads(in), axes(in), {mode}); },
             [&](Numbers in) { return adjoint(linear, in[1].shape, in[0]); })
        .run({{{2, 2, 8}, {3, 2, 4}}}, twice)
        .run({{{1, 6}, {2, 2}}}, twice)
        .run({{{0, 7}, {1, 3}}}, twice);
  }
}

TEST_F(Moving, PaddingNothingGivesTheFillValue) {
  EXPECT_TRUE(gives(Pad::make(input({0}, {}), {1, 1}, Pad::Mode::Constant, 7), {2}, {7, 7}));
  EXPECT_TRUE(gives(Pad::make(input({}, {3}), std::vector<int64_t>()), {}, {3}));
}

}  // namespace
}  // namespace graft::test
