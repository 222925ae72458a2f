// The operators that quantized graphs run on.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/io.h"
#include "graft/opr/quantized_elemwise.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions quantized_exemptions = {
    without_gradient("DynamicQuantize", "gives integers"),
    without_gradient("IntegerConvolution", "takes integers"),
    without_gradient("QuantizedConvolution", "takes integers"),
    without_gradient("QuantizedElemwise", "takes integers"),
    without_gradient("QuantizedMatrixMul", "takes integers"),
    without_gradient("QuantizedPooling", "takes integers"),
};

using namespace opr;

Arrays quantize_dynamically(const Array& x, bool per_row) {
  const TensorShape shape = per_row ? with(x.shape, -1, 1) : TensorShape{};
  Arrays results(3, Array(shape, [](const Index&) { return 0.0; }));
  results[0] = x;
  const size_t length = x.values.size() / shape.total_nr_elems();
  for (size_t row = 0; row < shape.total_nr_elems(); ++row) {
    const auto values = std::span(results[0].values).subspan(row * length, length);
    const auto low = static_cast<float>(std::min(0.0, std::ranges::min(values)));
    const auto high = static_cast<float>(std::max(0.0, std::ranges::max(values)));
    const float scale = (high - low) / 255;
    const float zero = std::nearbyint(-low / scale);
    for (double& value : values) {
      value = std::clamp(std::nearbyint(static_cast<float>(value) / scale) + zero, 0.0F, 255.0F);
    }
    results[1].values[row] = scale;
    results[2].values[row] = zero;
  }
  return results;
}

TEST(DynamicQuantize, SpansTheRangeOfTheTensorOrOfEachRow) {
  for (const bool per_row : {false, true}) {
    const auto build = [=](Vars in) {
      const auto [bytes, scale, zero] = DynamicQuantize::make(in[0], {per_row});
      return SymbolVarArray{bytes, scale, zero};
    };
    check_all<1, 3>(build, [=](Numbers in) { return quantize_dynamically(in[0], per_row); })
        .disable_grad_check()
        .run({TensorShape{2, 3, 37}})
        .run({TensorShape{5}})
        .run({TensorShape{4, 1}});
  }
}

// x [N, C, L] by a filter [O, C, K], with one place of padding at each end.
double convolution_sum(Numbers in, const Index& i) {
  double sum = 0;
  for_each_index({in[1].shape[1], in[1].shape[2]}, [&](const Index& j) {
    const int64_t place = i[2] + j[1] - 1;
    if (place < 0 || place >= in[0].shape[2]) return;
    sum += (in[0][{i[0], j[0], place}] - in[2].values[0]) *
           (in[1][{i[1], j[0], j[1]}] - in[3][{i[1]}]);
  });
  return sum;
}

TensorShape convolution_shape(Numbers in) {
  return {in[0].shape[0], in[1].shape[0], in[0].shape[2] + 3 - in[1].shape[2]};
}

template <class Checker>
Checker& with_bytes(Checker& checker, size_t count) {
  for (size_t i = 0; i < count; ++i)
    checker.set_input_dtype(i, i % 2 == 0 ? DType::Uint8 : DType::Int8);
  return checker.disable_grad_check();
}

double to_byte(double steps) { return std::clamp(std::nearbyint(steps) + 9, 0.0, 255.0); }

// Halves, with which float32 and the references round alike.
void halves(HostTensorND& tensor, Random& random) {
  generators::uniform(-4, 4)(tensor, random);
  for (float& value : std::span(tensor.ptr<float>(), tensor.size())) value = std::round(value) / 2;
}

using S = TensorShape;

TEST(IntegerConvolution, PadsWithTheZeroPoint) {
  auto checker = check<4>(
      [](Vars in) { return IntegerConvolution::make(in[0], in[1], in[2], in[3], {.pads = {1}}); },
      [](Numbers in) {
        return Array(convolution_shape(in), [&](const Index& i) { return convolution_sum(in, i); });
      });
  with_bytes(checker, 4)
      .run({S{2, 3, 7}, S{5, 3, 3}, S{}, S{5}})
      .run({S{1, 20, 1}, S{19, 20, 2}, S{1}, S{}})
      .run({S{0, 2, 4}, S{3, 2, 1}, S{}, S{3}});
}

TEST(QuantizedConvolution, AddsRoundsAndSaturates) {
  const dnn::IntegerEpilogue epilogue{.has_offsets = true,
                                      .output = {.has_residual = true,
                                                 .residual_zero = 3,
                                                 .residual_scale = 8,
                                                 .activation = dnn::Activation::Relu,
                                                 .dtype = DType::Uint8,
                                                 .factor = 0x1p-6F,
                                                 .zero = 9}};
  auto checker =
      check<7>([=](Vars in) { return QuantizedConvolution::make(in, {{.pads = {1}}, epilogue}); },
               [](Numbers in) {
                 return Array(convolution_shape(in), [&](const Index& i) {
                   const double v = (convolution_sum(in, i) + in[5][{i[1]}]) * in[4][{i[1]}];
                   return to_byte(std::max(v + (in[6][i] - 3) * 8, 0.0) / 64);
                 });
               });
  with_bytes(checker, 4)
      .set_input_generator(4, halves)
      .set_input_dtype(5, DType::Int32)
      .set_input_dtype(6, DType::Int8)
      .run({S{2, 3, 7}, S{5, 3, 3}, S{}, S{5}, S{5}, S{5}, S{2, 5, 7}})
      .run({S{1, 20, 1}, S{19, 20, 2}, S{1}, S{}, S{19}, S{19}, S{1, 19, 2}})
      .run({S{1, 1, 1}, S{1, 1, 3}, S{}, S{}, S{1}, S{1}, S{1, 1, 1}});
}

