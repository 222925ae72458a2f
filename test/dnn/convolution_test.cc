#include "graft/dnn/convolution.h"

#include <gtest/gtest.h>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/window.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/random_epilogue.h"

namespace graft {
namespace {

using dnn::ConvBias;
using dnn::ConvolutionBackwardData;
using dnn::ConvolutionBackwardFilter;
using dnn::FilterFormat;
using dnn::Format;
using dnn::Padding;
using Sizes = std::vector<int64_t>;
using Names = std::vector<std::string>;

// A convolution by its sizes. The channel counts are those of one group.
struct Case {
  dnn::Convolution::Param param;
  int64_t batch;
  int64_t inputs;
  int64_t outputs;
  Sizes size;
  Sizes kernel;

  TensorShape image(int64_t channels, Sizes sizes) const {
    sizes.insert(param.format == Format::NCHW ? sizes.begin() : sizes.end(),
                 channels * param.groups);
    sizes.insert(sizes.begin(), batch);
    return TensorShape(sizes);
  }
  dnn::WindowAxis window(int axis) const {
    return dnn::window_axis(axis, static_cast<int>(size.size()), kernel[axis], param.strides,
                            param.dilations, param.pads);
  }
  TensorShape x() const { return image(inputs, size); }
  TensorShape y() const {
    Sizes sizes;
    for (int i = 0; i < std::ssize(size); ++i) {
      const dnn::WindowAxis w = window(i).resolved(param.padding, size[i]);
      sizes.push_back((size[i] + w.pad_begin + w.pad_end - w.extent()) / w.stride + 1);
    }
    return image(outputs, sizes);
  }
  TensorShape filter() const {
    Sizes sizes = kernel;
    if (param.filter_format == FilterFormat::OIHW) {
      sizes.insert(sizes.begin(), {outputs * param.groups, inputs});
    } else {
      sizes.insert(sizes.end(), {inputs, outputs * param.groups});
    }
    return TensorShape(sizes);
  }
};

Case random_case(Random& random, int rank, Format format) {
  Case c{.param = {.format = format,
                   .filter_format = coin(random) ? FilterFormat::OIHW : FilterFormat::HWIO,
                   .padding = coin(random) ? Padding::EXPLICIT
                                           : static_cast<Padding>(random.integer(1, 3)),
                   .groups = coin(random) ? 1 : random.integer(2, 3)},
         .batch = random.integer(1, 2),
         .inputs = random.integer(1, 20),
         .outputs = random.integer(1, 40)};
  for (int i = 0; i < rank; ++i) {
    c.kernel.push_back(random.integer(1, 4));
    c.param.strides.push_back(coin(random) ? 1 : random.integer(1, 3));
    c.param.dilations.push_back(coin(random) ? 1 : random.integer(1, 2));
    c.size.push_back((c.kernel[i] - 1) * c.param.dilations[i] + random.integer(1, 24 / rank));
    c.param.pads.insert(c.param.pads.end(), {random.integer(0, 2), random.integer(0, 2)});
  }
  return c;
}

void check_forward(const Case& c, Random& random, const Names& algorithms) {
  const dnn::Epilogue epilogue = random_epilogue(random);
  KernelChecker::of<ConvBias>({c.param, epilogue})
      .set_lasting({1})
      .expect_algorithms(algorithms)
      .run(with_epilogue_inputs({c.x(), c.filter()}, epilogue, c.outputs * c.param.groups, c.y()),
           {c.y()});
}

void check_gradients(const Case& c, const Names& for_data, const Names& for_filter) {
  KernelChecker::of<ConvolutionBackwardData>(c.param).expect_algorithms(for_data).run(
      {c.filter(), c.y()}, {c.x()});
  KernelChecker::of<ConvolutionBackwardFilter>(c.param)
      .expect_algorithms(for_filter)
      .run({c.x(), c.y()}, {c.filter()});
}

TEST(ConvolutionKernel, AlgorithmsAgreeOnAnyGeometry) {
  Random random(1);
  for (int i = 0; i < 18; ++i) {
    const Case c = random_case(random, i % 3 + 1, i % 2 == 0 ? Format::NCHW : Format::NHWC);
    check_forward(c, random, {"onednn"});
    check_gradients(c, {"onednn"}, {"onednn"});
  }
}

// `algorithms` serve the convolution, and its data gradient at stride 1.
void check_planar(const Case& c, Random& random, const Names& algorithms,
                  const Names& for_filter = {"gemm"}) {
  const bool has_unit_strides =
      std::ranges::all_of(c.param.strides, [](int64_t stride) { return stride == 1; });
  check_forward(c, random, algorithms);
  check_gradients(c, has_unit_strides ? algorithms : Names{"phases"}, for_filter);
}

TEST(ConvolutionKernel, GemmAgreesOnRaggedImages) {
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    Case c = random_case(random, i % 5 == 0 ? 1 : 2, Format::NHWC);
    if (i % 2 == 0) c.param.strides = {1};
    if (i % 4 == 1) c.inputs = random.integer(1, 4);
    if (i % 8 == 3) c.kernel.assign(c.kernel.size(), 1);
    check_planar(c, random, {"gemm"});
  }
}

TEST(ConvolutionKernel, PairedAgreesOnRaggedImages) {
  Random random(13);
  for (int i = 0; i < 10; ++i) {
    Case c = random_case(random, i % 5 == 0 ? 1 : 2, Format::NHWC);
    c.param.groups = 1;
    if (i % 2 == 0) c.inputs = random.integer(60, 130);
    check_forward(c, random, {"paired"});
  }
}

TEST(ConvolutionKernel, DepthwiseAgreesOnEveryWindow) {
  Random random(3);
  for (int i = 0; i < 30; ++i) {
    Case c = random_case(random, i % 6 == 0 ? 1 : 2, Format::NHWC);
    c.inputs = c.outputs = 1;
    c.param.groups = random.integer(2, 40);
    if (i % 3 != 0) {
      c.kernel.assign(2, 3 + i / 6 % 3 * 2);
      c.size = {random.integer(7, 12), random.integer(7, 20)};
      c.param.strides = {i % 2 + 1};
      c.param.dilations = {};
    }
    check_planar(c, random, {"depthwise"}, {"depthwise"});
  }
}

TEST(ConvolutionKernel, StridedDepthwiseDataGradientAgrees) {
  Random random(21);
  for (int i = 0; i < 16; ++i) {
    Case c = random_case(random, i % 4 == 0 ? 1 : 2, Format::NHWC);
    c.inputs = c.outputs = 1;
    c.param.groups = random.integer(2, 40);
    c.param.strides = {i % 3 == 0 ? 3 : 2};
    check_gradients(c, {"depthwise_gather"}, {"depthwise"});
  }
}

TEST(ConvolutionKernel, FilterGradientsOfInvertedResidualsAgree) {
  Random random(22);
  for (int64_t i = 0; i < 12; ++i) {
    Case c = random_case(random, 2, Format::NHWC);
    c.size = {random.integer(3, 9), random.integer(3, 70)};
    c.param.dilations = {};
    if (i % 3 == 0) {
      c.kernel = {1, 1};
      c.param = {.format = Format::NHWC, .filter_format = static_cast<dnn::FilterFormat>(i % 2)};
      c.inputs = 16 - i / 6;
      c.outputs = random.integer(17, 70);
      check_gradients(c, {}, {"gemm"});
    } else {
      c.kernel = {3, 3};
      c.inputs = c.outputs = 1;
      c.param.groups = random.integer(2, 40);
      check_gradients(c, {}, {"depthwise_3x3"});
    }
  }
}

TEST(ConvolutionKernel, SlidingDepthwiseAgreesAtEveryBorder) {
  Random random(8);
  for (int i = 0; i < 12; ++i) {
    Case c = random_case(random, 2, Format::NHWC);
    c.inputs = c.outputs = 1;
    c.param.groups = random.integer(2, 40);
    c.kernel = {3, 3};
    c.size = {random.integer(5, 8), random.integer(3, 40)};
    c.param.strides[1] = i % 2 + 1;
    c.param.dilations[1] = 1;
    check_planar(c, random, {"depthwise"}, {"depthwise"});
  }
}

TEST(ConvolutionKernel, WinogradAgreesOnPartialTiles) {
  Random random(4);
  for (int i = 0; i < 16; ++i) {
    Case c = random_case(random, 2, Format::NHWC);
    c.kernel = {3, 3};
    c.size = {random.integer(3, 14), random.integer(3, 14)};
    c.param.strides = c.param.dilations = {};
    c.param.groups = 1;
    if (i % 4 == 0) c.param.pads = {3, 0, 1, 4};  // The data gradient then crops.
    check_planar(c, random, {"winograd2", "winograd4", "winograd6", "row_winograd"}, {"winograd4"});
  }
}

TEST(ConvolutionKernel, StreamedWinogradAgreesOnFiltersThatChange) {
  Random random(23);
  const dnn::Convolution::Param same{.format = Format::NHWC, .padding = Padding::SAME};
  for (int i = 0; i < 4; ++i) {
    Case c{same,  2, random.integer(24, 90), random.integer(24, 90), {7, random.integer(3, 9)},
           {3, 3}};
    c.param.groups = 1 + i / 3;
    const dnn::Epilogue epilogue = random_epilogue(random);
    KernelChecker::of<ConvBias>({c.param, epilogue})
        .expect_algorithms({"winograd4_streamed"})
        .run(with_epilogue_inputs({c.x(), c.filter()}, epilogue, c.outputs * c.param.groups, c.y()),
             {c.y()});
    check_gradients(c, {"winograd4_streamed"}, {});
  }
}

TEST(ConvolutionKernel, WinogradAgreesWithGroupsDilationsAndFiveTaps) {
  Random random(9);
  for (int i = 0; i < 12; ++i) {
    Case c = random_case(random, 2, Format::NHWC);
    c.kernel.assign(2, i % 2 == 0 ? 3 : 5);
    c.param.strides = {};
    c.param.dilations = {i % 3 + 1};
    for (int64_t& size : c.size) size = c.window(0).extent() + random.integer(0, 14);
    check_forward(c, random,
                  i % 2 == 0 ? Names{"winograd2", "winograd4", "winograd6"} : Names{"winograd5x5"});
  }
}

TEST(ConvolutionKernel, DepthwiseAgreesOnSmallGroupsAndMultipliers) {
  Random random(10);
  const std::pair<int64_t, int64_t> groups[] = {{1, 2}, {1, 3}, {1, 8}, {2, 2}, {4, 4}, {2, 4}};
  for (int i = 0; i < 18; ++i) {
    Case c = random_case(random, i % 9 == 0 ? 1 : 2, Format::NHWC);
    std::tie(c.inputs, c.outputs) = groups[i % 6];
    c.param.groups = random.integer(16, 21);
    if (i >= 12)
      c = {{.format = Format::NHWC, .pads = {1}, .groups = c.param.groups},
           1,
           c.inputs,
           c.outputs,
           {4, random.integer(2, 40)},
           {3, 3}};
    check_forward(c, random, {"depthwise"});
  }
}

void check_transposed(const Case& c, Random& random, const Names& algorithms) {
  const dnn::Epilogue epilogue = random_epilogue(random);
  KernelChecker::of<dnn::TransposedConvBias>({c.param, epilogue})
      .set_lasting({0})
      .expect_algorithms(algorithms)
      .run(with_epilogue_inputs({c.filter(), c.y()}, epilogue, c.inputs * c.param.groups, c.x()),
           {c.x()});
}

TEST(ConvolutionKernel, TransposedAgreesWithAnyEpilogue) {
  Random random(11);
  for (int i = 0; i < 30; ++i) {
    Case c = random_case(random, i % 2 + 1, i % 5 == 0 ? Format::NCHW : Format::NHWC);
    const bool is_strided = i % 3 != 0;
    if (is_strided) c.param.strides[0] = random.integer(2, 3);
    if (!is_strided) c.param.strides = {};
    check_transposed(c, random, {i % 5 == 0 ? "via_nhwc" : (is_strided ? "phases" : "gemm")});
  }
}

TEST(ConvolutionKernel, MergedPhasesAgreeOnEveryCropping) {
  Random random(12);
  for (int i = 0; i < 20; ++i) {
    Case c = random_case(random, i % 4 == 0 ? 1 : 2, Format::NHWC);
    c.param.groups = 1;
    c.param.dilations = {};
    if (i % 3 == 0) c.inputs = 1;
    for (size_t axis = 0; axis < c.size.size(); ++axis) {
      c.param.strides[axis] = random.integer(axis == 0 ? 2 : 1, 3);
      c.kernel[axis] = c.param.strides[axis] * random.integer(1, 2);
      c.size[axis] = c.kernel[axis] + random.integer(0, 12);
    }
    check_transposed(c, random, {"merged_phases"});
  }
  check_transposed(
      {{.format = Format::NHWC, .strides = {2}, .pads = {1}}, 2, 20, 2, {60, 90}, {4, 4}}, random,
      {"merged_phases"});
}

TEST(ConvolutionKernel, RowWinogradAgreesOnEveryHeightStrideAndDilation) {
  Random random(6);
  for (int i = 0; i < 33; ++i) {
    Case c = random_case(random, i % 2 + 1, Format::NHWC);
    c.param.groups = 1;
    c.kernel[0] = i % 11 + 2;
    c.param.strides[0] = std::min<int64_t>(i / 11 + 1, c.kernel[0] - 1);
    c.param.dilations[0] = random.integer(1, 3);
    c.size[0] = c.window(0).extent() + random.integer(0, 30);
    if (i % 2 == 1) {
      c.inputs = random.integer(1, 5);
      c.param.strides[1] = std::min(c.param.strides[1], c.kernel[1]);
    }
    check_planar(c, random, {"row_winograd"});
  }
}

TEST(ConvolutionKernel, GemmAgreesOnVeryFewOutputChannels) {
  Random random(7);
  for (int i = 0; i < 8; ++i) {
    Case c = random_case(random, i % 2 + 1, Format::NHWC);
    c.inputs = random.integer(50, 90);
    c.outputs = i % 3 + 1;
    check_planar(c, random, {"gemm"});
  }
}

TEST(ConvolutionKernel, AlgorithmsAgreeBeyondOneCacheBlock) {
  Random random(5);
  const dnn::Convolution::Param same{.format = Format::NHWC, .padding = Padding::SAME};
  dnn::Convolution::Param strided = same;
  strided.strides = {2};
  check_planar({same, 3, 5, 7, {41, 30}, {3, 3}}, random, {"gemm", "winograd4"});
  check_planar({same, 1, 150, 130, {6, 5}, {3, 3}}, random, {"gemm", "winograd4"});
  check_planar({same, 1, 1100, 70, {5, 5}, {1, 1}}, random, {"gemm"});
  check_planar({same, 2, 6, 5, {700}, {7}}, random, {"gemm"});
  check_planar({strided, 2, 3, 24, {50, 45}, {7, 7}}, random, {"gemm"});
  strided.groups = 35;
  check_planar({strided, 2, 1, 1, {45, 50}, {3, 3}}, random, {"depthwise"}, {"depthwise"});
}

TEST(ConvolutionKernel, PackedFiltersServeEveryImageSize) {
  Case c{{.format = Format::NHWC}, 1, 8, 8, {9, 9}, {3, 3}};
  for (const char* algorithm : {"gemm", "winograd4", "row_winograd"}) {
    const auto format = [&](int64_t size, int threads) {
      c.size = {size, size};
      return dnn::make_kernel<ConvBias>({c.param}, {{c.x(), c.filter()}, {c.y()}, threads},
                                        {.preferred = {algorithm}})
          .packings.at(0)
          .format;
    };
    EXPECT_EQ(format(9, 1), format(200, 2));
  }
}

}  // namespace
}  // namespace graft
