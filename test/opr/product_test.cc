// Matrix products and convolutions.
#include <cmath>

#include "graft/opr/convolution.h"
#include "graft/opr/convolution_chain.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/matrix_mul.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;
using dnn::Activation;
using dnn::FilterFormat;
using dnn::Format;
using dnn::Padding;

Index swapped(Index index, bool swaps) {
  if (swaps) std::swap(index[index.ndim - 1], index[index.ndim - 2]);
  return index;
}

Array product(const Array& a, const Array& b, bool transpose_a = false, bool transpose_b = false) {
  const TensorShape left = swapped(a.shape, transpose_a);
  const TensorShape right = swapped(b.shape, transpose_b);
  return {broadcast_shape(with(left, -1, 1), with(right, -2, 1)), [&](const Index& i) {
            double sum = 0;
            for (int64_t k = 0; k < left[left.ndim - 1]; ++k) {
              sum +=
                  a[swapped(with(i, -1, k), transpose_a)] * b[swapped(with(i, -2, k), transpose_b)];
            }
            return sum;
          }};
}

TEST(MatrixMul, BroadcastsBatchesWithEitherSideTransposed) {
  const std::vector<std::array<TensorShape, 2>> runs = {
      {{{3, 4}, {4, 2}}}, {{{2, 1, 2, 3}, {3, 3, 1}}}, {{{4, 0}, {0, 4}}}, {{{0, 2, 3}, {3, 2}}}};
  for (const MatrixMul::Param param :
       {MatrixMul::Param{false, false}, {true, false}, {false, true}, {true, true}}) {
    auto checker = check<2>(
        [&](Vars in) { return MatrixMul::make(in[0], in[1], param); },
        [&](Numbers in) { return product(in[0], in[1], param.transpose_a, param.transpose_b); });
    for (const auto& [a, b] : runs) {
      checker.run({swapped(a, param.transpose_a), swapped(b, param.transpose_b)}, twice);
    }
  }
}

// The activation of y + bias + residual.
Array finished(const Array& y, const Array& bias, const Array& residual, Activation activation) {
  return {y.shape, [&](const Index& i) {
            const double sum = y[i] + bias[i] + residual[i];
            return activation == Activation::Sigmoid ? 1 / (1 + std::exp(-sum)) : sum;
          }};
}

TEST(MatrixMulBias, AddsBothBeforeTheActivation) {
  const MatrixMulBias::Param param{.transpose_b = true,
                                   .epilogue = {.activation = Activation::Sigmoid}};
  check<4>([&](Vars in) { return MatrixMulBias::make(in[0], in[1], in[2], in[3], param); },
           [](Numbers in) {
             return finished(product(in[0], in[1], false, true), in[2], in[3], Activation::Sigmoid);
           })
      .run({{{3, 4}, {2, 4}, {2}, {3, 2}}}, twice)
      .run({{{2, 1, 3}, {4, 3}, {4}, {2, 1, 4}}}, twice)
      .run({{{2, 0}, {3, 0}, {3}, {2, 3}}}, twice);
}

// A convolution with every list written out, and a shape in NCHW and one in OIHW for it.
struct Geometry {
  Convolution::Param param;
  TensorShape x;
  TensorShape filter;
};

std::vector<Geometry> geometries() {
  const Format nhwc = Format::NHWC;
  const Format nchw = Format::NCHW;
  const FilterFormat oihw = FilterFormat::OIHW;
  const FilterFormat hwio = FilterFormat::HWIO;
  return {
      {{nchw, oihw, {1, 1}, {1, 1}, Padding::EXPLICIT, {1, 0, 0, 2}, 1},
       {2, 2, 3, 3},
       {3, 2, 2, 3}},
      {{nhwc, hwio, {2, 1}, {1, 2}, Padding::SAME, {}, 2}, {1, 4, 4, 3}, {2, 2, 3, 2}},
      {{nhwc, oihw, {2, 2}, {1, 1}, Padding::VALID, {}, 1}, {1, 2, 5, 4}, {2, 2, 2, 2}},
      {{nchw, hwio, {1, 2}, {1, 1}, Padding::SAME_LOWER, {}, 3}, {1, 3, 3, 4}, {3, 1, 2, 3}},
      {{nchw, oihw, {3}, {2}, Padding::EXPLICIT, {2, 1}, 2}, {2, 2, 7}, {4, 1, 2}},
      {{nhwc, hwio, {1, 1, 2}, {1, 1, 1}, Padding::SAME, {}, 1}, {1, 1, 2, 2, 3}, {2, 1, 2, 1, 2}},
  };
}

Array as_stored(const Array& nchw, Format format) {
  return format == Format::NCHW ? nchw : nchw.transposed(channels_to_back(nchw.shape.ndim));
}

