// `graft train` and `graft bench --train`, alone and under mpiexec.
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "graft/graph/comparison.h"
#include "graft/model/formats.h"
#include "graft/opr/matrix_mul.h"
#include "graft/serialization/npy.h"
#include "graft/test/program.h"
#include "graft/test/shared_models.h"
#include "graft/test/train/small_classifier.h"

namespace graft::train {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::vector<std::string>;
using serialization::save_npy;
using testing::HasSubstr;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class TrainCommand : public testing::Test {
 protected:
  TrainCommand() {
    write_network(small_classifier({.batch_size = 1, .dropout = 0.1}), folder / "m.graft");
    save_npy(samples.inputs["x"], folder / "x.npy");
    save_npy(samples.labels, folder / "y.npy");
  }

  static Words train(const std::string& target, const Words& more) {
    return Words{"train", "m.graft",         target, "--input",   "x.npy", "--labels",
                 "y.npy", "--learning-rate", "0.02", "--threads", "1"} +
           more;
  }

  static Words by_mpiexec(const Words& words, const Words& launcher = {}) {
    return Words{"-n", "2"} + launcher + Words{fs::absolute(std::getenv("GRAFT"))} + words;
  }

  Outcome graft(const Words& words) const { return run_program("GRAFT", folder.path(), words); }

  std::string output_of(const Words& words, const char* program = "GRAFT") const {
    const Outcome outcome = run_program(program, folder.path(), words);
    EXPECT_EQ(outcome.status, 0) << cat(words) << outcome.err;
    return outcome.out;
  }

  std::vector<float> weights_in(const std::string& name) const {
    return all_weights(read_network(folder / name));
  }

  // Waits until a run has taken at least so many steps.
  void await_steps(int64_t count) const {
    const fs::path path = folder / "b.graft.checkpoint";
    for (int tries = 0; tries < 100'000; ++tries) {
      if (exists(path) && std::stoll(read_network(path).metadata.at("steps")) >= count) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    FAIL() << "the run does not reach step " << count;
  }

  ScratchFolder folder;
  Batch samples = learnable_samples(50);
  const Words endless = {"--epochs", "1000000", "--checkpoint-every", "0"};
};

TEST_F(TrainCommand, LearnsFromArraysAndWritesAModelWithTheSameInterface) {
  const Outcome outcome = graft(train("a.onnx", {"--epochs", "40", "--validation", "x.npy",
                                                 "--validation-labels", "y.npy", "--json"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err,
              testing::ContainsRegex("epoch 1/40  step 2/80  loss .* accuracy .* left"));
  const Json result = Json::parse(outcome.out);
  EXPECT_EQ(result["validation_accuracy"], 1);
  EXPECT_EQ(result["epochs"].size(), 40);
  Model model = Model::open(folder / "a.onnx");
  EXPECT_EQ(model.inputs()[0].type.to_string(), "float32[1, 1, 4, 4]");
  for (int64_t i = 0; i < 10; ++i) {
    const auto scores = model.run(dataset_of(samples).batch(i, 1).inputs)[0].to_vector<float>();
    EXPECT_EQ(std::ranges::max_element(scores) - scores.begin(), samples.labels.ptr<int64_t>()[i]);
  }
}

TEST_F(TrainCommand, PutsANewHeadOnAFrozenModelForAFolderOfPictures) {
  for (int64_t i = 0; i < 50; ++i) {
    const Batch one = dataset_of(samples).batch(i, 1);
    const fs::path place = folder / "pictures" / (*one.labels.ptr<int64_t>() == 0 ? "top" : "low");
    create_directories(place);
    serialization::save_png(one.inputs["x"], place / cat(i, ".png"));
  }
  const Json result =
      Json::parse(output_of({"train", "m.graft", "a.graft", "--input", "pictures", "--classes", "2",
                             "--freeze", "*", "--validation", "0.2", "--learning-rate", "0.1",
                             "--epochs", "40", "--optimizer", "adamw", "--json"}));
  EXPECT_EQ(result["validation_accuracy"], 1);
  const Network trained = read_network(folder / "a.graft");
  EXPECT_EQ(trained.metadata.at("classes"), R"(["low","top"])");
  EXPECT_TRUE(trained.find("conv.weight").constant()->identical_to(wave({2, 1, 3, 3}, 1)));
}

TEST_F(TrainCommand, KeepsTheNumbersOfKnownClassesUntilTheHeadIsReplaced) {
  Network network = small_classifier();
  network.metadata["classes"] = R"(["ant","bee","cat"])";
  write_network(network, folder / "m.graft");
  create_directories(folder / "pictures/cat");
  serialization::save_png(batch_of(0, 1).inputs["x"], folder / "pictures/cat/1.png");
  output_of({"train", "m.graft", "a.graft", "--input", "pictures", "--learning-rate", "0.1"});
  EXPECT_EQ(read_network(folder / "a.graft").metadata.at("classes"), network.metadata["classes"]);
  const auto third_bias = [&](const std::string& name) {
    return read_network(folder / name).find("dense.bias").constant()->to_vector<float>()[2];
  };
  EXPECT_GT(third_bias("a.graft"), third_bias("m.graft"));
  output_of({"train", "m.graft", "a.graft", "--input", "pictures", "--classes", "2"});
  EXPECT_EQ(read_network(folder / "a.graft").metadata.at("classes"), R"(["cat"])");
  output_of(train("a.graft", {"--classes", "4"}));
  EXPECT_FALSE(read_network(folder / "a.graft").metadata.contains("classes"));
}

TEST_F(TrainCommand, TrainsAnImportedModelWhoseFileFixesTheBatch) {
  const auto model = shared_model("onnx-mnist-8");
  if (!exists(model)) GTEST_SKIP() << model << " is absent";
  save_npy(wave({12, 28, 28}, 0, 0.5, 255).astype(DType::Uint8), folder / "x.npy");
  save_npy(batch_of(0, 12).labels.astype(DType::Uint8), folder / "y.npy");
  const Outcome outcome = graft({"train", model, "a.graft", "--input", "x.npy", "--labels", "y.npy",
                                 "--classes", "3", "--epochs", "20", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("in 6 tensors"));
  EXPECT_THAT(outcome.err, testing::Not(HasSubstr("only works on batches")));
  const Json epochs = Json::parse(outcome.out)["epochs"];
  EXPECT_LT(epochs.back()["loss"], epochs.front()["loss"]);
}

TEST_F(TrainCommand, RefusesBadRequestsBeforeItWritesAnything) {
  save_npy(batch_of(0, 49).labels, folder / "short.npy");
  const auto expect_refusal = [&](const Words& words, int status, const std::string& message) {
    const Outcome outcome = graft(words);
    EXPECT_EQ(outcome.status, status) << cat(words);
    EXPECT_THAT(outcome.err, HasSubstr(message)) << cat(words);
    EXPECT_EQ(folder.entry_count(), 4) << cat(words);
  };
  expect_refusal(train("a.graft", {"--labels", "short.npy"}), 1, "50 samples of 'x', got 49");
  expect_refusal(train("a.graft", {"--classes", "2"}), 1, "labels from 0 to 1");
  expect_refusal(train("a.graft", {"--loss", "mse"}), 1, "in the shape of the model's output");
  expect_refusal(train("a.graft", {"--freeze", "none*"}), 1, "no weight matches");
  expect_refusal(train("a.txt", {}), 2, "ends in .graft");
  expect_refusal(train("nowhere/a.graft", {}), 1, "folder does not exist");
  expect_refusal(train("a.graft", {"--checkpoint", "m.graft"}), 2, "another file");
  expect_refusal(train("a.graft", {"--optimizer", "lion"}), 2, "'adam' or 'adamw' or 'sgd'");
  expect_refusal(train("a.graft", {"--validation", "10%"}), 2, "such as 0.5");
  expect_refusal(train("a.graft", {"--validation", "0,1"}), 2, "such as 0.5");
  expect_refusal(train("a.graft", {"--batch-size", "0"}), 2, "--batch-size");
  expect_refusal(train("a.graft", {"--validation", "x.npy"}), 2, "--validation-labels is required");
  expect_refusal({"train", "m.graft", "a.graft", "--input", "x.npy"}, 2, "--labels is required");
}

TEST_F(TrainCommand, StopsWithoutAModelWhenItDiverges) {
  const Outcome outcome =
      graft(train("a.graft", {"--optimizer", "sgd", "--learning-rate", "1e30"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("'a.graft.checkpoint' holds step"));
  EXPECT_FALSE(exists(folder / "a.graft"));
  output_of(train("a.graft", {"--optimizer", "sgd", "--resume"}));
}

TEST_F(TrainCommand, ResumesToTheSameBitsAfterBeingKilled) {
  const Words run = {"--epochs", "20", "--batch-size", "8", "--accumulate", "2"};
  output_of(train("a.graft", run));
  for (const int64_t step : {0, 5, 18}) {
    RunningProgram program("GRAFT", folder.path(),
                           train("b.graft", run + Words{"--resume", "--checkpoint-every", "0"}));
    await_steps(step);
    kill(program.id(), SIGKILL);
    program.wait();
  }
  output_of(train("b.graft", run + Words{"--resume"}));
  EXPECT_EQ(read_file(folder / "b.graft"), read_file(folder / "a.graft"));
}

TEST_F(TrainCommand, SavesACheckpointOnCtrlC) {
  RunningProgram program("GRAFT", folder.path(), train("b.graft", {"--epochs", "1000000"}));
  await_steps(1);
  kill(program.id(), SIGINT);
  const Outcome outcome = program.wait();
  EXPECT_EQ(outcome.status, 130);
  const std::string steps = read_network(folder / "b.graft.checkpoint").metadata.at("steps");
  EXPECT_THAT(outcome.err, HasSubstr(cat("stopped after step ", steps, " of")));
  EXPECT_FALSE(exists(folder / "b.graft"));
}

TEST_F(TrainCommand, UnderMpiexecMatchesOneProcess) {
  const Words run = {"--freeze-statistics", "--batch-size", "7", "--validation", "0.14", "--json"};
  const Json alone = Json::parse(output_of(train("a.graft", run)));
  const Json shared = Json::parse(output_of(by_mpiexec(train("b.graft", run)), "MPIEXEC"));
  EXPECT_NEAR(shared["validation_loss"], alone["validation_loss"], 1e-5);
  EXPECT_THAT(weights_in("b.graft"),
              testing::Pointwise(testing::FloatNear(1e-5F), weights_in("a.graft")));
}

// The gradients fill more buckets than travel at once, and a part of another.
TEST_F(TrainCommand, UnderMpiexecSumsEveryBucketOfALargeModel) {
  const auto widened = [](SymbolVar y) {
    constexpr int64_t width = 230'000;
    y = opr::MatrixMul::make(y, constant(y.graph(), "up", wave({3, width}, 8, 0, 0.1F)));
    return opr::MatrixMul::make(y, constant(y.graph(), "down", wave({width, 3}, 9, 0, 0.1F)));
  };
  write_network(small_classifier({.ending = widened}), folder / "m.graft");
  const Words run = {"--freeze-statistics", "--optimizer", "sgd", "--epochs", "1"};
  output_of(train("a.graft", run));
  output_of(by_mpiexec(train("b.graft", run)), "MPIEXEC");
  const auto change = [&](const std::string& name) {
    std::vector<float> values = weights_in(name);
    std::ranges::transform(values, weights_in("m.graft"), values.begin(), std::minus());
    return HostTensorND::of({values.size()}, values);
  };
  const Comparison comparison = compare(change("a.graft"), change("b.graft"), {.absolute = 2e-6});
  EXPECT_EQ(comparison.mismatch, std::nullopt);
  const std::vector<float> moved = change("a.graft").to_vector<float>();
  EXPECT_GT(std::ranges::count_if(moved, [](float x) { return std::abs(x) > 1e-5F; }),
            moved.size() / 2);
}

TEST_F(TrainCommand, UnderMpiexecSavesACheckpointOnCtrlC) {
  RunningProgram job("MPIEXEC", folder.path(), by_mpiexec(train("b.graft", endless)));
  await_steps(1);
  kill(job.id(), SIGINT);
  const Outcome outcome = job.wait();
  const std::string steps = read_network(folder / "b.graft.checkpoint").metadata.at("steps");
  EXPECT_THAT(outcome.err, HasSubstr(cat("stopped after step ", steps, " of")));
}

// A shell writes down the process id of rank 1 and then becomes graft.
TEST_F(TrainCommand, UnderMpiexecEndsWithAnErrorAndACheckpointWhenARankIsLost) {
  const Words shell = {"/bin/sh", "-c", R"(echo $$ > "id$PMI_RANK"; exec "$0" "$@")"};
  for (const int signal : {SIGKILL, SIGSTOP}) {
    fs::remove(folder / "b.graft.checkpoint");
    RunningProgram job(
        "MPIEXEC", folder.path(),
        by_mpiexec(
            train("b.graft", endless + Words{"--peer-timeout", signal == SIGSTOP ? "5" : "600"}),
            shell));
    await_steps(3);
    kill(std::stoi(read_file(folder / "id1")), signal);
    const Outcome outcome = job.wait();
    EXPECT_NE(outcome.status, 0);
    if (signal == SIGSTOP) {
      EXPECT_THAT(outcome.err, HasSubstr("has lost another process"));
    }
    Trainer trainer(read_network(folder / "m.graft"));
    trainer.load_checkpoint(folder / "b.graft.checkpoint");
    EXPECT_GE(trainer.nr_steps(), 3);
  }
}

TEST_F(TrainCommand, BenchTimesAndProfilesStepsThatLowerTheLoss) {
  write_network(small_classifier(), folder / "m.graft");
  const Json result = Json::parse(output_of({"bench", "m.graft", "--train", "--input", "x.npy",
                                             "--seconds", "0", "--profile", "--json"}));
  for (const char* key : {"median_ms", "first_result_ms", "added_mib"}) EXPECT_GT(result[key], 0);
  EXPECT_LT(result["losses"].back(), result["losses"].front());
  EXPECT_THAT(result["profile"].dump(), HasSubstr("ConvolutionBackwardFilter"));
}

}  // namespace
}  // namespace graft::train
