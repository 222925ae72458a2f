// The integer kernels must give the reference's very bits, on every instruction set.
#include <gtest/gtest.h>

#include <cmath>

#include "graft/dnn/dynamic_quantize.h"
#include "graft/dnn/integer_convolution.h"
#include "graft/dnn/integer_matrix_mul.h"
#include "graft/dnn/quantize.h"
#include "graft/dnn/quantized_elemwise.h"
#include "graft/dnn/text.h"
#include "graft/dnn/window.h"
#include "graft/test/kernel_checker.h"

namespace graft::dnn {
namespace {

using generators::uniform;

class IntegerKernels : public testing::Test {
 protected:
  int64_t pick(int64_t low, int64_t high) {
    HostTensorND value(TensorShape{}, DType::Int64);
    uniform(static_cast<double>(low), static_cast<double>(high))(value, random_);
    return *value.ptr<int64_t>();
  }
  bool coin() { return pick(0, 1) == 1; }
  DType byte_type() { return coin() ? DType::Int8 : DType::Uint8; }
  int64_t byte_of(DType dtype) { return lowest_of_8_bit(dtype) + pick(0, 255); }
  static generators::Generator any_byte(DType dtype) {
    return uniform(lowest_of_8_bit(dtype), lowest_of_8_bit(dtype) + 255);
  }

  Requantization requantization() {
    const DType dtype = pick(0, 2) == 0 ? DType::Float32 : byte_type();
    return {.rounds = coin(),
            .low = -100,
            .high = 155,
            .step = 0.7F,
            .has_residual = coin(),
            .residual_zero = pick(0, 100),
            .residual_scale = 0.3F,
            .activation = static_cast<Activation>(pick(0, 2)),
            .alpha = -20.5F,
            .beta = 90.2F,
            .dtype = dtype,
            .factor = pick(0, 3) == 0 ? 1.3F : 1,
            .zero = is_8_bit(dtype) ? byte_of(dtype) : 0};
  }

  IntegerEpilogue epilogue() {
    if (pick(0, 3) == 0) return IntegerEpilogue::bare();
    if (pick(0, 2) == 0) {
      return {coin(),
              coin(),
              false,
              {.activation = Activation::Relu, .dtype = byte_type(), .zero = pick(0, 99)}};
    }
    return {coin(), coin(), coin(), requantization()};
  }

  // Draws the types and the zero points, and weights of a size that suits groups of each length.
  void check_product(KernelChecker checker, const IntegerEpilogue& e, const TensorShape& x,
                     const TensorShape& weights, const TensorShape& y, int64_t channels,
                     int64_t row_values) {
    const DType x_type = byte_type();
    const DType weight_type = byte_type();
    const double centre = lowest_of_8_bit(weight_type) + 128;
    const double size = 128 >> pick(0, 2);
    std::vector<TensorLayout> inputs{{x, x_type},
                                     {weights, weight_type},
                                     {{row_values}, x_type},
                                     {{coin() ? 1 : channels}, weight_type}};
    checker.set_generator(
        0, coin() ? any_byte(x_type)
                  : uniform(lowest_of_8_bit(x_type) + 250, lowest_of_8_bit(x_type) + 255));
    checker.set_generator(1, uniform(centre - size, centre + size - 1));
    checker.set_generator(2, any_byte(x_type));
    checker.set_generator(3, coin() ? any_byte(weight_type) : uniform(centre, centre));
    const auto add = [&](bool is_present, const TensorLayout& layout, double low, double high) {
      if (!is_present) return;
      checker.set_generator(inputs.size(), uniform(low, high));
      inputs.push_back(layout);
    };
    add(!e.is_bare(), TensorShape{channels}, 1e-4, 3e-3);
    add(e.has_offsets, {{channels}, DType::Int32}, -9999, 9999);
    add(e.has_bias, TensorShape{channels}, -50, 50);
    add(e.has_row_scales, TensorShape{row_values}, 0.5, 2);
    add(e.output.has_residual, {y, coin() ? byte_type() : DType::Float32}, 0, 127);
    checker.set_lasting({1}).set_tolerance({}).run(inputs, {{y, e.output.dtype}});
  }

