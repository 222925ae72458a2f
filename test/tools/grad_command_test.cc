#include "graft/model/formats.h"
#include "graft/opr/batch_norm.h"
#include "graft/serialization/npy.h"
#include "graft/test/model/small_network.h"
#include "graft/test/program.h"

namespace graft {
namespace {

using Words = std::vector<std::string>;
using serialization::save_npy;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;

class GradCommand : public testing::Test {
 protected:
  GradCommand() {
    write_network(small_network(), folder / "m.onnx");
    save_npy(small_x(), folder / "x.npy");
    save_npy(small_b(), folder / "b.npy");
  }

  Outcome grad(const Words& more) const {
    Words words = {"grad", "m.onnx", "--input=x.npy", "--input=b.npy", "--output-dir=out"};
    words.insert(words.end(), more.begin(), more.end());
    return run_program("GRAFT", folder.path(), words);
  }

  std::vector<float> written(int place) const {
    return serialization::load_npy(folder / cat("out/output_", place, ".npy")).to_vector<float>();
  }

  ScratchFolder folder;
};

// The Relu passes the first two columns of the product.
TEST_F(GradCommand, GivesInputsWeightsAndInnerTensorsInTheOrderAsked) {
  const Outcome outcome = grad({"--wrt", "w", "x", "--wrt=product"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith("w.grad"));
  EXPECT_THAT(written(0), ElementsAre(1, 1, 0, 2, 2, 0));
  EXPECT_THAT(written(1), ElementsAre(3, 3));
  EXPECT_THAT(written(2), ElementsAre(1, 1, 0));
}

TEST_F(GradCommand, TakesASeedAndGlobs) {
  save_npy(HostTensorND::of<float>({1, 3}, {1, 10, 100}), folder / "seed.npy");
  ASSERT_EQ(grad({"--output-grad=seed.npy", "--wrt", "*", "b"}).status, 0);
  EXPECT_THAT(written(0), ElementsAre(1, 10, 0, 2, 20, 0));
  EXPECT_THAT(written(1), ElementsAre(1, 10, 100));
}

TEST_F(GradCommand, SaysWhenNoGradientArrives) {
  const Outcome outcome = grad({"--wrt", "root"});
  EXPECT_THAT(outcome.err, HasSubstr("no gradient reaches 'root' from 'y'"));
  EXPECT_THAT(written(0), ElementsAre(0, 0, 0));
}

TEST_F(GradCommand, BatchStatisticsPassNoGradientOfASum) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, {DType::Float32, {2, 1}}, "x");
  const SymbolVar b = opr::Host2DeviceCopy::make(*graph, {DType::Float32, {1}}, "b");
  write_network({graph, {x, b}, {{"y", opr::BatchNorm::make(x, b, b, b, b)}}}, folder / "m.onnx");
  save_npy(small_x().reshaped({2, 1}), folder / "x.npy");
  save_npy(HostTensorND::full({1}, 4), folder / "b.npy");
  ASSERT_EQ(grad({"--wrt=x"}).status, 0);
  EXPECT_THAT(written(0), testing::Each(FloatNear(2, 1e-5)));
  ASSERT_EQ(grad({"--wrt=x", "--batch-statistics"}).status, 0);
  EXPECT_THAT(written(0), testing::Each(FloatNear(0, 1e-5)));
}

TEST_F(GradCommand, RefusesWhatDoesNotFit) {
  save_npy(HostTensorND::zeros({2, 3}), folder / "two.npy");
  const auto expect_refusal = [&](const Words& words, int status, const std::string& message) {
    const Outcome outcome = grad(words);
    EXPECT_EQ(outcome.status, status) << cat(words);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  };
  expect_refusal({}, 2, "--wrt");
  expect_refusal({"--wrt=hiden"}, 1, "'hidden'");
  expect_refusal({"--wrt=v*"}, 1, "no weight matches");
  expect_refusal({"--wrt=x", "--output-grad=b.npy"}, 1, "y.grad");
  expect_refusal({"--wrt=x", "--output-grad=two.npy"}, 1, "the output's shape");
}

}  // namespace
}  // namespace graft
