// Whole runs: data sets, checkpoints and groups.
#include "graft/train/fit.h"

#include <barrier>
#include <cmath>
#include <thread>

#include "graft/serialization/graft_file.h"
#include "graft/serialization/npy.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/train/small_classifier.h"

namespace graft::train {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

auto fit_refuses(const std::string& text) { return fails_with<Error>(text); }

TEST(Samples, FitAnArrayToTheInputAndCountBytesAsPixels) {
  const ScratchFolder folder;
  const auto bytes = HostTensorND::of<uint8_t>({2, 2, 2}, {0, 51, 102, 153, 255, 0, 255, 0});
  serialization::save_npy(bytes, folder / "x.npy");
  const TensorInfo input{"x", {DType::Float32, {1, 2, 1, 2}}};
  const Samples samples = Samples::open(folder / "x.npy", input, {.mean = {0, 0.5}, .std = {0.5}});
  const HostTensorND batch = samples.take(std::vector<int64_t>{1, 0});
  EXPECT_EQ(batch.shape(), (TensorShape{2, 2, 1, 2}));
  EXPECT_THAT(batch.to_vector<float>(),
              Pointwise(FloatNear(1e-6F), {2.F, 0.F, 1.F, -1.F, 0.F, .4F, -.2F, .2F}));
  EXPECT_THAT(
      Samples(bytes, {"ids", {DType::Int64, Shape::of_rank(3)}}).take(0, 1).to_vector<int>(),
      ElementsAre(0, 51, 102, 153));
  EXPECT_THAT([&] { samples.take(1, 2); }, fit_refuses("some of 2 samples"));
  EXPECT_THAT([&] { Samples(bytes, input, {.mean = {1, 2, 3}}); }, fit_refuses("for each channel"));
  EXPECT_THAT([&] { Samples(bytes, {"x", {DType::Float32, {1, 4}}}); },
              fit_refuses("[samples, 4]"));
  EXPECT_THAT([&] { Samples(wave({2}, 0), {"ids", {DType::Int64, {1}}}); },
              fit_refuses("got float32"));
}

TEST(Dataset, OfAFolderNumbersTheClassesByNameAndResizesToTheFirstPicture) {
  const ScratchFolder folder;
  folder.write("bb/notes.txt", "no picture");
  folder.write("c/deep/.hidden.png", "no picture");
  serialization::save_png(HostTensorND::full({2, 3}, 0.2), folder / "bb/1.png");
  serialization::save_png(HostTensorND::full({3, 5, 5}, 1), folder / "c/deep/2.PNG");
  create_directory_symlink(folder.path(), folder / "c/loop");
  const TensorInfo input{"x", {DType::Float32, {1, 1, Dim(), Dim()}}};
  const Dataset data = Dataset::of_folder(folder.path(), input);
  EXPECT_THAT(data.class_names(), ElementsAre("bb", "c"));
  const Batch batch = data.batch(0, data.size(), 2);
  EXPECT_THAT(batch.labels.to_vector<int>(), ElementsAre(0, 1));
  std::vector<float> pixels(6, 0.2F);
  pixels.resize(12, 1);
  EXPECT_THAT(batch.inputs["x"].to_vector<float>(), Pointwise(FloatNear(1e-5F), pixels));

  const auto as = [&](const std::vector<std::string>& names) {
    return Dataset::of_folder(folder.path(), input, {}, names).all_labels().to_vector<int>();
  };
  EXPECT_THAT(as({"c", "a", "bb"}), ElementsAre(2, 0));
  EXPECT_THAT([&] { as({"bb"}); }, fit_refuses("unknown class 'c'"));
  folder.write("c/deep/2.PNG", "damaged");
  EXPECT_THAT([&] { data.batch(0, 2, 2); }, fails_with("2.PNG"));
  copy_file(folder / "bb/1.png", folder / "loose.png");
  EXPECT_THAT([&] { as({}); }, fit_refuses("subfolder of its class"));
}

TEST(Dataset, ShufflesAndSplitsWithoutLosingASample) {
  const std::vector<int> numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const HostTensorND tensor = HostTensorND::of({10}, numbers);
  const auto order = [](const Dataset& data) {
    const Batch batch = data.batch(0, data.size());
    EXPECT_TRUE(batch.inputs[0].identical_to(batch.labels));
    return batch.labels.to_vector<int>();
  };
  Dataset data = dataset_of({{{"x", tensor}}, tensor});
  EXPECT_THAT(order(data.shuffled(1)), testing::UnorderedElementsAreArray(numbers));
  EXPECT_NE(order(data.shuffled(1)), order(data.shuffled(2)));
  std::vector<int> both = order(data.split_off(0.3));
  EXPECT_EQ(both.size(), 3);
  std::ranges::copy(order(data), std::back_inserter(both));
  EXPECT_THAT(both, testing::UnorderedElementsAreArray(numbers));
  EXPECT_THAT([&] { data.split_off(0.01); }, fit_refuses("would be empty"));
}

class Fit : public testing::Test {
 protected:
  static Trainer make_trainer(uint64_t seed = 3) {
    return Trainer(small_classifier({.dropout = 0.1}),
                   {.optimizer = {.learning_rate = 0.03}, .seed = seed});
  }

