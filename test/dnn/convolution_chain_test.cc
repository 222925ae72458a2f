#include "graft/dnn/convolution_chain.h"

#include <gtest/gtest.h>

#include "graft/dnn/text.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/literal_tensors.h"
#include "test/dnn/random_epilogue.h"

namespace graft {
namespace {

using dnn::ConvolutionChain;
using dnn::Format;

struct Window {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// Half of the window unless given.
  int64_t pad = -1;
};

// Builds a chain layer by layer, with random epilogues.
class LayerChain {
 public:
  LayerChain(Random& random, const TensorShape& nhwc, Format format = Format::NHWC)
      : random_(random), param_{format}, shape_(nhwc) {
    inputs_.emplace_back(format == Format::NHWC ? nhwc
                                                : TensorShape{nhwc[0], nhwc[3], nhwc[1], nhwc[2]});
  }

  LayerChain& convolve(int64_t outputs, Window window = {}, int64_t groups = 1) {
    filters_.push_back(inputs_.size());
    inputs_.emplace_back(TensorShape{outputs, shape_[3] / groups, window.kernel, window.kernel});
    const std::vector<int64_t> pads = slide(window);
    shape_[3] = outputs;
    const dnn::Epilogue epilogue = random_epilogue(random_);
    inputs_ = with_epilogue_inputs(inputs_, epilogue, outputs, shape_);
    param_.layers.emplace_back(dnn::ConvBias::Param{{.format = Format::NHWC,
                                                     .strides = {window.stride},
                                                     .dilations = {window.dilation},
                                                     .pads = pads,
                                                     .groups = groups},
                                                    epilogue});
    return *this;
  }

  LayerChain& depthwise(Window window) { return convolve(shape_[3], window, shape_[3]); }

  LayerChain& pool(Window window) {
    param_.layers.emplace_back(
        dnn::Pooling::Param{.mode = static_cast<dnn::PoolingMode>(random_.integer(0, 2)),
                            .format = Format::NHWC,
                            .window = {window.kernel, window.kernel},
                            .strides = {window.stride},
                            .pads = slide(window)});
    return *this;
  }

  LayerChain& gate() {
    inputs_.emplace_back(TensorShape{shape_[0], 1, 1, shape_[3]});
    param_.layers.emplace_back(ConvolutionChain::Gate{coin(random_)});
    return *this;
  }

  void check() const {
    SCOPED_TRACE(cat(inputs_));
    KernelChecker::of<ConvolutionChain>(param_)
        .set_lasting(filters_)
        .expect_algorithms({"layers", "bands"})
        .run(inputs_, {shape_});
  }

  size_t workspace(const std::string& algorithm) const {
    return dnn::make_kernel<ConvolutionChain>(param_, {inputs_, {shape_}, 1, filters_},
                                              {.preferred = {algorithm}})
        .workspace_bytes;
  }

 private:
  // Gives the pads.
  std::vector<int64_t> slide(const Window& window) {
    const int64_t extent = (window.kernel - 1) * window.dilation + 1;
    const int64_t pad = window.pad < 0 ? extent / 2 : window.pad;
    for (const int i : {1, 2}) shape_[i] = (shape_[i] + 2 * pad - extent) / window.stride + 1;
    return {pad};
  }

  Random& random_;
  ConvolutionChain::Param param_;
  TensorShape shape_;
  std::vector<TensorLayout> inputs_;
  std::vector<size_t> filters_;
};

TEST(ConvolutionChainKernel, GatesConvolvesAndPoolsPlanarInput) {
  // The gate makes [1, 2, 3, 4] and [10, 20, 30, 40] into [2, 4, 6, 8] and [30, 60, 90, 120].
  const ConvolutionChain::Param param{
      Format::NCHW,
      {ConvolutionChain::Gate{true}, dnn::ConvBias::Param{{Format::NHWC}, {.has_bias = true}},
       dnn::Pooling::Param{.format = Format::NHWC, .window = {2, 1}}}};
  KernelChecker::of<ConvolutionChain>(param).run_known(
      {floats({1, 2, 2, 2}, {1, 2, 3, 4, 10, 20, 30, 40}), floats({1, 1, 1, 2}, {1, 2}),
       floats({1, 2, 1, 1}, {1, -1}), floats({1}, {100})},
      {floats({1, 1, 2, 1}, {72, 44})});
}

TEST(ConvolutionChainKernel, BandsAgreeOnRandomLayers) {
  Random random(1);
  for (int i = 0; i < 24; ++i) {
    LayerChain chain(
        random,
        {random.integer(1, 3), random.integer(1, 30), random.integer(1, 14), random.integer(1, 9)},
        static_cast<Format>(i % 2));
    for (int64_t layers = random.integer(1, 5); layers > 0; --layers) {
      Window window{random.integer(1, 5), coin(random) ? 1 : random.integer(1, 3)};
      const int64_t kind = random.integer(0, 4);
      if (kind <= 1) window.dilation = random.integer(1, 2);
      if (kind == 0) chain.convolve(random.integer(1, 20), window);
      if (kind == 1) chain.depthwise(window);
      if (kind == 2) chain.convolve(random.integer(1, 40));
      if (kind == 3) chain.pool({window.kernel | 1, window.stride});
      if (kind == 4) chain.gate();
    }
    chain.check();
  }
}

// Rows this long make bands of a few rows, so that the buffers wrap around and slide.
TEST(ConvolutionChainKernel, BandsAgreeOnImagesBeyondTheCache) {
  Random random(2);
  LayerChain(random, {1, 41, 150, 4}).convolve(50).depthwise({3}).convolve(5).check();
  LayerChain(random, {2, 37, 90, 3}, Format::NCHW)
      .convolve(60)
      .depthwise({5, 2})
      .gate()
      .pool({3, 2})
      .check();
  LayerChain(random, {1, 45, 300, 2}).convolve(16).convolve(12, {3}).convolve(9, {3}).check();
  LayerChain(random, {1, 75, 260, 3}, Format::NCHW).convolve(24, {7, 2}).pool({3, 2}).check();
  LayerChain(random, {1, 50, 260, 1}).convolve(12).convolve(12, {3, 1, 2}).convolve(4, {5}).check();
}

TEST(ConvolutionChainKernel, BandsSkipRowsThatNothingReadsAndMayReadOnlyPadding) {
  Random random(3);
  LayerChain(random, {1, 40, 200, 2}).convolve(48).convolve(2, {1, 5}).check();
  LayerChain(random, {1, 40, 200, 2}).convolve(48).depthwise({2, 7}).check();
  LayerChain(random, {1, 4, 300, 2})
      .convolve(32)
      .depthwise({3, 1, 1, 9})
      .convolve(2, {1, 1, 1, 6})
      .check();
}

TEST(ConvolutionChainKernel, BandsKeepNoWholeImage) {
  Random random(4);
  LayerChain chain(random, {1, 2000, 100, 16});
  chain.convolve(96).depthwise({3}).convolve(16);
  EXPECT_LT(chain.workspace("bands"), chain.workspace("layers") / 20);
}

}  // namespace
}  // namespace graft