TEST(QuantizedMatrixMul, ScalesRowsAndColumns) {
  const auto reference = [](Numbers in) {
    return Array(with(in[0].shape, -1, in[1].shape[1]), [&](const Index& i) {
      double sum = 0;
      for (int64_t k = 0; k < in[1].shape[0]; ++k) {
        sum += (in[0][with(i, -1, k)] - in[2][i]) * (in[1][{k, i[i.ndim - 1]}] - in[3][i]);
      }
      return sum * in[4][i] * in[6][i] + in[5][i];
    });
  };
  auto checker = check<7>(
      [](Vars in) {
        return QuantizedMatrixMul::make(in, {.has_bias = true, .has_row_scales = true});
      },
      reference);
  with_bytes(checker, 4)
      .set_input_generator(5, halves)
      .run({S{2, 3, 5}, S{5, 4}, S{2, 3, 1}, S{4}, S{4}, S{4}, S{2, 3, 1}})
      .run({S{9, 40}, S{40, 33}, S{}, S{}, S{33}, S{33}, S{}})
      .run({S{2, 0}, S{0, 2}, S{}, S{}, S{2}, S{2}, S{2, 1}});
}

TEST(QuantizedElemwise, RoundsBeforeItAdds) {
  const QuantizedElemwise::Param param{5,
                                       0.25F,
                                       {.rounds = true,
                                        .low = 0,
                                        .high = 15,
                                        .step = 3,
                                        .has_residual = true,
                                        .residual_scale = 0.5F,
                                        .dtype = DType::Uint8,
                                        .zero = 9}};
  auto checker = check<2>([=](Vars in) { return QuantizedElemwise::make(in, param); },
                          [](Numbers in) {
                            return Array(in[0].shape, [&](const Index& i) {
                              const double v =
                                  std::clamp(std::nearbyint((in[0][i] - 5) / 4), 0.0, 15.0);
                              return to_byte(v * 3 + in[1][i] / 2);
                            });
                          });
  with_bytes(checker, 2).run({S{3, 37}, S{3, 37}}).run({S{}, S{}}).run({S{0}, S{0}});
}

TEST(QuantizedPooling, AveragesDistancesFromTheZeroPoint) {
  const QuantizedPooling::Param param{
      {.mode = dnn::PoolingMode::Average, .window = {2}, .pads = {1, 0}},
      {5, 3, {.dtype = DType::Uint8, .zero = 9}}};
  auto checker = check<1>([=](Vars in) { return QuantizedPooling::make(in[0], param); },
                          [](Numbers in) {
                            return Array(in[0].shape, [&](const Index& i) {
                              const double before = i[2] == 0 ? 0 : in[0][with(i, 2, i[2] - 1)] - 5;
                              return to_byte((before + in[0][i] - 5) / 2 * 3);
                            });
                          });
  with_bytes(checker, 1).run({S{2, 3, 5}}).run({S{1, 40, 2}}).run({S{1, 1, 1}});
}

using QuantizedErrors = GraphTest;

TEST_F(QuantizedErrors, NameWhatDoesNotFit) {
  const SymbolVar a = declared({3, 4}, DType::Uint8);
  const SymbolVar b = declared({4, 5}, DType::Uint8);
  const SymbolVar zero = declared({}, DType::Uint8);
  EXPECT_ERROR(IntegerMatrixMul::make(a, b, declared({4}, DType::Uint8), zero), "zero point",
               "[3, 1]");
  EXPECT_ERROR(QuantizedMatrixMul::make({a, b, zero, zero, declared({4})}, {}), "scales",
               "float32[5]");
  EXPECT_ERROR(QuantizedMatrixMul::make({a, b, zero, zero, declared({5})}, {.has_bias = true}),
               "6 inputs");
  EXPECT_ERROR(QuantizedElemwise::make({a, b}, {.output = {.has_residual = true}}), "residual",
               "[3, 4]");
  EXPECT_ERROR(QuantizedElemwise::make({a}, {.x_zero = -1}), "zero point", "-1");
  EXPECT_ERROR(QuantizedElemwise::make({a}, {.output = {.dtype = DType::Int32}}), "8-bit", "int32");
  EXPECT_ERROR(QuantizedPooling::make(a, {{.window = {2}}}), "average", "Max");
}

}  // namespace
}  // namespace graft::test