  ScratchFolder folder;
  Dataset data = dataset_of(learnable_samples(50));
  FitOptions options{.epochs = 3, .batch_size = 8, .checkpoint = folder / "state"};
};

TEST_F(Fit, LearnsAndReportsEachStep) {
  options.epochs = 10;
  options.validation = data.split_off(0.3);
  std::vector<int64_t> ends;
  options.on_progress = [&](const Progress& progress) {
    EXPECT_EQ(progress.validation.has_value(), progress.ends_epoch);
    if (progress.ends_epoch) ends.push_back(progress.step);
  };
  Trainer trainer = make_trainer();
  EXPECT_LT(evaluate(trainer, data).accuracy, 0.7);
  const Progress end = fit(trainer, data, options);
  EXPECT_THAT(ends, ElementsAre(5, 10, 15, 20, 25, 30, 35, 40, 45, 50));
  EXPECT_EQ(end.validation.value_or(Score()).accuracy, 1);
  EXPECT_EQ(end.seconds_left, 0);
}

TEST_F(Fit, EndsOnTheSameBitsWhereverItStopsAndResumes) {
  Trainer whole = make_trainer();
  fit(whole, data, options);
  for (const int64_t stop : {0, 3, 7, 20, 21}) {
    Trainer first = make_trainer();
    FitOptions stopping = options;
    stopping.should_stop = [&] { return first.nr_steps() == stop; };
    EXPECT_EQ(fit(first, data, stopping).step, stop);
    Trainer second = make_trainer(99);
    FitOptions resuming = options;
    resuming.resume = true;
    EXPECT_EQ(fit(second, data, resuming).step, 21);
    EXPECT_EQ(all_weights(second.network()), all_weights(whole.network())) << stop;
  }
}

TEST_F(Fit, RefusesABadLabelBeforeTheFirstStep) {
  Batch samples = learnable_samples(50);
  samples.labels.ptr<int64_t>()[43] = 3;
  Trainer trainer = make_trainer();
  EXPECT_THAT([&] { fit(trainer, dataset_of(samples), options); }, fit_refuses("3 in sample 43"));
  options.validation = dataset_of(samples);
  EXPECT_THAT([&] { fit(trainer, data, options); }, fit_refuses("validation: "));
  EXPECT_EQ(trainer.nr_steps(), 0);
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST_F(Fit, KeepsTheLastGoodCheckpointAtALossThatIsNotFinite) {
  const Batch samples = learnable_samples(50);
  HostTensorND x = samples.inputs["x"];
  x.ptr<float>()[size_t{20} * 16] = NAN;
  options.shuffle = false;
  options.checkpoint_seconds = 0;
  Trainer trainer = make_trainer();
  EXPECT_THAT([&] { fit(trainer, dataset_of(samples), options); }, fit_refuses("holds step 2"));
  Trainer next = make_trainer();
  next.load_checkpoint(options.checkpoint);
  EXPECT_EQ(all_weights(next.network()), all_weights(trainer.network()));

  HostTensorND bias = trainer.weights()["dense.bias"];
  bias.ptr<float>()[1] = INFINITY;
  EXPECT_THAT([&] { trainer.save_checkpoint(options.checkpoint); },
              fit_refuses("'dense.bias' is no"));
  EXPECT_THAT([&] { trainer.trained(); }, fit_refuses("diverged"));
  next.load_checkpoint(options.checkpoint);
}

// The weights stay finite, but their products do not.
TEST_F(Fit, WritesNoCheckpointOfAModelThatAStepHasRuined) {
  options.checkpoint_seconds = 0;
  options.warmup = 0;
  for (const int64_t batch_size : {8, 50}) {
    Trainer trainer(small_classifier(), {.optimizer = {.learning_rate = 1e30}});
    options.epochs = 1;
    options.batch_size = batch_size;
    EXPECT_THAT([&] { fit(trainer, data, options); }, fit_refuses("holds step 0"));
  }
}

TEST_F(Fit, RefusesACheckpointOfAnotherRunOrADamagedOne) {
  Trainer trainer = make_trainer();
  fit(trainer, data, options);
  const auto load_into = [&](const TrainOptions& other) {
    return [&, other] { Trainer(small_classifier(), other).load_checkpoint(options.checkpoint); };
  };
  EXPECT_THAT(load_into({.optimizer = {Optimizer::Rule::Sgd}}), fails_with("optimizer was 'adam'"));
  EXPECT_THAT(load_into({.loss = Loss::L1}), fails_with("loss was 'cross-entropy', not 'l1'"));
  EXPECT_THAT(load_into({.classes = 4}), fails_with("float32[3, 32], not float32[4, 32]"));
  EXPECT_THAT(load_into({.frozen = {"conv.*"}}), fails_with("17 tensors, not 14"));
  options.resume = true;
  options.batch_size = 9;
  EXPECT_THAT([&] { fit(trainer, data, options); }, fails_with("batch size was '8', not '9'"));

  const std::string good = read_file(options.checkpoint);
  Network stored = serialization::load_graft(options.checkpoint);
  stored.metadata["checkpoint"] = "2";
  serialization::save_graft(stored, options.checkpoint);
  EXPECT_THAT(load_into({}), fails_with<UnsupportedError>("version 2"));
  serialization::save_graft(small_classifier(), options.checkpoint);
  EXPECT_THAT(load_into({}), fails_with("is not a checkpoint"));
  std::string flipped = good;
  flipped[good.size() - 1] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() / 2)}) {
    folder.write("state", bad);
    EXPECT_THAT(load_into({}), fails_with("state"));
  }
}