// The size of the result along spatial axis `s`, and the padding before it.
std::pair<int64_t, int64_t> placement(const Convolution::Param& param, int s, int64_t size,
                                      int64_t kernel) {
  const int64_t stride = param.strides[s];
  const int64_t extent = (kernel - 1) * param.dilations[s] + 1;
  if (param.padding == Padding::VALID) return {(size - extent) / stride + 1, 0};
  if (param.padding == Padding::EXPLICIT) {
    const int64_t total = param.pads[s] + param.pads[param.strides.size() + s];
    return {(size + total - extent) / stride + 1, param.pads[s]};
  }
  const int64_t count = (size + stride - 1) / stride;
  const int64_t total = std::max<int64_t>((count - 1) * stride + extent - size, 0);
  return {count, (total + (param.padding == Padding::SAME_LOWER ? 1 : 0)) / 2};
}

Array correlated(const Convolution::Param& param, const Array& x, const Array& filter) {
  TensorShape shape = with(x.shape, 1, filter.shape[0]);
  Index before = shape;
  for (int axis = 2; axis < shape.ndim; ++axis) {
    std::tie(shape[axis], before[axis]) =
        placement(param, axis - 2, x.shape[axis], filter.shape[axis]);
  }
  return {shape, [&](const Index& out) {
            const int64_t group = out[1] / (filter.shape[0] / param.groups);
            double sum = 0;
            for_each_index(with(filter.shape, 0, 1), [&](const Index& tap) {
              Index in = with(out, 1, group * filter.shape[1] + tap[1]);
              for (int axis = 2; axis < in.ndim; ++axis) {
                in[axis] = out[axis] * param.strides[axis - 2] +
                           tap[axis] * param.dilations[axis - 2] - before[axis];
                if (in[axis] < 0 || in[axis] >= x.shape[axis]) return;
              }
              sum += x[in] * filter[with(tap, 0, out[1])];
            });
            return sum;
          }};
}

// On tensors in the formats that `param` names.
Array convolved(const Convolution::Param& param, Array x, Array filter) {
  const int rank = x.shape.ndim;
  std::vector<int64_t> to_oihw = {rank - 1, rank - 2};
  for (int axis = 0; axis < rank - 2; ++axis) to_oihw.push_back(axis);
  if (param.format == Format::NHWC) x = x.transposed(channels_to_front(rank));
  if (param.filter_format == FilterFormat::HWIO) filter = filter.transposed(to_oihw);
  return as_stored(correlated(param, x, filter), param.format);
}

// Shapes as they are stored.
struct ConvolutionShapes {
  TensorShape x;
  TensorShape filter;
  TensorShape y;
};

// The geometry's own shapes, those of a wider image, and those of an empty batch.
std::vector<ConvolutionShapes> runs_of(const Geometry& geometry) {
  const auto& [param, x, oihw] = geometry;
  TensorShape hwio(std::span(oihw.begin() + 2, oihw.end()));
  hwio.push_back(oihw[1]);
  hwio.push_back(oihw[0]);
  const TensorShape filter = param.filter_format == FilterFormat::OIHW ? oihw : hwio;
  std::vector<ConvolutionShapes> runs;
  for (const TensorShape& shape : {x, with(x, -1, x[x.ndim - 1] + 1), with(x, 0, 0)}) {
    const Array image = as_stored(Array(shape), param.format);
    runs.push_back({image.shape, filter, convolved(param, image, Array(filter)).shape});
  }
  return runs;
}

void for_each_geometry(const std::function<void(const Convolution::Param&,
                                                const std::vector<ConvolutionShapes>&)>& visit) {
  for (const Geometry& geometry : geometries()) {
    SCOPED_TRACE(cat(to_attributes(geometry.param)));
    visit(geometry.param, runs_of(geometry));
  }
}

TEST(Convolution, TakesEveryFormatPaddingAndGrouping) {
  for_each_geometry(
      [](const Convolution::Param& param, const std::vector<ConvolutionShapes>& runs) {
        auto checker = check<2>([&](Vars in) { return Convolution::make(in[0], in[1], param); },
                                [&](Numbers in) { return convolved(param, in[0], in[1]); });
        for (const ConvolutionShapes& shapes : runs) checker.run({shapes.x, shapes.filter}, twice);
      });
}

TEST(Convolution, BackwardDataIsTheTransposeForTheInput) {
  for_each_geometry([](const Convolution::Param& param,
                       const std::vector<ConvolutionShapes>& runs) {
    auto checker =
        check<3>([&](Vars in) { return ConvolutionBackwardData::make(in[0], in[1], in[2], param); },
                 [&](Numbers in) {
                   return adjoint([&](const Array& x) { return convolved(param, x, in[0]); },
                                  in[2].shape, in[1]);
                 });
    for (const ConvolutionShapes& shapes : runs) checker.run({shapes.filter, shapes.y, shapes.x});
  });
}

