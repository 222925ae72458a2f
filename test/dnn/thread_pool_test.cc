#include "graft/dnn/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "graft/dnn/error.h"
#include "graft/dnn/float_mode.h"
#include "graft/dnn/piece_scratch.h"
#include "graft/dnn/processor.h"

namespace graft::dnn {
namespace {

bool runs_each_piece_once(int count) {
  std::vector<int> calls(count);
  parallel(count, [&](int piece) { ++calls[piece]; });
  return calls == std::vector<int>(count, 1);
}

// Runs `body(piece)` on the caller and on a worker. The caller holds on to its piece until the
// other has started, or it could take that one back. False if no worker ever came.
template <class Body>
bool run_on_two_threads(const Body& body) {
  std::atomic<bool> started{false};
  bool met = false;
  parallel(2, [&](int piece) {
    if (piece == 1) {
      started = true;
    } else {
      for (int wait = 0; wait < 30000 && !started; ++wait) usleep(1000);
      met = started;
    }
    body(piece);
  });
  return met;
}

TEST(ThreadPool, RunsEachPieceOnce) {
  for (const int count : {0, 1, 2, 3, 1000}) EXPECT_TRUE(runs_each_piece_once(count)) << count;
}

TEST(ThreadPool, RangesAreEvenAndNeverEmpty) {
  using Ranges = std::vector<std::pair<int64_t, int64_t>>;
  const auto split = [](int64_t size) {
    Ranges ranges(3);
    parallel_ranges(3, size,
                    [&](int64_t begin, int64_t end, int piece) { ranges[piece] = {begin, end}; });
    return ranges;
  };
  EXPECT_EQ(split(10), (Ranges{{0, 3}, {3, 6}, {6, 10}}));
  EXPECT_EQ(split(2), (Ranges{{0, 1}, {1, 2}, {}}));
}

TEST(ThreadPool, SmallWorkStaysOnOneThread) {
  EXPECT_EQ(threads_for(8, 100), 1);
  EXPECT_EQ(threads_for(8, 100'000'000), 8);
}

TEST(ThreadPool, RethrowsFromAnyThreadAndKeepsWorking) {
  for (const int thrower : {0, 1}) {
    EXPECT_THROW(run_on_two_threads([&](int piece) { GRAFT_CHECK(piece != thrower, "bad"); }),
                 Error);
    EXPECT_FALSE(in_parallel());
    EXPECT_TRUE(runs_each_piece_once(4));
  }
}

TEST(ThreadPool, NestedCallsRunInPlace) {
  EXPECT_TRUE(run_on_two_threads([](int /*piece*/) {
    const std::thread::id outer = std::this_thread::get_id();
    parallel(3, [&](int /*inner*/) { EXPECT_EQ(std::this_thread::get_id(), outer); });
    EXPECT_TRUE(runs_each_piece_once(3));
    EXPECT_TRUE(in_parallel());
  }));
}

TEST(ThreadPool, LendsEachThreadItsOwnScratchToOneBorrowerAtATime) {
  std::byte workspace[128];
  std::byte* lent[2] = {};
  EXPECT_TRUE(run_on_two_threads([&](int piece) {
    EXPECT_EQ(PieceScratch(workspace, 0, size_t{1} << 40).data(), workspace);
    const PieceScratch first(workspace, piece, 64);
    lent[piece] = first.data();
    std::fill_n(first.data(), 64, std::byte{1});
    EXPECT_NE(first.data(), workspace + 64L * piece);
    EXPECT_EQ(PieceScratch(workspace, piece, 64).data(), workspace + 64L * piece);
  }));
  EXPECT_NE(lent[0], lent[1]);
  EXPECT_TRUE(run_on_two_threads(
      [&](int piece) { EXPECT_EQ(PieceScratch(workspace, piece, 32).data(), lent[piece]); }));
  EXPECT_EQ(PieceScratch(workspace, 1, 64).data(), workspace + 64);
}

TEST(ThreadPool, ServesSeveralCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([] {
      for (int round = 0; round < 500; ++round) ASSERT_TRUE(runs_each_piece_once(2 + round % 4));
    });
  }
}

TEST(ThreadPool, HasWorkersAgainAfterFork) {
  ASSERT_TRUE(run_on_two_threads([](int /*piece*/) {}));
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) _exit(run_on_two_threads([](int /*piece*/) {}) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

bool flushes_denormals() {
  const volatile float smallest_normal = 0x1p-126F;
  return std::bit_cast<uint32_t>(smallest_normal / 2) == 0;
}

TEST(ThreadPool, WorkersFlushDenormalsOnlyWhileTheCallerDoes) {
  {
    const KernelFloatMode mode;
    EXPECT_TRUE(run_on_two_threads([](int /*piece*/) { EXPECT_TRUE(flushes_denormals()); }));
  }
  EXPECT_TRUE(run_on_two_threads([](int /*piece*/) { EXPECT_FALSE(flushes_denormals()); }));
}

class Cgroup : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  int limit(std::string_view membership) { return cgroup_cpu_limit(membership, root_); }

 private:
  std::filesystem::path root_ = cat(testing::TempDir(), "cgroup", getpid());
};

TEST_F(Cgroup, TheTightestAncestorBindsRoundedUp) {
  write("a/cpu.max", "250000 100000");
  write("a/b/cpu.max", "max 100000");
  write("a/b/c/cpu.max", "800000 100000");
  EXPECT_EQ(limit("0::/a/b/c\n"), 3);
  EXPECT_EQ(limit("0::/elsewhere\n"), 0);
}

TEST_F(Cgroup, VersionOneIsReadThroughItsCpuController) {
  write("cpu/cpu.cfs_quota_us", "50000");
  write("cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(limit("5:memory:/x\n3:cpu,cpuacct:/hidden/from/the/container\n"), 1);
  EXPECT_EQ(limit("3:cpuset:/\n"), 0);
  write("cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(limit("3:cpu:/\n"), 0);
}

TEST_F(Cgroup, MalformedTextMeansNoLimit) {
  write("cpu.max", "100 0");
  for (const char* text : {"", "nonsense", "0::", "0::/", "0::no-slash"}) EXPECT_EQ(limit(text), 0);
}

TEST(InstructionSet, ACapLastsAsLongAsItsObject) {
  {
    const InstructionSetCap cap(InstructionSet::Sse2);
    EXPECT_EQ(current_instruction_set(), InstructionSet::Sse2);
  }
  EXPECT_EQ(current_instruction_set(), supported_instruction_sets().back());
}

}  // namespace
}  // namespace graft::dnn
