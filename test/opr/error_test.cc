// Bad arguments to `make`, and bad data in a run, say what was expected and what came.
#include <cmath>

#include "graft/opr/add.h"
#include "graft/opr/add_update.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;
using Refused = GraphTest;

TEST_F(Refused, MismatchedShapesNameTheNode) {
  const SymbolVar a = input(HostTensorND::zeros({2, 3}));
  const SymbolVar b = input(HostTensorND::zeros({2, 4}));
  EXPECT_ERROR(Add::make(a, b, {}, "sum"), "Add 'sum'", "[2, 3]", "[2, 4]");
  EXPECT_ERROR(a * b, "Mul", "broadcast", "[2, 3]", "[2, 4]");
  EXPECT_ERROR(MatrixMul::make(a, b), "expected 3 rows", "[2, 3] times [2, 4]");
  EXPECT_ERROR(Concat::make({a, b}, 0), "differ only on axis 0", "[2, 3]", "[2, 4]");
  EXPECT_ERROR(SumLike::make(a, b), "[2, 3]", "[2, 4]");
}

TEST_F(Refused, WrongTypes) {
  const SymbolVar real = declared({2});
  const SymbolVar whole = declared({2}, DType::Int32);
  EXPECT_ERROR(real + whole, "float32[2]", "int32[2]");
  EXPECT_ERROR(exp(whole), "Exp", "int32");
  EXPECT_ERROR(whole * 0.5, "int32", "0.5");
  EXPECT_ERROR(where(real, real, real), "bool condition", "float32[2]");
  EXPECT_ERROR(Softmax::make(whole), "floating-point", "int32[2]");
  EXPECT_ERROR(Gather::make(real, real), "int32 or int64", "float32[2]");
  EXPECT_ERROR(real.reshape(real), "integers", "float32[2]");
  EXPECT_ERROR(Slice::make(real, real, whole), "the starts", "float32[2]");
  EXPECT_ERROR(Pad::make(real, whole, whole), "fill value", "int32[2]");
}

TEST_F(Refused, WrongInputs) {
  const SymbolVar x = declared({2});
  ComputingGraph other;
  EXPECT_ERROR(x + scalar(other, 1), "another graph");
  EXPECT_ERROR(Add::make(x, {}), "input 1", "null");
  EXPECT_ERROR(Concat::make({}, 0), "Concat", "none");
  EXPECT_ERROR(Elemwise::make({x}, Elemwise::Mode::Mul), "expected 2 inputs, got 1");
  EXPECT_ERROR(AddUpdate::make(x, x), "expected a parameter");
  EXPECT_ERROR(Host2DeviceCopy::make(graph(), nullptr), "null");
}

TEST_F(Refused, BadAxes) {
  const SymbolVar x = declared({2, 3});
  EXPECT_ERROR(reduce_sum(x, {2}), "ReduceSum", "axis 2");
  EXPECT_ERROR(reduce_sum(x, {1, -1}), "distinct", "[1, -1]");
  EXPECT_ERROR(Softmax::make(x, {.axis = -3}), "axis -3");
  EXPECT_ERROR(Transpose::make(x, {0, 0}), "no permutation");
  EXPECT_ERROR(Transpose::make(x, {0, 2, 1}), "rank 3", "[2, 3]");
  EXPECT_ERROR(Squeeze::make(x, list({1})), "size 1 on axis 1", "[2, 3]");
  EXPECT_ERROR(ArgReduce::make(declared({2, 0}), {.axis = 1}), "ArgMax", "empty");
}

TEST_F(Refused, BadSizes) {
  const SymbolVar x = declared({2, 3});
  EXPECT_ERROR(x.reshape({4, 2}), "6 elements", "[4, 2]");
  EXPECT_ERROR(x.reshape({4, -1}), "6 elements", "[4, -1]");
  EXPECT_ERROR(x.reshape({-1, -1}), "at most one -1");
  EXPECT_ERROR(x.reshape({-2, -3}), "negative");
  EXPECT_ERROR(x.broadcast({3, 3}), "[2, 3]", "[3, 3]");
  EXPECT_ERROR(Split::make(x, 1, {1, 1}), "add up to 3", "[1, 1]");
  EXPECT_ERROR(Split::make(x, 1, {INT64_MAX, INT64_MAX, 5}), "add up to 3");
  EXPECT_ERROR(Split::make(x, {}, {.count = int64_t{1} << 40}), "parts");
  EXPECT_ERROR(Slice::make(x, {{.step = 0}}), "steps other than 0");
  EXPECT_ERROR(Gather::make(x, list({-3})), "index -3", "[2, 3]");
  EXPECT_ERROR(Pad::make(x, {1, 1}), "two pads", "[1, 1]");
  EXPECT_ERROR(Pad::make(x, {0, -2, 0, -2}), "crop more than axis 1");
  EXPECT_ERROR(Pad::make(x, {0, -3, 0, 1}, Pad::Mode::Edge), "needs elements");
}

