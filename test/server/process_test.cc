// Living in another program's process: fork, idle time, signals, the locale and the float state.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <cstring>
#include <latch>
#include <thread>

#include "graft/dnn/thread_pool.h"
#include "graft/model/drawing.h"
#include "graft/model/formats.h"
#include "graft/model/model.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/server/served_network.h"
#include "graft/test/train/small_classifier.h"

namespace graft::server {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

TEST(Fork, LeavesAChildThatWorksWhateverOtherThreadsWereDoing) {
  const Network network = served_network();
  const CompileOptions options{.threads = 2, .plan_cache_bytes = 100000};
  Model alone(served_network(), options);
  const HostTensorND expected = answer(alone.context(), request(7));
  const Model shared(network, options);
  const auto work = [&](int kind, int number) {
    Model model =
        kind == 0 ? shared.clone() : Model(kind == 1 ? network : served_network(), options);
    return answer(model.context(), request(number));
  };
  std::vector<std::jthread> others;
  for (int i = 0; i < 4; ++i) {
    others.emplace_back([&, i](const std::stop_token& token) {
      for (int number = 0; !token.stop_requested(); ++number) work(i % 3, number);
    });
  }
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      alarm(60);
      _exit(work(0, 7).identical_to(expected) && work(1, 7).identical_to(expected) ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0) << "child " << i;
  }
}

// The lines of each worker's status that tell whether it sleeps, and how often it has woken.
std::string workers_states() {
  std::string states;
  for (const fs::directory_entry& task : fs::directory_iterator("/proc/self/task")) {
    if (read_file(task.path() / "comm") != "graft-worker\n") continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State") || line.find("ctxt_switches") != line.npos) states += line;
    }
  }
  return states;
}

TEST(IdleProcess, HasWorkersThatSleepAndNeverWake) {
  dnn::parallel(2, [](int /*piece*/) {});
  std::string before;
  for (int i = 0; i < 100 && (before.empty() || before != workers_states()); ++i) {
    before = workers_states();
    std::this_thread::sleep_for(20ms);
  }
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(workers_states(), before);
  EXPECT_THAT(before, testing::HasSubstr("sleeping"));
  EXPECT_THAT(before, testing::Not(testing::HasSubstr("running")));
}

TEST(Workers, AreNotConfinedWithTheThreadThatStartsThem) {
  cpu_set_t process;
  ASSERT_EQ(sched_getaffinity(0, sizeof(process), &process), 0);
  const auto start_pool = [&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    std::latch both(2);
    dnn::parallel(2, [&](int piece) {
      both.arrive_and_wait();
      cpu_set_t own;
      sched_getaffinity(0, sizeof(own), &own);
      if (piece == 1) _exit(CPU_EQUAL(&own, &process) ? 0 : 1);
    });
  };
  // A child has a new pool.
  EXPECT_EXIT(std::thread(start_pool).join(), testing::ExitedWithCode(0), "");
}

// Saves, loads, compiles, runs, fails, draws and trains. It computes with no float of its own.
class Tour {
 public:
  // All that came of it, as bytes.
  std::string take() const {
    const ScratchFolder folder;
    std::string results;
    const auto keep = [&](const HostTensorND& tensor) {
      results.append(static_cast<const char*>(tensor.raw_ptr()), tensor.bytes());
    };
    for (const char* name : {"a.graft", "a.onnx"}) {
      write_network(served_, folder / name);
      Model model = Model::open(folder / name, {.compile = {.threads = 2}});
      for (const HostTensorND& input : inputs_) keep(model.clone().run({{"x", input}})[0]);
      EXPECT_THROW(model.run({{"x", HostTensorND({1, 5, 2, 2})}}), Error);
      results += read_file(folder / name);
    }
    EXPECT_THROW(Model::open(folder.write("b.onnx", results.substr(results.size() / 2))), Error);
    draw(served_, folder / "a.dot");
    train::Trainer trainer(classifier_);
    for (int i = 0; i < 3; ++i) trainer.step(batch_);
    trainer.evaluate(batch_);
    trainer.save_checkpoint(folder / "checkpoint");
    trainer.load_checkpoint(folder / "checkpoint");
    write_network(trainer.trained(), folder / "trained.graft");
    for (const char* name : {"a.dot", "checkpoint", "trained.graft"}) {
      results += read_file(folder / name);
    }
    return results;
  }

