// The libFuzzer program. `./dev fuzz` runs it.
//
// GRAFT_FUZZ_TARGET names the target, and GRAFT_FUZZ_SEEDS a folder for its seeds, which is filled
// if it is empty. Without that folder the program only replays the files that it is given.

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <random>

#include "graft/graph/resource_limits.h"
#include "graft/test/fuzz/mutator.h"
#include "graft/test/fuzz/targets.h"
#include "graft/test/scratch_folder.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace graft::fuzz {
namespace {

const Target* target = nullptr;
std::optional<Mutator> mutator;

std::vector<std::string> seeds_in(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  if (std::filesystem::is_empty(folder)) {
    int number = 0;
    for (const std::string& seed : target->make_seeds()) {
      std::ofstream(folder / cat(number++), std::ios::binary) << seed;
    }
  }
  // Processes follow each other quickly, so each takes its vocabulary from a few seeds only.
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::ranges::shuffle(paths, std::mt19937(getpid()));
  paths.resize(std::min<size_t>(paths.size(), 150));
  std::vector<std::string> seeds;
  for (const auto& path : paths) seeds.push_back(read_file(path));
  return seeds;
}

// libFuzzer's own changes use the values that it has seen compared.
void scramble(std::string& bytes, Random& /*random*/) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace

// As in .bazelrc, and without the slowest check.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() {
  return "detect_container_overflow=0:detect_stack_use_after_return=0";
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("GRAFT_FUZZ_TARGET");
  target = &target_named(name != nullptr ? name : "");
  std::signal(SIGPROF, [](int /*signal*/) {
    constexpr std::string_view message = "ERROR: the file takes too long\n";
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    std::abort();
  });
  const char* folder = std::getenv("GRAFT_FUZZ_SEEDS");
  mutator.emplace(target->syntax, folder != nullptr ? seeds_in(folder) : std::vector<std::string>(),
                  scramble);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // A hang is told by the processor's time, since libFuzzer's clock runs on while the machine is
  // busy.
  const itimerval patience{.it_value = {.tv_sec = 10}};
  const itimerval off{};
  setitimer(ITIMER_PROF, &patience, nullptr);
  try {
    // A loop whose iterations grow is slow long before its steps are used up. What counts as a
    // hang is what a deadline does not end.
    const LimitScope scope(
        {.deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1)});
    target->exercise({reinterpret_cast<const char*>(data), size});
  } catch (const DeadlineError&) {  // NOLINT(bugprone-empty-catch)
  }
  setitimer(ITIMER_PROF, &off, nullptr);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Random random(seed);
  const std::string file = mutator->mutated({reinterpret_cast<const char*>(data), size}, random);
  if (file.empty() || file.size() > max_size) return size;
  std::ranges::copy(file, data);
  return file.size();
}
// NOLINTEND(readability-identifier-naming)

}  // namespace graft::fuzz