  void check_convolution(Convolution::Param conv, const std::vector<int64_t>& image,
                         const std::vector<int64_t>& kernel, int64_t inputs, int64_t outputs,
                         std::vector<std::string> algorithms) {
    conv.format = pick(0, 3) == 0 ? Format::NCHW : Format::NHWC;
    conv.filter_format = coin() ? FilterFormat::OIHW : FilterFormat::HWIO;
    const int rank = static_cast<int>(image.size());
    std::vector<int64_t> x = image;
    std::vector<int64_t> y;
    for (int i = 0; i < rank; ++i) {
      const WindowAxis axis =
          window_axis(i, rank, kernel[i], conv.strides, conv.dilations, conv.pads);
      x[i] = std::max(x[i], axis.extent());
      y.push_back((x[i] + axis.pad_begin + axis.pad_end - axis.extent()) / axis.stride + 1);
    }
    const int64_t batch = pick(1, 2);
    const auto whole = [&](std::vector<int64_t> sizes, int64_t channels) {
      sizes.insert(conv.format == Format::NCHW ? sizes.begin() : sizes.end(),
                   channels * conv.groups);
      sizes.insert(sizes.begin(), batch);
      return TensorShape(sizes);
    };
    std::vector<int64_t> filter = kernel;
    if (conv.filter_format == FilterFormat::OIHW) {
      filter.insert(filter.begin(), {outputs * conv.groups, inputs});
    } else {
      filter.insert(filter.end(), {inputs, outputs * conv.groups});
    }
    const IntegerEpilogue e = epilogue();
    SCOPED_TRACE(cat(whole(x, inputs), " by ", filter));
    check_product(
        KernelChecker::of<IntegerConvolution>({conv, e}).expect_algorithms(std::move(algorithms)),
        e, whole(x, inputs), TensorShape(filter), whole(y, outputs), outputs * conv.groups, 1);
  }

  std::vector<int64_t> list(int64_t count, int64_t low, int64_t high) {
    std::vector<int64_t> values(count);
    for (int64_t& value : values) value = pick(low, high);
    return values;
  }
  Convolution::Param window(int64_t rank, int64_t groups) {
    return {.strides = list(rank, 1, 3),
            .dilations = list(rank, 1, coin() ? 1 : 3),
            .pads = list(2 * rank, 0, 3),
            .groups = groups};
  }

