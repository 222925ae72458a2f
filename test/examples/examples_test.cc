#include <cmath>
#include <sstream>

#include "graft/examples/word_piece.h"
#include "graft/model/model.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/picture.h"
#include "graft/test/program.h"
#include "graft/test/shared_models.h"

namespace graft {
namespace {

using serialization::load_picture;
using serialization::save_png;
using testing::HasSubstr;

// Red grows to the right and green downward, from 0.2 to 0.8, whatever the size.
HostTensorND gradient(int64_t side) {
  HostTensorND picture = HostTensorND::full({1, 3, side, side}, 0.5);
  const auto level = [&](int64_t i) { return 0.2F + 0.6F * (i + 0.5F) / side; };
  for (int64_t i = 0; i < side * side; ++i) {
    picture.ptr<float>()[i] = level(i % side);
    picture.ptr<float>()[side * side + i] = level(i / side);
  }
  return picture;
}

double number_after(const std::string& label, const std::string& text) {
  return std::stod(text.substr(text.find(label) + label.size()));
}

TEST(Demo, BeatsBicubicAfterAFewStepsAndWritesAModelThatRuns) {
  const ScratchFolder folder;
  const Outcome outcome = run_program("DEMO", folder.path(), {"--steps", "200"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(number_after("graft", outcome.out), number_after("bicubic", outcome.out) + 0.5);
  EXPECT_GT(load_picture(folder / "demo-output/comparison.png").shape(3), 3 * 384);
  EXPECT_EQ(load_picture(folder / "demo-output/enlarged.png").shape(3), 3 * 384);
  Model model = Model::open(folder / "demo-output");
  EXPECT_EQ(model.run({{"small", HostTensorND::zeros({2, 1, 5, 7})}})["large"].shape(),
            (TensorShape{2, 1, 15, 21}));
}

TEST(Demo, TakesAPictureUnlessItIsTooSmall) {
  const ScratchFolder folder;
  save_png(gradient(100), folder / "fair.png");
  save_png(gradient(20), folder / "tiny.png");
  EXPECT_EQ(run_program("DEMO", folder.path(), {"fair.png", "--steps", "2"}).status, 0);
  EXPECT_EQ(load_picture(folder / "demo-output/enlarged.png").shape(3), 297);
  const Outcome refused = run_program("DEMO", folder.path(), {"tiny.png"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("got 20x20"));
  EXPECT_EQ(run_program("DEMO", folder.path(), {"--steps", "many"}).status, 2);
}

TEST(FineTune, TeachesAClassifierTheFoldersClasses) {
  const ScratchFolder folder;
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, {DType::Float32, {1, 3, 224, 224}}, "x");
  const SymbolVar head = opr::ImmutableTensor::make(*graph, HostTensorND::zeros({3, 1000}), "head");
  const SymbolVar features = opr::reduce_mean(x, {2, 3});
  Model(Network::of({opr::MatrixMul::make(features, head)})).save(folder / "old.onnx");
  for (const char* name : {"dark", "light"}) {
    create_directories(folder / "pictures" / name);
    save_png(HostTensorND::full({3, 9, 9}, *name == 'l'), folder / "pictures" / name / "0.png");
  }
  const Outcome outcome =
      run_program("FINE_TUNE", folder.path(), {"old.onnx", "pictures", "pictures", "new.onnx"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(number_after("epoch 2: loss", outcome.out), number_after("epoch 1: loss", outcome.out));
  Model tuned = Model::open(folder / "new.onnx");
  EXPECT_EQ(tuned.run({{"x", HostTensorND::zeros({1, 3, 64, 64})}})[0].shape(),
            (TensorShape{1, 2}));
}

TEST(EnlargePhotograph, KeepsTheColoursOfASmoothPicture) {
  const auto model = shared_model("onnx-super-resolution-10");
  if (!exists(model)) GTEST_SKIP() << model << " is absent";
  const ScratchFolder folder;
  save_png(gradient(300), folder / "in.png");
  const Outcome outcome = run_program("ENLARGE", folder.path(), {model, "in.png", "out.png"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const HostTensorND expected = gradient(672);
  const HostTensorND actual = load_picture(folder / "out.png");
  ASSERT_EQ(actual.shape(), expected.shape());
  double error = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error += std::abs(actual.ptr<float>()[i] - expected.ptr<float>()[i]);
  }
  EXPECT_LT(error / actual.size(), 0.01);
}

TEST(WordPiece, SplitsAtSpacesAndPunctuationAndThenTakesTheLongestPieces) {
  std::istringstream vocabulary("[UNK]\n[CLS]\n[SEP]\nun\n##a\n##able\n##ff\n!\r\nit\n");
  const examples::WordPiece tokenizer(vocabulary);
  EXPECT_THAT(tokenizer.encode(" UNaffable!it\tunx"),
              testing::ElementsAre(1, 3, 4, 6, 5, 7, 8, 0, 2));
  EXPECT_THAT(tokenizer.encode("it it it", 4), testing::ElementsAre(1, 8, 8, 2));
  EXPECT_THAT(tokenizer.encode(""), testing::ElementsAre(1, 2));
  std::istringstream empty;
  EXPECT_THROW(examples::WordPiece{empty}, std::runtime_error);
}

// The cosines are those of Hugging Face's tokenizer and ONNX Runtime.
TEST(RankSentences, PutsTheClosestMeaningFirst) {
  const char* cache = std::getenv("GRAFT_CACHE");
  const auto folder = std::filesystem::path(cache != nullptr ? cache : "") / "models/minilm-16";
  if (!exists(folder / "vocab.txt")) {
    GTEST_SKIP() << "`./dev bench --export-only --models minilm-16` fetches the model";
  }
  const Outcome outcome =
      run_program("RANK", folder,
                  {"model.onnx", "vocab.txt", "How do I bake bread?", "Stocks fell on Monday.",
                   "Knead the sourdough, then put it in the oven.", "She's eating a sandwich."});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out,
            " 0.586  Knead the sourdough, then put it in the oven.\n"
            " 0.295  She's eating a sandwich.\n"
            " 0.088  Stocks fell on Monday.\n");
}

TEST(RunFile, PrintsEachOutput) {
  const auto model = shared_model("onnx-mnist-8");
  if (!exists(model)) GTEST_SKIP() << model << " is absent";
  const Outcome outcome = run_program("RUN_FILE", model, {".", "test_data_set_0/input_0.pb"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("'Plus214_Output_0': float32[1, 10]"));
}

}  // namespace
}  // namespace graft
