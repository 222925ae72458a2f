#include "graft/graph/fast_run.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "graft/test/graph/probe_operators.h"
#include "graft/test/scratch_folder.h"

namespace graft::probe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// x + w[0]. The algorithm that claims the most sleeps, for far longer than any noise.
struct Shift {
  static constexpr std::string_view name = "Shift";
  static inline std::atomic<int> nr_slow_runs = 0;
  using Param = NoParam;

  template <dnn::Priority Claim>
  static dnn::Priority priority(const Param& /*param*/, const dnn::Problem& /*problem*/) {
    return Claim;
  }

  template <int Milliseconds>
  static dnn::Kernel bind(const Param& /*param*/, const dnn::Problem& problem) {
    const auto run = [count = problem.outputs[0].total_nr_elems()](const dnn::KernelArgs& args) {
      if (Milliseconds < 0) fail("a faulty algorithm");
      if (Milliseconds > 0) ++nr_slow_runs;
      std::this_thread::sleep_for(std::chrono::milliseconds(Milliseconds));
      for (size_t i = 0; i < count; ++i) {
        args.output<float>(0)[i] = args.input<float>(0)[i] + *args.input<float>(1);
      }
    };
    const auto pack = [](const void* source, void* packed) {
      *static_cast<float*>(packed) = *static_cast<const float*>(source);
    };
    const size_t bytes = Milliseconds == 0 ? 64 : 4096;
    return {.run = run, .packings = {{1, cat(bytes), bytes, pack}}};
  }

  static std::span<const dnn::Algorithm<Param>> algorithms() {
    static constexpr dnn::Algorithm<Param> list[] = {
        {"reference", priority<dnn::Priority::Reference>, bind<0>},
        {"slow", priority<dnn::Priority::High>, bind<20>},
        {"faulty", priority<dnn::Priority::Normal>, bind<-1>},
        {"quick", priority<dnn::Priority::Low>, bind<0>},
    };
    return list;
  }
};

struct ShiftOperator final : OperatorOf<ShiftOperator> {
  static constexpr Signature signature{"Shift", "x, w", ""};
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& binder) const override { return binder.kernel<Shift>({}); }
};

class FastRunTest : public testing::Test {
 protected:
  // The algorithm that a new executable runs on `size` elements.
  std::string run(size_t size = 1) {
    notices.clear();
    Shift::nr_slow_runs = 0;
    Context context = context_of({y}, options);
    std::string algorithm;
    context.set_observer([&](const StepReport& step) { algorithm = step.algorithm; });
    EXPECT_EQ(run_on(context, Floats(size, 1)), Floats(size, 6));
    packed_bytes = context.executable()->packed_bytes();
    return algorithm;
  }

  bool was_timed() const { return Shift::nr_slow_runs > 0; }

  ComputingGraph graph;
  SymbolVar y = apply<ShiftOperator>(
      {vector_input(graph, "x"), opr::ImmutableTensor::make(graph, floats({5}))});
  ScratchFolder folder;
  std::filesystem::path path = folder / "choices";
  std::vector<std::string> notices;
  CompileOptions options{
      .threads = 1, .fast_run = true, .fast_run_cache = path, .warn = [this](const auto& message) {
        notices.emplace_back(message);
      }};
  size_t packed_bytes = 0;
};

TEST_F(FastRunTest, TakesTheFastestAndKeepsOnlyItsWeights) {
  options.fast_run_cache.clear();
  EXPECT_EQ(run(), "quick");
  EXPECT_EQ(packed_bytes, 64);
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST_F(FastRunTest, TimesNothingUnlessAskedAndFreeToChoose) {
  options.preferred_algorithms = {"slow"};
  EXPECT_EQ(run(), "slow");
  options = {};
  EXPECT_EQ(run(), "slow");
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST_F(FastRunTest, ACacheAsksForIt) {
  options.fast_run = false;
  EXPECT_EQ(run(), "quick");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST_F(FastRunTest, TheCacheSparesTheTimingOfTheSameProblemOnly) {
  run();
  EXPECT_EQ(run(), "quick");
  EXPECT_FALSE(was_timed());
  run(2);
  EXPECT_TRUE(was_timed());
  options.threads = 2;
  run(2);
  EXPECT_TRUE(was_timed());
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_EQ(read_choices(path).at(fast_run_processor()).size(), 3);
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST_F(FastRunTest, AnotherProcessorsChoicesAreIgnoredAndKept) {
  run();
  Choices theirs = read_choices(path).at(fast_run_processor());
  theirs.begin()->second = "slow";
  std::filesystem::remove(path);
  add_choices(path, "another", theirs);
  EXPECT_EQ(run(), "quick");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("has nothing for")));
  EXPECT_EQ(read_choices(path).at("another"), theirs);
  add_choices(path, fast_run_processor(), theirs);
  EXPECT_EQ(run(), "slow");
  theirs.begin()->second = "unheard of";
  add_choices(path, fast_run_processor(), theirs);
  EXPECT_EQ(run(), "quick");
}

TEST_F(FastRunTest, ADamagedCacheStartsAfresh) {
  run();
  const std::string whole = read_file(path);
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THROW(read_choices(folder.write("choices", whole.substr(0, size))), FileError) << size;
    std::string flipped = whole;
    flipped[size] ^= 1;
    EXPECT_THROW(read_choices(folder.write("choices", flipped)), FileError) << size;
  }
  EXPECT_EQ(run(), "quick");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("is damaged")));
  EXPECT_EQ(read_file(path), whole);
}

TEST_F(FastRunTest, AnyOtherFileIsLeftAlone) {
  for (const auto& [text, cause] :
       {std::pair("a model", "is no fast-run cache"), {"graft fast-run 2\n", "another version"}}) {
    folder.write("choices", text);
    EXPECT_EQ(run(), "quick");
    EXPECT_THAT(notices, ElementsAre(HasSubstr(cause), HasSubstr("not saved")));
    EXPECT_EQ(read_file(path), text);
  }
  options.fast_run_cache = folder / "missing/choices";
  EXPECT_EQ(run(), "quick");
  EXPECT_THAT(notices, ElementsAre(HasSubstr("cannot write")));
}

TEST_F(FastRunTest, ProcessesKeepEachOthersChoices) {
  constexpr int nr_processes = 3;
  constexpr int nr_rounds = 10;
  for (int process = 0; process < nr_processes; ++process) {
    if (fork() != 0) continue;
    for (int i = 0; i < nr_rounds; ++i) add_choices(path, "one", {{cat(process, '/', i), "quick"}});
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
  EXPECT_EQ(read_choices(path).at("one").size(), nr_processes * nr_rounds);
}

TEST_F(FastRunTest, VersionOneStaysAsItIs) {
  const std::filesystem::path stored = "test/graph/fast_run_1.txt";
  const std::string problem = "Shift [float32[1], float32[1]] -> [float32[1]] threads=1 details=7";
  const ChoiceTable table = {{"A (1) AVX2", {{problem, "quick"}}},
                             {"B (2) SSE4", {{problem, "slow"}}}};
  EXPECT_EQ(read_choices(stored), table);
  for (const auto& [processor, choices] : table) add_choices(path, processor, choices);
  EXPECT_EQ(read_file(path), read_file(stored));
}

}  // namespace
}  // namespace graft::probe