 private:
  Random random_{7};
};

TEST_F(IntegerKernels, MultiplyRaggedMatrices) {
  for (int i = 0; i < 40; ++i) {
    const int64_t m = i == 0 ? 300 : pick(1, coin() ? 3 : 40);
    const int64_t k = coin() ? 16 * pick(1, 12) : pick(1, 200);
    const int64_t n = coin() ? pick(1, 300) : 8 * pick(1, 20);
    const IntegerEpilogue e = epilogue();
    SCOPED_TRACE(cat(m, " by ", k, " by ", n));
    check_product(KernelChecker::of<IntegerMatrixMul>(e).expect_algorithms({"gemm", "dot"}), e,
                  {m, k}, {k, n}, {m, n}, n, coin() ? 1 : m);
  }
}

TEST_F(IntegerKernels, ConvolveOverAnyWindow) {
  for (int i = 0; i < 60; ++i) {
    const int64_t rank = pick(1, 3);
    const int64_t groups = coin() ? 1 : pick(2, 3);
    const bool is_pointwise = i % 6 == 0;
    check_convolution(is_pointwise ? Convolution::Param{.groups = groups} : window(rank, groups),
                      list(rank, 1, rank == 3 ? 4 : 12), list(rank, 1, is_pointwise ? 1 : 3),
                      coin() ? 4 * pick(1, 6) : pick(1, 20), pick(1, 70), {"gemm", "dot"});
  }
}

TEST_F(IntegerKernels, ConvolveEachChannel) {
  for (int i = 0; i < 40; ++i) {
    const int64_t rank = pick(0, 3) == 0 ? 1 : 2;
    check_convolution(window(rank, pick(1, 90)), list(rank, 1, 12), list(rank, 1, 5), 1, 1,
                      {"depthwise"});
  }
  for (const int64_t stride : {1, 2}) {
    check_convolution({.strides = {stride}, .pads = {1}, .groups = 136}, {9, 70}, {3, 3}, 1, 1,
                      {"depthwise"});
  }
}

TEST_F(IntegerKernels, ConvolveByWinograd) {
  for (int i = 0; i < 24; ++i) {
    check_convolution({.pads = list(4, 0, 2)}, list(2, 1, 18), {3, 3}, pick(1, 40), pick(1, 70),
                      {"winograd"});
  }
  check_convolution({.pads = {1}}, {21, 18}, {3, 3}, 131, 70, {"winograd"});
}

// Sums of 16 bits would saturate on all of these, and Winograd's would wrap on the deeper ones.
TEST_F(IntegerKernels, AreExactAtTheExtremes) {
  const auto full = HostTensorND::full;
  for (const int weight : {127, -128, 65, -64, 33, 17}) {
    for (const auto& [x, zero] : {std::pair{255, 0}, {0, 255}}) {
      const HostTensorND zeros[] = {full({1}, zero, DType::Uint8), full({1}, 0, DType::Int8)};
      for (const int depth : {2, 1024}) {
        KernelChecker::of<IntegerMatrixMul>(IntegerEpilogue::bare())
            .set_tolerance({})
            .run_known({full({7, depth}, x, DType::Uint8), full({depth, 5}, weight, DType::Int8),
                        zeros[0], zeros[1]},
                       {full({7, 5}, depth * (x - zero) * weight, DType::Int32)});
      }
      for (const int depth : {1, 227, 228, 500}) {
        KernelChecker::of<IntegerConvolution>({{.format = Format::NHWC}, IntegerEpilogue::bare()})
            .expect_algorithms({"winograd"})
            .set_tolerance({})
            .run_known({full({1, 7, 6, depth}, x, DType::Uint8),
                        full({1, depth, 3, 3}, weight, DType::Int8), zeros[0], zeros[1]},
                       {full({1, 5, 4, 1}, 9 * depth * (x - zero) * weight, DType::Int32)});
      }
    }
  }
}

// A few weights are too large for their group, some of them by more than one further group holds.
// The larger sizes fit only once the rows are shuffled.
TEST_F(IntegerKernels, SplitOffTheWeightsThatAGroupCannotHold) {
  for (const int size : {8, 24, 60, 72, 80, 100}) {
    const auto weights = [=](HostTensorND& tensor, Random& random) {
      uniform(-size, size)(tensor, random);
      for (int k = 0; k < 16; ++k) {
        tensor.ptr<int8_t>()[(32 + k) * 40 + 3] = 127;
        tensor.ptr<int8_t>()[(400 + k) * 40 + 39] = -128;
      }
    };
    KernelChecker::of<IntegerMatrixMul>(IntegerEpilogue::bare())
        .set_generator(0, uniform(240, 255))
        .set_generator(1, weights)
        .set_generator(3, uniform(0, 0))
        .set_tolerance({})
        .run({{{7, 1024}, DType::Uint8},
              {{1024, 40}, DType::Int8},
              {{1}, DType::Uint8},
              {{1}, DType::Int8}},
             {{{7, 40}, DType::Int32}});
  }
}

// Mixed signs make the transformed operands as large as they can be.
TEST_F(IntegerKernels, WinogradIsExactOnMixedExtremes) {
  const auto extremes = [](HostTensorND& tensor, Random& random) {
    uniform(0, 1)(tensor, random);
    for (int8_t& value : std::span(tensor.ptr<int8_t>(), tensor.size()))
      value = value == 0 ? -128 : 127;
  };
  const TensorLayout zero{{1}, DType::Int8};
  KernelChecker::of<IntegerConvolution>({{.format = Format::NHWC}, IntegerEpilogue::bare()})
      .set_generator(0, extremes)
      .set_generator(1, extremes)
      .set_tolerance({})
      .run({{{1, 10, 14, 260}, DType::Int8}, {{37, 260, 3, 3}, DType::Int8}, zero, zero},
           {{{1, 8, 12, 37}, DType::Int32}});
}

TEST_F(IntegerKernels, AddAndRescaleBytes) {
  for (int i = 0; i < 40; ++i) {
    const DType dtype = byte_type();
    const QuantizedElemwise::Param param{byte_of(dtype), coin() ? 0.5F : 1e9F, requantization()};
    const TensorShape shape{i == 0 ? 70001 : pick(1, 200)};
    std::vector<TensorLayout> inputs{{shape, dtype}};
    if (param.output.has_residual)
      inputs.emplace_back(shape, coin() ? byte_type() : DType::Float32);
    KernelChecker::of<QuantizedElemwise>(param)
        .expect_algorithms({"simd"})
        .set_generator(0, any_byte(dtype))
        .set_tolerance({})
        .run(inputs, {{shape, param.output.dtype}});
  }
}

TEST_F(IntegerKernels, ApplyEveryActivation) {
  for (size_t kind = 0; kind < enum_names(Activation()).size(); ++kind) {
    const Requantization output{
        .activation = static_cast<Activation>(kind), .alpha = 0.2F, .beta = 0.5F};
    KernelChecker::of<QuantizedElemwise>({3, 0.05F, output})
        .expect_algorithms({"simd"})
        .run({{{157}, DType::Int8}}, {TensorShape{157}});
  }
}

TEST_F(IntegerKernels, AverageBytes) {
  for (int i = 0; i < 30; ++i) {
    const DType dtype = byte_type();
    QuantizedPooling::Param param{
        {.mode = coin() ? PoolingMode::Average : PoolingMode::AverageExcludePadding,
         .format = coin() ? Format::NCHW : Format::NHWC,
         .window = list(2, 2, 4),
         .strides = list(2, 1, 2),
         .pads = list(4, 0, 1),
         .ceil_mode = coin()},
        {byte_of(dtype), 1, requantization()}};
    param.then.output.has_residual = false;
    const TensorShape x{2, pick(4, 9), pick(4, 9), pick(4, 80)};
    TensorShape y = x;
    for (int axis = 0; axis < 2; ++axis) {
      int64_t& size = y[spatial_axis(param.pooling.format, axis)];
      size = param.pooling.output_size(axis, size);
    }
    KernelChecker::of<QuantizedPooling>(param)
        .expect_algorithms({"simd"})
        .set_generator(0, any_byte(dtype))
        .set_tolerance({})
        .run({{x, dtype}}, {{y, param.then.output.dtype}});
  }
}

TEST_F(IntegerKernels, QuantizeAndDequantize) {
  const TensorShape x{3, 5, 1203};
  const std::pair<Quantize::Param, TensorShape> cases[] = {
      {{}, {1}}, {{.axis = 1}, {5}}, {{.axis = -1, .block_size = 401}, {3, 5, 3}}};
  for (const DType dtype : {DType::Int8, DType::Uint8}) {
    for (const auto& [param, scales] : cases) {
      auto checker = KernelChecker::of<Quantize>(param);
      checker.expect_algorithms({"simd"}).set_tolerance({}).set_generator(1, uniform(0.005, 0.02));
      checker.run({x, scales, {scales, dtype}}, {{x, dtype}});
      checker.run({{x, dtype}, scales, {scales, dtype}}, {x});
    }
  }
  KernelChecker::of<Quantize>().expect_algorithms({"simd"}).set_tolerance({}).run_known(
      {HostTensorND::of<float>({7}, {0.5, 1.5, -2.5, 1e30F, -1e30F, INFINITY, NAN}),
       HostTensorND::full({1}, 1), HostTensorND::full({1}, 5, DType::Int8)},
      {HostTensorND::of<int8_t>({7}, {5, 7, 3, 127, -128, 127, 0})});
}

TEST_F(IntegerKernels, QuantizeDynamically) {
  for (const bool per_row : {false, true}) {
    auto checker = KernelChecker::of<DynamicQuantize>({per_row});
    checker.expect_algorithms({"simd"}).set_tolerance({});
    for (const TensorShape& x : {TensorShape{1, 3}, TensorShape{5, 77}, TensorShape{99, 1001}}) {
      const TensorShape ranges = per_row ? TensorShape{x[0], 1} : TensorShape{};
      checker.run({x}, {{x, DType::Uint8}, ranges, {ranges, DType::Uint8}});
    }
  }
  KernelChecker::of<DynamicQuantize>({true}).set_tolerance({}).run_known(
      {HostTensorND::of<float>({3, 2}, {0, 0, -10, 500, -255, -51})},
      {HostTensorND::of<uint8_t>({3, 2}, {0, 0, 0, 255, 0, 204}),
       HostTensorND::of<float>({3, 1}, {1, 2, 1}), HostTensorND::of<uint8_t>({3, 1}, {0, 5, 255})});
}

}  // namespace
}  // namespace graft::dnn
