// An operator that agrees to work with its channels last must give the same result that way.
#include "graft/graph/comparison.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/add.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/opr/array.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;

// Offers one node every input of rank 4 with its channels last, and moves the results back.
class Surrounding final : public ChannelsLast {
 public:
  explicit Surrounding(const OperatorNode& node) : node_(node) { node.op().channels_last(*this); }

  /// Empty if the operator declined.
  const SymbolVarArray& outputs() const { return outputs_; }

 private:
  const OperatorNode& node() const override { return node_; }
  bool is_converted(size_t i) const override { return node_.input(i).type().shape.rank() == 4; }
  SymbolVar input(size_t i) override { return node_.input(i); }

  SymbolVar image(size_t i, int rank) override {
    SymbolVar x = node_.input(i);
    while (x.type().shape.rank() < rank) x = Unsqueeze::make(x, integers(x.graph(), {0}));
    return Transpose::make(x, channels_to_back(rank));
  }

  void replace(const SymbolVarArray& outputs, size_t nr_images) override {
    outputs_ = outputs;
    for (size_t i = 0; i < nr_images; ++i) {
      outputs_[i] = Transpose::make(outputs[i], channels_to_front(4));
    }
  }

  const OperatorNode& node_;
  SymbolVarArray outputs_;
};

class WithChannelsLast : public GraphTest {
 protected:
  SymbolVar noise(const TensorShape& shape) {
    HostTensorND value(shape);
    random_.fill_uniform(value, 0.5, 2);
    return SharedDeviceTensor::make(graph(), value);
  }
  SymbolVar image() { return noise({2, 3, 4, 5}); }

  void expect_same(std::initializer_list<SymbolVar> results) {
    for (const SymbolVar result : results) {
      const OperatorNode& node = result.owner();
      SCOPED_TRACE(cat(node, ' ', node.op().attributes()));
      const Surrounding moved(node);
      ASSERT_EQ(moved.outputs().size(), node.outputs().size());
      for (size_t i = 0; i < node.outputs().size(); ++i) {
        const Comparison comparison =
            compare(value_of(node.output(i)), value_of(moved.outputs()[i]), {.mixed = 1e-5});
        EXPECT_EQ(comparison.mismatch.value_or(""), "");
      }
    }
  }

 private:
  Random random_{3};
};

TEST_F(WithChannelsLast, FunctionsOfElementsAgree) {
  const SymbolVar x = image();
  expect_same({Add::make(x, image(), {.m = 2}), Cast::make(x, DType::Int32), x * noise({3, 1, 1}),
               noise({5}) - x, x / 3, where(x > 1, x, noise({4, 1}))});
}

TEST_F(WithChannelsLast, ReductionsAgree) {
  const SymbolVar x = image();
  expect_same({reduce_sum(x), reduce_mean(x, {2, 3}), reduce_max(x, {1}), reduce_min(x, {-2}, true),
               reduce_sum(x, {}, true), SumLike::make(x, noise({3, 1, 1})),
               SumLike::make(x, noise({})), SumLike::make(x, noise({1, 3, 1, 5})),
               ArgReduce::make(x, {.axis = 1}),
               ArgReduce::make(x, {.axis = -1, .keep_dims = true})});
}

TEST_F(WithChannelsLast, ReductionsDeclineWhereTheAxesLeftWouldSwap) {
  const SymbolVar x = image();
  const SymbolVarArray declined = {reduce_sum(x, {2}), ArgReduce::make(x, {.axis = 3}),
                                   SumLike::make(x, noise({3, 1, 5}))};
  for (const SymbolVar y : declined) {
    EXPECT_TRUE(Surrounding(y.owner()).outputs().empty());
  }
}

TEST_F(WithChannelsLast, DataMovementsAgree) {
  const SymbolVar x = image();
  expect_same({Concat::make({x, image()}, 1), Concat::make({x, image()}, -1),
               Split::make(x, 1, {1, 2})[0], Split::make(x, {}, {.axis = 2, .count = 2})[0],
               Slice::make(x, {{1, 1, 3}, {-1, 4, 0, -2}}),
               Slice::make(x, list({0, 1}), list({1, 3})),
               Pad::make(x, {0, 1, 2, 0, 1, 0, 0, 3}, Pad::Mode::Reflect),
               Pad::make(x, list({1, 2}), x.make_scalar(7), list({-3}))});
}

TEST_F(WithChannelsLast, ConvolutionsAgree) {
  const SymbolVar x = image();
  const SymbolVar filter = noise({6, 3, 3, 2});
  const SymbolVar g = noise({2, 6, 2, 4});
  expect_same({Convolution::make(x, filter), ConvBias::make(x, filter, noise({6}), g),
               ConvolutionBackwardData::make(filter, g, x),
               ConvolutionBackwardData::make(filter, g, {}),
               ConvolutionBackwardFilter::make(x, g, filter)});
}

TEST_F(WithChannelsLast, PoolingAndResizingAgree) {
  const SymbolVar x = image();
  const SymbolVar g = noise({2, 3, 2, 4});
  const Pooling::Param largest{.window = {3, 2}};
  const Pooling::Param mean{.mode = Pooling::Mode::Average, .window = {3, 2}};
  const Resize::Param linear{.mode = Resize::Mode::Linear, .axes = {3, 2}};
  expect_same({Pooling::make(x, largest), PoolingBackward::make(g, x, largest),
               PoolingBackward::make(g, x, mean), MaxPoolingGather::make(image(), x, largest),
               Resize::by_scales(x, {1, 2, 0.5, 1.5}), Resize::to_sizes(x, {4, 2}, linear),
               ResizeBackward::make(g, x, list({4, 2}), linear)});
}

TEST_F(WithChannelsLast, NormalizationsAgree) {
  const SymbolVar x = image();
  const SymbolVarArray v = {noise({3}), noise({3}), noise({3}), noise({3})};
  expect_same({BatchNorm::make(x, v[0], v[1], v[2], v[3]),
               BatchNormTraining::make(x, v[0], v[1], v[2], v[3]).y,
               BatchNormBackward::make(image(), x, v[0], v[2], v[3])[0],
               Softmax::make(x, {.axis = 1}), Softmax::make(x, {.log = true}),
               SoftmaxTransposeReshape2d::make(x)});
}

}  // namespace
}  // namespace graft::test
