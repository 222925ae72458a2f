#include "graft/viz/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "graft/dnn/error.h"

namespace graft::viz {
namespace {

using Clock = std::chrono::steady_clock;
using End = ProcessResult::End;

void check(bool succeeded) {
  GRAFT_CHECK(succeeded, "cannot run a program: ", std::generic_category().message(errno));
}

// Unlike a pipe, it never blocks either side and raises no SIGPIPE.
class MemoryFile {
 public:
  MemoryFile() {
    const int first = memfd_create("graft", MFD_CLOEXEC);
    check(first >= 0);
    // It must not be one of the standard descriptors, which a caller may have closed.
    number_ = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    check(number_ >= 0);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(number_); }

  int number() const { return number_; }

  void fill(std::string_view content) const {
    for (size_t done = 0; done < content.size();) {
      const ssize_t count = pwrite(number_, content.data() + done, content.size() - done, done);
      check(count >= 0);
      done += count;
    }
  }

  std::string read(size_t limit = SIZE_MAX) const {
    std::string content(std::min<size_t>(lseek(number_, 0, SEEK_END), limit), '\0');
    for (size_t done = 0; done < content.size();) {
      const ssize_t count = pread(number_, content.data() + done, content.size() - done, done);
      check(count > 0);
      done += count;
    }
    return content;
  }

 private:
  int number_;
};

// Returns an `errno`, or 0.
int spawn(std::vector<std::string>& words, const std::array<MemoryFile, 3>& streams, pid_t& child) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = 0;
  for (int i = 0; i < 3 && error == 0; ++i) {
    error = posix_spawn_file_actions_adddup2(&actions, streams[i].number(), i);
  }
  if (error == 0) {
    error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  }
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

ProcessResult wait_for(pid_t child, std::chrono::duration<double> time_limit) {
  constexpr int pause_ms = 5;
  int status = 0;
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < time_limit;) {
    const pid_t ended = waitpid(child, &status, WNOHANG);
    if (ended == 0) {
      poll(nullptr, 0, pause_ms);
      continue;
    }
    // A program that ignores SIGCHLD never learns the status.
    check(ended == child || errno == ECHILD);
    if (WIFSIGNALED(status)) return {End::Signalled, WTERMSIG(status)};
    return {End::Exited, WEXITSTATUS(status)};
  }
  kill(child, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return {End::TimedOut};
}

}  // namespace

ProcessResult run_process(std::vector<std::string> words, std::string_view input,
                          std::chrono::duration<double> time_limit) {
  constexpr size_t most_message_bytes = 2000;
  const std::array<MemoryFile, 3> streams;
  streams[STDIN_FILENO].fill(input);
  pid_t child = 0;
  if (const int error = spawn(words, streams, child)) return {End::NotStarted, error};
  ProcessResult result = wait_for(child, time_limit);
  result.output = streams[STDOUT_FILENO].read();
  result.messages = streams[STDERR_FILENO].read(most_message_bytes);
  return result;
}

}  // namespace graft::viz
