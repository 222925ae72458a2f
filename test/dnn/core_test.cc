#include <gtest/gtest.h>

#include <cmath>

#include "graft/dnn/error.h"
#include "graft/dnn/layout.h"
#include "graft/dnn/window.h"

namespace graft {
namespace {

using Sizes = std::vector<int64_t>;

TEST(Half, Float16HasTheEncodingOfIeee754) {
  const std::vector<std::pair<double, uint16_t>> cases = {
      {1, 0x3c00},       {-2, 0xc000},   {65504, 0x7bff},   {0x1p-14, 0x0400},
      {0x1p-24, 0x0001}, {-0.0, 0x8000}, {INFINITY, 0x7c00}};
  for (const auto& [value, bits] : cases) {
    EXPECT_EQ(float16(value).bits, bits) << value;
    EXPECT_EQ(static_cast<float>(float16(value)), value);
  }
}

TEST(Half, RoundsOnceAndTiesToEven) {
  EXPECT_EQ(float16(1 + 0x1p-11).bits, 0x3c00);
  EXPECT_EQ(float16(1 + 0x3p-11).bits, 0x3c02);
  EXPECT_EQ(float16(1 + 0x1p-11 + 0x1p-40).bits, 0x3c01);  // A float would lose the last term.
  EXPECT_EQ(float16(0x1p-25).bits, 0);
  EXPECT_EQ(float16(65519).bits, 0x7bff);
  EXPECT_EQ(float16(65520).bits, 0x7c00);
  EXPECT_EQ(bfloat16(1 + 0x1p-8).bits, 0x3f80);
  EXPECT_EQ(bfloat16(1 + 0x3p-8).bits, 0x3f82);
  EXPECT_EQ(bfloat16(-1e300).bits, 0xff80);
}

template <class Half>
void expect_round_trips() {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = std::bit_cast<Half>(static_cast<uint16_t>(bits));
    ASSERT_TRUE(std::isnan(value) ? std::isnan(static_cast<float>(Half(value)))
                                  : Half(value).bits == bits)
        << bits;
  }
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  expect_round_trips<float16>();
  expect_round_trips<bfloat16>();
}

TEST(Text, JoinsEveryKindOfPiece) {
  EXPECT_EQ(cat("a", ' ', -3, ' ', uint8_t{7}, ' ', 0.1F, ' ', true), "a -3 7 0.1 true");
  EXPECT_EQ(cat(DType::BFloat16, TensorShape{2, 3}, std::vector<Sizes>{{1}, {}}),
            "bfloat16[2, 3][[1], []]");
}

TEST(Text, EscapesWhatATerminalWouldNotShow) {
  EXPECT_EQ(quote("größe/名"), "'größe/名'");
  EXPECT_EQ(printable("a\n\x1b[0m"), R"(a\x0a\x1b[0m)");
  EXPECT_EQ(printable("\xc0\x80"), R"(\xc0\x80)");          // Overlong.
  EXPECT_EQ(printable("\xe2\x82"), R"(\xe2\x82)");          // Cut short.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");  // A surrogate.
}

TEST(Error, ContextComesBeforeTheMessage) {
  Error error("bad");
  error.add_context("node");
  EXPECT_STREQ(error.what(), "node: bad");
}

TEST(Layout, ScalarsHaveOneElementAndEmptyTensorsNone) {
  EXPECT_EQ(TensorShape{}.total_nr_elems(), 1U);
  EXPECT_EQ(TensorShape(3, 0).total_nr_elems(), 0U);
  EXPECT_EQ(TensorLayout({2, 3}, DType::Float16).bytes(), 12U);
}

TEST(Layout, RefusesImpossibleShapes) {
  EXPECT_THROW(TensorLayout(TensorShape(2, -1)), Error);
  EXPECT_THROW(TensorLayout(TensorShape(int64_t{1} << 32, int64_t{1} << 32)), Error);
  EXPECT_THROW(TensorLayout(TensorShape(0, INT64_MAX, 2)), Error);
  EXPECT_THROW(TensorShape{Sizes(max_rank + 1, 1)}, Error);
}

TEST(Layout, AxesMayCountFromTheBack) {
  EXPECT_EQ(normalize_axis(-1, 3), 2);
  EXPECT_THROW(normalize_axis(3, 3), Error);
  EXPECT_THROW(normalize_axis(-4, 3), Error);
}

TEST(Layout, PermutesAndBroadcastsByStrides) {
  const TensorLayout layout({2, 1, 3});
  EXPECT_EQ(cat(layout.permuted(Sizes{2, 1, 0})), "float32[3, 1, 2] with strides [1, 3, 3]");
  EXPECT_TRUE(layout.permuted(Sizes{1, 0, 2}).is_contiguous());
  EXPECT_EQ(cat(layout.broadcast_to({5, 2, 4, 3})),
            "float32[5, 2, 4, 3] with strides [0, 3, 0, 1]");
  EXPECT_THROW(layout.permuted(Sizes{0, 0, 1}), Error);
  EXPECT_THROW(layout.broadcast_to({2, 1, 4}), Error);
}

TEST(Layout, AViewSlicesWithinItsBounds) {
  std::array<float, 6> data = {0, 1, 2, 3, 4, 5};
  const TensorView view{data.data(), TensorShape{2, 3}};
  const TensorView reversed = view.sliced(1, 2, 2, -2);
  EXPECT_EQ(reversed.ptr<float>(), &data[2]);
  EXPECT_EQ(cat(reversed.layout), "float32[2, 2] with strides [3, -2]");
  EXPECT_THROW(view.sliced(1, 1, 3), Error);
  EXPECT_THROW(view.sliced(1, 1, 3, INT64_MAX), Error);
  EXPECT_THROW(view.ptr<int32_t>(), Error);
}

Sizes pads_of(const dnn::WindowAxis& axis) { return {axis.pad_begin, axis.pad_end}; }

TEST(Window, SamePaddingPutsTheOddElementWhereAsked) {
  const dnn::WindowAxis axis{.kernel = 3, .stride = 2, .pad_begin = 5};
  EXPECT_EQ(pads_of(axis.resolved(dnn::Padding::SAME, 8)), (Sizes{0, 1}));
  EXPECT_EQ(pads_of(axis.resolved(dnn::Padding::SAME_LOWER, 8)), (Sizes{1, 0}));
  EXPECT_EQ(pads_of(axis.resolved(dnn::Padding::VALID, 8)), (Sizes{0, 0}));
  EXPECT_EQ(pads_of(axis.resolved(dnn::Padding::EXPLICIT, 8)), (Sizes{5, 0}));
  const dnn::WindowAxis dilated{.kernel = 3, .dilation = 2};
  EXPECT_EQ(pads_of(dilated.resolved(dnn::Padding::SAME, 22)), (Sizes{2, 2}));
}

TEST(Window, ListsHaveOneValueOrOneForEachAxisOrSide) {
  EXPECT_EQ(pads_of(dnn::window_axis(1, 2, 3, {}, {}, {7})), (Sizes{7, 7}));
  EXPECT_EQ(pads_of(dnn::window_axis(1, 2, 3, {}, {}, {1, 2})), (Sizes{2, 2}));
  EXPECT_EQ(pads_of(dnn::window_axis(1, 2, 3, {}, {}, {1, 2, 3, 4})), (Sizes{2, 4}));
  EXPECT_THROW(dnn::window_axis(0, 2, 3, {1, 1, 1}, {}, {}), Error);
  EXPECT_THROW(dnn::window_axis(0, 2, 3, {0}, {}, {}), Error);
  EXPECT_THROW(dnn::window_axis(0, 2, 3, {}, {}, {-1}), Error);
  EXPECT_THROW(dnn::window_axis(0, 2, 0, {}, {}, {}), Error);
}

}  // namespace
}  // namespace graft