TEST_F(Refused, BadConvolutions) {
  const SymbolVar x = declared({1, 4, 5, 5});
  const SymbolVar filter = declared({6, 4, 3, 3});
  EXPECT_ERROR(Convolution::make(x, declared({6, 3, 3, 3})), "expected 3 channels", "[1, 4, 5, 5]");
  EXPECT_ERROR(Convolution::make(x, declared({6, 4, 7, 3})), "at least 7", "[1, 4, 5, 5]");
  EXPECT_ERROR(Convolution::make(x, declared({6, 4, 3})), "rank 3", "[1, 4, 5, 5]");
  EXPECT_ERROR(Convolution::make(x, filter, {.strides = {0}}), "strides", "[0]");
  EXPECT_ERROR(Convolution::make(x, filter, {.groups = 4}), "4 groups", "[6, 4, 3, 3]");
  EXPECT_ERROR(ConvBias::make(x, filter, declared({4})), "bias of shape [6]", "[4]");
  EXPECT_ERROR(ConvBias::make(x, filter, {}, x), "residual of shape [1, 6, 3, 3]");
  EXPECT_ERROR(ConvolutionBackwardFilter::make(x, x, filter), "[1, 6, 3, 3]", "[1, 4, 5, 5]");
}

TEST_F(Refused, BadLayers) {
  const SymbolVar x = declared({1, 4, 5, 5});
  const SymbolVar four = declared({4});
  EXPECT_ERROR(Pooling::make(x, {}), "one to three sizes");
  EXPECT_ERROR(Pooling::make(x, {.window = {2}}), "rank 3", "[1, 4, 5, 5]");
  EXPECT_ERROR(Pooling::make(x, {.window = {6, 6}}), "spans 6", "5");
  EXPECT_ERROR(Pooling::make(declared({1, 1, 0}), {.window = {1}, .pads = {1}}), "not empty");
  EXPECT_ERROR(PoolingBackward::make(x, x, {.window = {2, 2}}), "[1, 4, 4, 4]", "[1, 4, 5, 5]");
  EXPECT_ERROR(global_pooling(four, Pooling::Mode::Max), "rank 3 or more", "[4]");
  EXPECT_ERROR(BatchNorm::make(x, four, four, declared({5}), four), "input 3", "[4]", "[5]");
  EXPECT_ERROR(BatchNorm::make(four, four, four, four, four), "rank 2 or more");
  EXPECT_ERROR(SoftmaxTransposeReshape2d::make(four), "rank 4", "[4]");
}

TEST_F(Refused, BadResizes) {
  const SymbolVar x = declared({2, 3});
  EXPECT_ERROR(Resize::by_scales(x, {2}), "expected 2 sizes or scales", "float32[1]");
  EXPECT_ERROR(Resize::by_scales(x, {1, 0}), "above 0", "got 0");
  EXPECT_ERROR(Resize::by_scales(x, {1, NAN}), "above 0", "nan");
  EXPECT_ERROR(Resize::by_scales(x, {1, 1e30F}), "at most");
  EXPECT_ERROR(Resize::to_sizes(x, {1, -1}), "negative");
  EXPECT_ERROR(Resize::to_sizes(declared({2, 0}), {2, 2}), "elements to resample", "[2, 0]");
}

TEST_F(Refused, BadDataNamesTheNodeWhenItRuns) {
  const SymbolVar x = input(HostTensorND::of<int32_t>({3}, {1, 0, 3}));
  EXPECT_ERROR(value_of(Gather::make(x, x, 0, "lookup")), "Gather 'lookup'", "3");
  EXPECT_ERROR(value_of(6 / x), "Div", "division by zero");
}

}  // namespace
}  // namespace graft::test