// The file has the first three steps of the case "adam" in pytorch_steps.txt.
TEST(Checkpoint, OfVersion1GoesOnAsPyTorchDoes) {
  Trainer trainer(small_classifier(), {.optimizer = {.learning_rate = 0.02}});
  trainer.load_checkpoint("test/train/data/version_1.checkpoint");
  EXPECT_EQ(trainer.nr_steps(), 3);
  std::vector<float> losses;
  for (const int step : {3, 4, 5}) losses.push_back(trainer.step(batch_of(step)));
  losses.push_back(static_cast<float>(trainer.evaluate(batch_of(0)).loss));
  EXPECT_THAT(losses, Pointwise(FloatNear(1e-5F), {1.70974F, 1.188841F, 2.049082F, 0.9362434F}));
}

// Threads that stand for processes.
class Meeting {
 public:
  static constexpr int size = 3;

  class Member final : public Group {
   public:
    Member(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}
    int rank() const override { return rank_; }
    int size() const override { return Meeting::size; }

    void sum(std::span<float> values) override {
      meeting_.parts_[rank_].assign(values.begin(), values.end());
      meeting_.barrier_.arrive_and_wait();
      std::ranges::fill(values, 0);
      for (const std::vector<float>& part : meeting_.parts_) {
        std::ranges::transform(values, part, values.begin(), std::plus());
      }
      meeting_.barrier_.arrive_and_wait();
    }

   private:
    Meeting& meeting_;
    int rank_;
  };

  // What each member gives.
  static std::array<std::vector<float>, size> hold(
      const std::function<std::vector<float>(std::shared_ptr<Group>)>& work) {
    Meeting meeting;
    std::array<std::vector<float>, size> results;
    std::array<std::thread, size> threads;
    for (int i = 0; i < size; ++i) {
      threads[i] = std::thread([&, i] { results[i] = work(std::make_shared<Member>(meeting, i)); });
    }
    for (std::thread& thread : threads) thread.join();
    return results;
  }

 private:
  std::barrier<> barrier_{size};
  std::array<std::vector<float>, size> parts_;
};

// The last batch has two samples, so one shard of it is empty.
TEST_F(Fit, InAGroupMatchesOneProcessOnTheJoinedBatch) {
  options.validation = dataset_of(learnable_samples(9));
  for (const bool frozen_statistics : {true, false}) {
    const auto run = [&](std::shared_ptr<Group> group) {
      Trainer trainer(small_classifier({.dropout = 0.1}),
                      {.optimizer = {.learning_rate = 0.01, .clip_norm = 0.5},
                       .frozen_statistics = frozen_statistics,
                       .group = std::move(group)});
      const Progress end = fit(trainer, data, options);
      std::vector<float> numbers = all_weights(trainer.network());
      numbers.push_back(static_cast<float>(end.loss));
      numbers.push_back(static_cast<float>(end.validation.value_or(Score()).loss));
      return numbers;
    };
    const auto results = Meeting::hold(run);
    EXPECT_THAT(results, testing::Each(results[0]));
    if (frozen_statistics) {
      EXPECT_THAT(results[0], Pointwise(FloatNear(1e-5F), run(nullptr)));
    }
  }
}

TEST_F(Fit, InAGroupStopsForAllWhenOneIsTold) {
  const auto results = Meeting::hold([&](const std::shared_ptr<Group>& group) {
    Trainer trainer(small_classifier(), {.group = group});
    FitOptions own = options;
    own.should_stop = [&] { return group->rank() == 2 && trainer.nr_steps() == 4; };
    return std::vector{static_cast<float>(fit(trainer, data, own).step)};
  });
  EXPECT_THAT(results, testing::Each(ElementsAre(4)));
}

}  // namespace
}  // namespace graft::train