 private:
  Network served_ = served_network();
  std::vector<HostTensorND> inputs_ = {request(8), request(9), noise({1, 4, 3, 3}, 1, 1e-38F),
                                       noise({1, 4, 3, 3}, 1, 3e38F)};
  Network classifier_ = train::small_classifier({.dropout = 0.1});
  train::Batch batch_ = train::batch_of(0);
};

std::array<unsigned, 4> float_state() {
  return {_mm_getcsr(), static_cast<unsigned>(fegetround()), static_cast<unsigned>(fegetexcept()),
          static_cast<unsigned>(fetestexcept(FE_ALL_EXCEPT))};
}

TEST(FloatState, IsUntouchedAndChangesNoResult) {
  const Tour tour;
  const std::string expected = tour.take();
  const std::vector<std::function<void()>> settings = {
      [] {}, [] { feraiseexcept(FE_DIVBYZERO | FE_UNDERFLOW); },
      [] { fesetround(FE_UPWARD), _mm_setcsr(_mm_getcsr() | 0x8040); },
      [] { fesetround(FE_TOWARDZERO), feenableexcept(FE_ALL_EXCEPT); }};
  for (const auto& set : settings) {
    fesetenv(FE_DFL_ENV);
    set();
    const auto before = float_state();
    const std::string results = tour.take();
    const auto after = float_state();
    fesetenv(FE_DFL_ENV);
    EXPECT_EQ(after, before);
    EXPECT_TRUE(results == expected) << "setting " << &set - settings.data();
  }
}

TEST(Signals, KeepTheirHandlersAndTheirMask) {
  const auto dispositions = [] {
    std::vector<std::pair<sighandler_t, int>> all;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    for (int signal = 1; signal < NSIG; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all.emplace_back(action.sa_handler, sigismember(&mask, signal));
    }
    return all;
  };
  // Before any test has called graft.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto before = dispositions();
  EXPECT_EXIT((Tour().take(), _exit(dispositions() == before ? 0 : 1)), testing::ExitedWithCode(0),
              "");
}

// The C library's compiled form of a locale that writes 1.234,5. Few machines have one installed.
std::string numeric_locale_file() {
  const std::array<uint32_t, 14> words = {0x20031114, 6,   32,  36, 40,  44,  48,
                                          52,         ',', '.', 3,  ',', '.', 0x2d465455};
  return std::string(reinterpret_cast<const char*>(words.data()), sizeof(words)) + "8" + '\0';
}

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

TEST(Locale, WithADecimalCommaIsUntouchedAndChangesNothing) {
  const Tour tour;
  const std::string expected = tour.take();
  const ScratchFolder folder;
  folder.write("comma/LC_NUMERIC", numeric_locale_file());
  setenv("LOCPATH", folder.path().c_str(), 1);
  const std::locale comma(std::locale::classic(), new DecimalComma);
  std::locale::global(comma);
  ASSERT_NE(std::setlocale(LC_NUMERIC, "comma"), nullptr);

  EXPECT_TRUE(tour.take() == expected);
  Model model(served_network());
  const Profile costs = profile(model, {{"x", request(0)}}, 0.01);
  draw(model.context().executable()->network(), folder / "a.dot", ProfileParser(costs));
  EXPECT_THAT(read_file(folder / "a.dot"), testing::ContainsRegex("[0-9]\\.[0-9]{3} ms"));
  EXPECT_THAT(costs.chrome_trace(), testing::ContainsRegex("\"dur\":[0-9]+\\.[0-9]"));

  EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  EXPECT_EQ(std::locale(), comma);
  std::locale::global(std::locale::classic());
  unsetenv("LOCPATH");
}

}  // namespace
}  // namespace graft::server