TEST(Convolution, BackwardFilterIsTheTransposeForTheFilter) {
  for_each_geometry(
      [](const Convolution::Param& param, const std::vector<ConvolutionShapes>& runs) {
        auto checker = check<3>(
            [&](Vars in) { return ConvolutionBackwardFilter::make(in[0], in[1], in[2], param); },
            [&](Numbers in) {
              return adjoint([&](const Array& filter) { return convolved(param, in[0], filter); },
                             in[2].shape, in[1]);
            });
        for (const ConvolutionShapes& shapes : runs)
          checker.run({shapes.x, shapes.y, shapes.filter});
      });
}

// The bias in a shape that broadcasts along the channels of a result of `rank`.
Array spread(const Array& bias, Format format, int rank) {
  TensorShape shape = bias.shape;
  while (format == Format::NCHW && shape.ndim < rank - 1) shape.push_back(1);
  return bias.reshaped(shape);
}

TEST(ConvBias, AddsBothBeforeTheActivation) {
  for_each_geometry([](const Convolution::Param& conv, const std::vector<ConvolutionShapes>& runs) {
    const Activation activation = conv.groups == 2 ? Activation::Identity : Activation::Sigmoid;
    const ConvBias::Param param{conv, {.activation = activation}};
    auto checker =
        check<4>([&](Vars in) { return ConvBias::make(in[0], in[1], in[2], in[3], param); },
                 [&](Numbers in) {
                   return finished(convolved(conv, in[0], in[1]),
                                   spread(in[2], conv.format, in[0].shape.ndim), in[3], activation);
                 });
    for (const auto& [x, filter, y] : runs) {
      checker.run({x, filter, TensorShape{y[dnn::channel_axis(conv.format, y.ndim)]}, y});
    }
  });
}

TEST(TransposedConvBias, AddsBothBeforeTheActivation) {
  for_each_geometry([](const Convolution::Param& conv, const std::vector<ConvolutionShapes>& runs) {
    const TransposedConvBias::Param param{conv, {.activation = Activation::Sigmoid}};
    auto checker = check<4>(
        [&](Vars in) { return TransposedConvBias::make(in[0], in[1], in[2], in[3], param); },
        [&](Numbers in) {
          const auto forward = [&](const Array& x) { return convolved(conv, x, in[0]); };
          return finished(adjoint(forward, in[3].shape, in[1]),
                          spread(in[2], conv.format, in[3].shape.ndim), in[3], Activation::Sigmoid);
        });
    for (const auto& [x, filter, y] : runs) {
      checker.run({filter, y, TensorShape{x[dnn::channel_axis(conv.format, x.ndim)]}, x});
    }
  });
}

TEST(ConvolutionChain, AppliesItsLayersInTurn) {
  const Convolution::Param conv{Format::NHWC, FilterFormat::OIHW, {1, 1}, {1, 1}, Padding::SAME};
  const ConvolutionChain::Param param{
      Format::NCHW,
      {ConvBias::Param{conv, {.has_bias = true}}, dnn::ConvolutionChain::Gate{true},
       dnn::Pooling::Param{dnn::PoolingMode::Average, Format::NHWC, {2, 1}}}};
  check<4>([&](Vars in) { return ConvolutionChain::make({in[0], in[1], in[2], in[3]}, param); },
           [&](Numbers in) {
             const Array y = convolved(conv, as_stored(in[0], Format::NHWC), in[1]);
             return Array(with(y.shape, 1, y.shape[1] - 1), [&](const Index& i) {
               return ((y[i] + y[with(i, 1, i[1] + 1)]) / 2 + in[2][i]) * (in[3][i] + 1);
             });
           })
      .run({{{2, 2, 3, 3}, {3, 2, 3, 3}, {3}, {2, 1, 1, 3}}})
      .run({{{1, 1, 4, 1}, {2, 1, 2, 1}, {2}, {1, 1, 1, 2}}})
      .run({{{0, 2, 3, 3}, {3, 2, 3, 3}, {3}, {0, 1, 1, 3}}});
}

using Convolving = GraphTest;

TEST_F(Convolving, TheTransposedFormChoosesTheSmallestSize) {
  const SymbolVar filter = input({1, 1, 3}, {1, 10, 100});
  const SymbolVar y = input({1, 1, 2}, {1, 2});
  EXPECT_TRUE(gives(ConvolutionBackwardData::make(filter, y, {}, {.strides = {2}}), {1, 1, 5},
                    {1, 10, 102, 20, 200}));
}

TEST_F(Convolving, TheBiasAndTheResidualMayEachBeLeftOut) {
  const SymbolVar x = input({1, 1, 2}, {1, -2});
  const SymbolVar filter = input({1, 1, 1}, {3});
  const ConvBias::Param relu{.epilogue = {.activation = Activation::Relu}};
  EXPECT_TRUE(gives(ConvBias::make(x, filter, input({1}, {5}), {}, relu), {1, 1, 2}, {8, 0}));
  EXPECT_TRUE(gives(ConvBias::make(x, filter, {}, x), {1, 1, 2}, {4, -8}));
}

}  // namespace
}  // namespace graft::test
